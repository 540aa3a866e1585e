// Computes each global address from a nearby one, where that takes fewer instructions.
//
//     a = in[y * w + x];                  p = &in[y * w + x];  a = *p;
//     b = in[y * w + x + 1];       ->     b = p[1];
//     c = in[(y + 1) * w + x];            c = p[w];
//
// The first difference costs nothing on NVIDIA, and the second one instruction. Both indices lie within a
// narrow variant's argument, so their difference is exact in 32 bits, however the arithmetic before it wraps.
// That holds only for an access that has been made, so this must run while checks still come before their
// accesses.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

void chain_addresses(const Entry& entry);

} // namespace lathe::detail
