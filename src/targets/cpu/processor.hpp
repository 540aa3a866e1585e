// What differs between the architectures of hosts. Each defines these in a file of its own.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <optional>
#include <string>
#include <string_view>

namespace lathe::detail {

struct Processor {
    std::string name;
    std::string model; ///< As LLVM knows it.
    llvm::StringMap<bool> features;
};

Processor own_processor();

/// What its maker calls it.
std::string processor_brand();

/// Nothing if this architecture has no such level.
std::optional<Processor> processor_of_level(std::string_view level);

/// For a message: "this, that or the other".
std::string_view processor_levels();

} // namespace lathe::detail
