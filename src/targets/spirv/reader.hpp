// Answers questions about a finished SPIR-V module, which may come from a saved kernel and so have no IR.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lathe::detail::spirv {

/// For each of the kernel's `count` arguments, whether an atomic may work on the memory that it points to.
std::vector<bool> atomic_arguments(std::string_view module, std::size_t count);

/// Whether it divides `float`s or takes their square root, which a driver rounds correctly only when asked.
bool divides_floats(std::string_view module);

/// The names of the functions that it calls and does not define.
std::vector<std::string> imported_functions(std::string_view module);

} // namespace lathe::detail::spirv
