// The lowered parameters and the symbol of a signature.
#include "model/signature.hpp"

#include "model/variant.hpp"

namespace lathe::detail {

std::vector<Slot> parameter_slots(ParameterKind kind, int rank, int owner) {
    using enum Slot::Role;
    const bool is_memory = kind == ParameterKind::span || kind == ParameterKind::pipe;
    std::vector<Slot> slots{{is_memory ? pointer : value, owner}};
    for (const Slot::Role role : {extent, stride})
        for (int d = 0; d < rank; ++d) slots.push_back({role, owner, d});
    if (rank > 0) slots.push_back({is_dense, owner});
    return slots;
}

std::vector<Slot> lowered_slots(const Signature& signature, const Variant& variant, bool with_shared_block) {
    using enum Slot::Role;
    std::vector<Slot> slots;
    std::vector<Slot> implicit;
    for (int owner = 0; const Parameter& parameter : signature.parameters) {
        for (const Slot slot : parameter_slots(parameter.kind, parameter.rank, owner)) {
            if (slot.role == extent || (slot.role == stride && variant.layout_of(owner).is_strided))
                implicit.push_back(slot);
            else if (slot.role == pointer || parameter.kind == ParameterKind::value)
                slots.push_back(slot);
        }
        ++owner;
    }
    slots.insert(slots.end(), implicit.begin(), implicit.end());
    for (const Slot::Role role : {global_size, first_group})
        for (int d = 0; d < 3; ++d) slots.push_back({role, 0, d});
    for (int d = 0; d < 3 && variant.has_origin; ++d) slots.push_back({origin, 0, d});
    if (signature.features.status) slots.push_back({status});
    if (variant.gated) slots.insert(slots.end(), {{ledger}, {board}, {gate}});
    for (int array = 0; array < signature.placed_shared_arrays; ++array)
        slots.push_back({shared_offset, array});
    if (with_shared_block && signature.placed_shared_arrays > 0) slots.push_back({shared_block});
    for (int access = 0; access < std::ssize(variant.windows); ++access)
        if (variant.windows[access].is_mapped) slots.push_back({tensor_map, access});
    return slots;
}

std::string identifier(std::string_view text) {
    constexpr std::size_t longest = 200;
    std::string name;
    for (const char c : text.substr(0, longest)) {
        const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        name += plain ? c : '_';
    }
    return name;
}

std::string entry_name(const Signature& signature) { return "lathe_" + identifier(signature.name); }

} // namespace lathe::detail
