// The file that holds a saved kernel.
//
// It is the line "LATHE KERNEL <version>\n", the XXH3 of the rest in 8 little-endian bytes, and then the
// fields, as format_1.cpp or format_2.cpp describes them.
//
// A new field takes a new tag, and needs no new version. If code is wrong for a reader that skips the field,
// that code must also need a new `Capability`, which no earlier Lathe has.
//
// The version also stands for what saved code expects of the runtime: the meaning of each role of an
// argument, `Status`, the ledger, the layout of a pipe, and `CpuEntry`. A change to any of those, or to the
// numbers of a saved enumeration, needs a new version, and a reader for the old that tests/saved proves.
#pragma once

#include "saved/saved_kernel.hpp"

namespace lathe::detail {

inline constexpr unsigned latest_format = 2;

std::string encode(const SavedKernel& saved);

/// Throws an `Error` that says what is wrong with the bytes.
SavedKernel decode(std::string_view bytes);

/// The file that has these fields.
std::string with_header(std::string_view fields, unsigned version = latest_format);

// The parts of `encode` and `decode`.

std::string write_format_2(const SavedKernel& saved);
SavedKernel read_format_2(std::string_view fields);
SavedKernel read_format_1(std::string_view fields);

/// Refuses whatever would lead the runtime outside its own tables.
void validate(const SavedKernel& saved);

/// Throws the `Error` of a damaged file, unless the condition holds.
void require_intact(bool condition, const char* problem);

/// A number of a file as a field's own type, which must hold it.
template <class T>
    requires std::integral<T> || std::is_enum_v<T>
T checked_number(std::uint64_t word) {
    const auto value = static_cast<T>(word);
    require_intact(static_cast<std::uint64_t>(value) == word, "a number is out of range");
    return value;
}

} // namespace lathe::detail
