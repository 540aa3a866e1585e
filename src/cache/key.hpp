// The name of one compilation: a digest of everything that affects its code.
#pragma once

#include "model/traced_kernel.hpp"
#include "model/variant.hpp"

#include <array>
#include <string_view>

namespace lathe::detail {

using CacheKey = std::array<std::uint8_t, 32>;

/// `target` describes the generator, the device, its driver and the source of the code. The key also covers
/// this build of Lathe.
CacheKey cache_key(const TracedKernel& kernel, const Variant& variant, std::string_view target);

} // namespace lathe::detail
