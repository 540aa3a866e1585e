// Keeps out of the PTX the idioms that NVIDIA's assembler gets wrong.
#pragma once

#include <string>
#include <string_view>

namespace lathe::detail::nvptx {

std::string avoid_assembler_faults(std::string_view ptx);

} // namespace lathe::detail::nvptx
