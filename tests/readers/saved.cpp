// Any bytes, with their own checksum or a right one for either format, are refused with an Error, or are read
// as a kernel that a launch can pack, and that writing and reading again do not change.
#include "saved/format.hpp"

#include <lathe/error.hpp>

#include <cstdlib>

using namespace lathe::detail;

namespace {

void require(bool condition) {
    if (!condition) std::abort();
}

std::optional<SavedKernel> decoded(const std::string& file) {
    try {
        return decode(file);
    } catch (const lathe::Error&) {
        return std::nullopt;
    }
}

/// What a launch relies on when it packs its arguments.
void check_table(const ArgumentTable& table, const Signature& signature) {
    for (const auto& [slot, info, base_type] : table.rows) {
        require(info.offset + info.size <= table.bytes);
        if (slot.role == Slot::Role::value)
            require(info.size <= signature.parameters.at(slot.owner).type.size);
        if (slot.role == Slot::Role::extent)
            require(slot.dimension < signature.parameters.at(slot.owner).rank);
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) { // NOLINT(readability-identifier-naming)
    const std::string_view input(data, size);
    const std::string_view fields = input.substr(std::min(with_header("").size(), size));
    for (const std::string& file : {std::string(input), with_header(fields, 1), with_header(fields, 2)}) {
        const std::optional<SavedKernel> saved = decoded(file);
        if (!saved) continue;
        for (const SavedCode& code : saved->codes) check_table(code.code.arguments, saved->kernel.signature);
        const std::string written = write_format_2(*saved);
        const std::string unknown_field = "\x7f\x03new";
        require(write_format_2(decode(with_header(unknown_field + written))) == written);
    }
    return 0;
}
