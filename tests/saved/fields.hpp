// Takes a saved kernel's file apart and puts it together again, as another version of Lathe might have
// written it.
#pragma once

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/xxhash.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace lathe::test {

inline std::string eight_bytes(std::uint64_t number) {
    std::string bytes(8, 0);
    llvm::support::endian::write64le(bytes.data(), number);
    return bytes;
}

/// The file with what follows its checksum changed, and a checksum to match.
inline std::string with_fields(const std::string& file,
                               const std::function<std::string(std::string)>& change) {
    const std::size_t line = file.find('\n') + 1;
    const std::string fields = change(file.substr(line + 8));
    return file.substr(0, line) + eight_bytes(llvm::xxh3_64bits(llvm::StringRef(fields))) + fields;
}

/// A field of format 2.
struct Tagged {
    std::uint64_t tag;
    std::string bytes;
};
using Record = std::vector<Tagged>;

inline std::string leb128(std::uint64_t number) {
    std::string bytes;
    for (; number >= 128; number /= 128) bytes += static_cast<char>(number % 128 + 128);
    return bytes + static_cast<char>(number);
}

inline Record parse_record(std::string_view in) {
    const auto number = [&] {
        std::uint64_t value = 0;
        for (int shift = 0;; shift += 7) {
            const auto byte = static_cast<unsigned char>(in.at(0));
            in.remove_prefix(1);
            value |= std::uint64_t{byte % 128U} << shift;
            if (byte < 128) return value;
        }
    };
    Record record;
    while (!in.empty()) {
        const std::uint64_t tag = number();
        const std::uint64_t length = number();
        record.push_back({tag, std::string(in.substr(0, length))});
        in.remove_prefix(length);
    }
    return record;
}

using Edit = std::function<void(Record&)>;

inline std::string edit_records(std::string_view bytes, std::span<const unsigned> path, const Edit& edit) {
    Record record = parse_record(bytes);
    if (path.empty()) edit(record);
    std::string result;
    for (Tagged& field : record) {
        if (!path.empty() && field.tag == path.front())
            field.bytes = edit_records(field.bytes, path.subspan(1), edit);
        result += leb128(field.tag) + leb128(field.bytes.size()) + field.bytes;
    }
    return result;
}

/// Edits each record of a file of format 2 that this path of tags leads to.
inline std::string edited(const std::string& file, const std::vector<unsigned>& path, const Edit& edit) {
    return with_fields(file, [&](const std::string& fields) { return edit_records(fields, path, edit); });
}

} // namespace lathe::test
