// Reads and trims variables.
#include "support/settings.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

namespace lathe::detail {

bool flag_setting(const char* variable, bool otherwise) {
    const llvm::StringRef value = llvm::StringRef(std::getenv(variable)).trim();
    if (!value.empty() && value != "0" && value != "1")
        throw Error(fmt::format("{} is '{}'; write 0 to turn it off, or 1", variable, value.str()));
    return value.empty() ? otherwise : value == "1";
}

std::size_t choice_setting(const char* variable, std::initializer_list<const char*> choices,
                           std::size_t otherwise) {
    const llvm::StringRef value = llvm::StringRef(std::getenv(variable)).trim();
    if (value.empty()) return otherwise;
    const auto* found =
        llvm::find_if(choices, [&](const char* choice) { return value.equals_insensitive(choice); });
    if (found == choices.end())
        throw Error(fmt::format("{} is '{}'; write one of {}", variable, value.str(),
                                fmt::join(choices.begin(), choices.end(), ", ")));
    return found - choices.begin();
}

std::string path_setting(const char* variable) {
    llvm::SmallString<128> path;
    llvm::sys::fs::expand_tilde(llvm::StringRef(std::getenv(variable)).trim(), path);
    return std::string(path);
}

} // namespace lathe::detail
