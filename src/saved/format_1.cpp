// Reads format 1, which Lathe no longer writes.
//
// Its fields have no tags, and come in the order below. A number is 8 bytes, little-endian, and a text or a
// list starts with its length. A code has a triple where format 2 has a kind of target, gives its needs as
// phrases, and has no traits and no gate.
#include "saved/format.hpp"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>

#include <tuple>

namespace lathe::detail {
namespace {

struct OldCode {
    std::string triple;
    std::vector<std::string> needs;
    SavedCode saved;
};

auto fields(ElementType& x) { return std::tie(x.name, x.size, x.alignment, x.aggregate, x.scalar, x.layout); }
auto fields(Parameter& x) { return std::tie(x.name, x.kind, x.type, x.rank, x.writable); }
auto fields(Options& x) {
    return std::tie(x.launch_bounds.max_group_size, x.launch_bounds.min_groups_per_unit, x.checked,
                    x.contract, x.fast_math, x.subgroup_size);
}
auto fields(Features& x) { return std::tie(x.barriers, x.shared_memory, x.subgroups, x.atomics, x.status); }
auto fields(Signature& x) {
    return std::tie(x.name, x.options, x.parameters, x.features, x.static_shared_bytes,
                    x.static_private_bytes, x.placed_shared_arrays);
}
auto fields(Site& x) { return std::tie(x.kind, x.subject, x.file, x.line, x.dimension, x.values); }
auto fields(LaunchArrays::Array& x) { return std::tie(x.shared, x.site, x.element_size, x.rank); }
auto fields(LaunchInput& x) { return std::tie(x.kind, x.owner, x.at, x.size); }
auto fields(LaunchArrays& x) { return std::tie(x.arrays, x.inputs, x.bitcode); }
auto fields(ArgumentTable::Row& x) {
    ArgumentInfo& info = x.info;
    return std::tie(x.slot.role, x.slot.owner, x.slot.dimension, info.name, info.type_name,
                    info.address_space, info.access, info.qualifiers, info.size, info.alignment, info.offset,
                    info.implicit, x.base_type_name);
}
auto fields(OldCode& x) {
    Code& code = x.saved.code;
    return std::tie(x.triple, x.saved.target, x.needs, code.level, x.saved.tuned, x.saved.rank, code.entry,
                    code.arguments.rows, code.arguments.bytes, code.bytes);
}
auto fields(TracedKernel& x) { return std::tie(x.signature, x.sites, x.launch_arrays, x.fingerprint); }

template <class T>
void read(std::string_view& in, T& value) {
    if constexpr (std::integral<T> || std::is_enum_v<T>) {
        require_intact(in.size() >= 8, "it ends too soon");
        value = checked_number<T>(llvm::support::endian::read64le(in.data()));
        in.remove_prefix(8);
    } else if constexpr (std::ranges::range<T>) {
        std::size_t count = 0;
        read(in, count);
        require_intact(count <= in.size(), "it ends too soon");
        if constexpr (std::same_as<T, std::string>) {
            value = in.substr(0, count);
            in.remove_prefix(count);
        } else {
            while (value.size() < count) read(in, value.emplace_back());
        }
    } else {
        std::apply([&](auto&... field) { (read(in, field), ...); }, fields(value));
    }
}

void add_spirv_need(Capabilities& needs, std::string_view phrase) {
    using enum Capability;
    constexpr std::pair<std::string_view, Capability> phrases[] = {
        {"fp64", fp64},
        {"fp16", fp16},
        {"subgroups of 4", subgroups_4},
        {"subgroups of 8", subgroups_8},
        {"subgroups of 16", subgroups_16},
        {"subgroups of 32", subgroups_32},
        {"matrix units of 8", dpas_8},
        {"matrix units of 16", dpas_16},
        {"barriers that are not written for PoCL", any_barriers},
        {"loops that are not written for PoCL", any_loops}};
    const auto* known = std::ranges::find(phrases, phrase, &std::pair<std::string_view, Capability>::first);
    require_intact(known != std::end(phrases), "a code has an unknown need");
    needs.put(known->second);
}

/// "sm_90a" or "PTX 78".
void add_nvptx_need(Capabilities& needs, llvm::StringRef phrase) {
    bool is_known = false;
    if (phrase.consume_front("PTX ")) {
        is_known = !phrase.getAsInteger(10, needs.ptx_version);
    } else if (phrase.consume_front("sm_")) {
        is_known = !phrase.consumeInteger(10, needs.compute_capability) && phrase.size() <= 1;
        if (!phrase.empty()) needs.suffix = phrase.front();
    }
    require_intact(is_known, "a code has an unknown need");
}

Capabilities needs_of(const OldCode& old) {
    Capabilities needs;
    if (old.triple.starts_with("nvptx64-")) {
        needs.kind = TargetKind::nvptx;
        for (const std::string& phrase : old.needs) add_nvptx_need(needs, phrase);
    } else if (old.triple.starts_with("spirv64")) {
        needs.kind = TargetKind::spirv;
        for (const std::string& phrase : old.needs) add_spirv_need(needs, phrase);
    } else {
        require_intact(old.triple.starts_with("x86_64-"), "a code is for no known target");
        needs.cpu_features = old.needs;
    }
    return needs;
}

} // namespace

SavedKernel read_format_1(std::string_view fields) {
    SavedKernel saved;
    std::vector<OldCode> codes;
    read(fields, saved.kernel);
    read(fields, saved.constants);
    read(fields, codes);
    require_intact(fields.empty(), "there is more after its code");
    for (OldCode& old : codes) {
        old.saved.code.needs = needs_of(old);
        old.saved.code.traits.can_fail = saved.kernel.signature.features.status;
        saved.codes.push_back(std::move(old.saved));
    }
    return saved;
}

} // namespace lathe::detail
