// The lowered parameters and the symbol of a signature.
#include "model/signature.hpp"

namespace lathe::detail {

std::vector<Slot> lowered_slots(const Signature& signature, bool with_shared_block, bool gated) {
    using enum Slot::Role;
    const int count = static_cast<int>(signature.parameters.size());
    std::vector<Slot> slots;
    for (int owner = 0; owner < count; ++owner) {
        const ParameterKind kind = signature.parameters[owner].kind;
        if (kind != ParameterKind::constant)
            slots.push_back({kind == ParameterKind::value ? value : pointer, owner});
    }
    for (int owner = 0; owner < count; ++owner)
        for (int d = 0; d < signature.parameters[owner].rank; ++d) slots.push_back({extent, owner, d});
    for (const Slot::Role role : {global_size, first_group})
        for (int d = 0; d < 3; ++d) slots.push_back({role, 0, d});
    if (signature.features.status) slots.push_back({status});
    if (gated) slots.insert(slots.end(), {{ledger}, {board}, {gate}});
    for (int array = 0; array < signature.placed_shared_arrays; ++array)
        slots.push_back({shared_offset, array});
    if (with_shared_block && signature.placed_shared_arrays > 0) slots.push_back({shared_block});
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
