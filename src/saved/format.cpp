// Writes and checks a file's header, and hands its fields to the reader of its version.
#include "saved/format.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/xxhash.h>

namespace lathe::detail {
namespace {

constexpr llvm::StringLiteral mark = "LATHE KERNEL ";
constexpr std::size_t checksum_bytes = 8;

std::string checksum_of(llvm::StringRef fields) {
    std::string bytes(checksum_bytes, 0);
    llvm::support::endian::write64le(bytes.data(), llvm::xxh3_64bits(fields));
    return bytes;
}

} // namespace

void require_intact(bool condition, const char* problem) {
    if (!condition) throw Error(fmt::format("it is damaged: {}", problem));
}

std::string with_header(std::string_view fields, unsigned version) {
    return fmt::format("{}{}\n{}{}", mark.str(), version, checksum_of(fields), fields);
}

std::string encode(const SavedKernel& saved) { return with_header(write_format_2(saved)); }

SavedKernel decode(std::string_view bytes) {
    llvm::StringRef rest = bytes;
    unsigned version = 0;
    if (!rest.consume_front(mark) || rest.consumeInteger(10, version))
        throw Error("it is not a saved Lathe kernel");
    if (version < 1 || version > latest_format)
        throw Error(
            fmt::format("it has format version {}, and this Lathe reads up to version {}; use a later Lathe",
                        version, latest_format));
    require_intact(rest.consume_front("\n"), "it was copied as text, or cut short");
    require_intact(rest.size() >= checksum_bytes, "it ends too soon");
    const llvm::StringRef fields = rest.drop_front(checksum_bytes);
    require_intact(rest.starts_with(checksum_of(fields)), "its checksum is wrong");

    SavedKernel saved = version == 1 ? read_format_1(fields) : read_format_2(fields);
    validate(saved);
    return saved;
}

} // namespace lathe::detail
