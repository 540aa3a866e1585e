// Checks that the parts of a saved kernel refer only to what is there.
#include "model/numbers.hpp"
#include "saved/format.hpp"

#include <bit>
#include <utility>

namespace lathe::detail {
namespace {

/// Null if there is no such parameter.
const Parameter* parameter_at(const Signature& signature, int owner) {
    return owner >= 0 && owner < std::ssize(signature.parameters) ? &signature.parameters[owner] : nullptr;
}

void check_signature(const Signature& signature) {
    for (const Parameter& p : signature.parameters) {
        const bool is_span = p.kind == ParameterKind::span;
        require_intact(p.kind <= ParameterKind::pipe && p.rank >= 0 && p.rank <= (is_span ? max_rank : 0),
                       "a parameter is of no known kind");
        require_intact(p.type.scalar <= Scalar::f64 && p.type.size > 0 &&
                           std::has_single_bit(p.type.alignment) &&
                           (p.type.aggregate || p.type.size == info_of(p.type.scalar).size),
                       "a parameter is of no known type");
    }
}

bool is_known(const LaunchInput& input, const Signature& signature) {
    const Parameter* p = parameter_at(signature, input.owner);
    switch (input.kind) {
    case LaunchInput::Kind::local_size: return input.at < 3;
    case LaunchInput::Kind::extent: return p && std::cmp_less(input.at, p->rank);
    case LaunchInput::Kind::parameter:
        return p && input.size <= 8 && std::uint64_t{input.at} + input.size <= p->type.size;
    default: return false;
    }
}

void check_arrays(const TracedKernel& kernel) {
    const LaunchArrays& launch = kernel.launch_arrays;
    require_intact(std::ranges::count(launch.arrays, true, &LaunchArrays::Array::shared) ==
                       kernel.signature.placed_shared_arrays,
                   "an array is missing");
    for (const LaunchArrays::Array& array : launch.arrays)
        require_intact(array.site < kernel.sites.size() && array.rank >= 1 && array.rank <= max_rank,
                       "an array is of no known kind");
    for (const LaunchInput& input : launch.inputs)
        require_intact(is_known(input, kernel.signature), "an array's extent depends on what is not there");
}

/// Whether a launch has a value for it. Which slots a table has, and in what order, is its code's own affair.
bool can_be_filled(Slot slot, const Signature& signature) {
    const Parameter* p = parameter_at(signature, slot.owner);
    const auto is_below = [](int number, int limit) { return number >= 0 && number < limit; };
    switch (slot.role) {
        using enum Slot::Role;
    case value: return p && p->kind == ParameterKind::value;
    case pointer: return p && (p->kind == ParameterKind::span || p->kind == ParameterKind::pipe);
    case extent:
    case stride: return p && is_below(slot.dimension, p->rank);
    case global_size:
    case origin:
    case first_group: return is_below(slot.dimension, 3);
    case shared_offset: return is_below(slot.owner, signature.placed_shared_arrays);
    case status:
    case shared_block:
    case ledger:
    case board:
    case gate: return slot == Slot{slot.role};
    case is_dense:
    case tensor_map: break;
    }
    return false;
}

void check_code(const Code& code, const Signature& signature) {
    const ArgumentTable& table = code.arguments;
    for (const auto& [slot, info, base_type] : table.rows) {
        require_intact(can_be_filled(slot, signature), "a table does not match the signature");
        const std::size_t most =
            slot.role == Slot::Role::value ? signature.parameters[slot.owner].type.size : 8;
        require_intact(info.size <= most && info.offset <= table.bytes &&
                           info.size <= table.bytes - info.offset,
                       "an argument lies outside its table");
    }
    require_intact(std::has_single_bit(code.traits.items_per_thread) && code.traits.dimension_of_items < 3,
                   "a code has impossible traits");
    require_intact(!code.entry.empty() && !code.bytes.empty(), "a code is empty");
}

} // namespace

void validate(const SavedKernel& saved) {
    const TracedKernel& kernel = saved.kernel;
    require_intact(!saved.codes.empty(), "it has no code");
    check_signature(kernel.signature);
    check_arrays(kernel);
    require_intact(std::ranges::count(kernel.signature.parameters, ParameterKind::constant,
                                      &Parameter::kind) == std::ssize(saved.constants),
                   "a Constant has no value");
    for (const Site& site : kernel.sites)
        require_intact(std::ranges::all_of(site.values, [](Scalar type) { return type <= Scalar::f64; }),
                       "a print is of no known type");
    for (const SavedCode& code : saved.codes) check_code(code.code, kernel.signature);
}

} // namespace lathe::detail
