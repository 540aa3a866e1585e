// The file that holds a saved kernel.
//
// It is the line "LATHE KERNEL <version>\n", the XXH3 of the rest in 8 bytes, and then the fields of
// format.cpp in their order. A number is 8 bytes, little-endian, and a text or a list starts with its length.
//
// The version also stands for what saved code expects of the runtime: the roles of its implicit arguments,
// `Status`, the ledger, the layout of a pipe, `CpuGrid` and `HostCode::Function`. A change to any of those,
// or to the numbers of the enumerations here, needs a new version, and a reader for the old that tests/saved
// proves. Version 1 has the same fields as version 2, but its code has no gate.
#pragma once

#include "model/traced_kernel.hpp"

namespace lathe::detail {

std::string encode(const TracedKernel& kernel);

/// Throws an `Error` that says what is wrong with the bytes.
TracedKernel decode(std::string_view bytes);

/// The file that has these fields.
std::string with_header(std::string_view fields);

} // namespace lathe::detail
