// Packs a launch's arguments by the argument table, and hands it to the driver.
#include "runtime/launch.hpp"
#include "model/numbers.hpp"
#include "runtime/graph_state.hpp"
#include "runtime/tape_state.hpp"

#include <lathe/runtime/device.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

namespace lathe {
namespace detail {
namespace {

std::uint64_t word_of(const Tables& tables, Slot::Role role) {
    switch (role) {
    case Slot::Role::status: return tables.status;
    case Slot::Role::ledger: return tables.ledger;
    case Slot::Role::board: return tables.board;
    default: return std::bit_cast<std::uint64_t>(tables.gate);
    }
}

void pack(Plan& plan, const ArgumentTable& table, const Tables& tables, const std::array<Index, 3>& first) {
    plan.packed.resize(table.bytes);
    for (const auto& [slot, info, base_type] : table.rows) {
        std::uint64_t word = 0;
        const void* from = &word;
        switch (slot.role) {
            using enum Slot::Role;
        case value: from = plan.bound[slot.owner].bytes(); break;
        case pointer: word = argument_address(*plan.bound[slot.owner].region); break;
        case extent: word = plan.bound[slot.owner].region->extents[slot.dimension]; break;
        case stride: word = plan.bound[slot.owner].region->strides[slot.dimension]; break;
        case origin: word = plan.origin[slot.dimension]; break;
        case global_size: word = plan.work_items[slot.dimension]; break;
        case first_group: word = first[slot.dimension]; break;
        case status:
        case ledger:
        case board:
        case gate: word = word_of(tables, slot.role); break;
        case shared_offset: word = plan.shared_offsets[slot.owner]; break;
        case tensor_map: from = &plan.tensor_maps[slot.owner]; break;
        case shared_block:
        case is_dense: break;
        }
        // A copy of constant size is one instruction.
        if (info.size == sizeof word)
            std::memcpy(&plan.packed[info.offset], from, sizeof word);
        else
            std::memcpy(&plan.packed[info.offset], from, info.size);
    }
}

/// Lends the calling thread's plan. Static destructors run after it is gone, and get a new one.
class PlanLoan {
public:
    PlanLoan() = default;
    /// The thread must not keep code alive, which may outlast its device.
    ~PlanLoan() { plan.compiled.reset(); }
    PlanLoan(const PlanLoan&) = delete;
    PlanLoan& operator=(const PlanLoan&) = delete;

private:
    struct Kept {
        ~Kept() { gone = true; }
        Plan plan;
    };
    static Kept& kept() {
        thread_local Kept instance;
        return instance;
    }
    static inline thread_local bool gone = false;
    std::unique_ptr<Plan> spare_ = gone ? std::make_unique<Plan>() : nullptr;

public:
    Plan& plan = spare_ ? *spare_ : kept().plan;
};

} // namespace

Loaded* prepare(Plan& plan, const std::shared_ptr<DeviceState>& device, const Call& call) {
    KernelState& state = call.kernel.state();
    plan.signature = &state.traced->signature;
    bind_arguments(plan, *device, call.arguments);
    choose_groups(plan, *device, call);
    size_arrays(plan, state, &device->info);
    if (std::ranges::min(plan.groups) == 0) return nullptr;

    note_windows(plan, *device);
    plan.variant.sanitized = state.traced->sanitized && device->in_process();
    prove_claims(plan, *state.traced);
    plan.variant.gated = true;
    state.source->fit(plan);

    // Some devices form subgroups from rows alone, and only a known size lets a target make one row.
    plan.compiled =
        state.load(device, plan.variant, plan.signature->features.subgroups && plan.variant.rank > 1);
    Loaded* loaded = plan.compiled->loaded.get();
    if (plan.group_items() > loaded->program->max_group_size()) {
        // Code for any group may take more registers than this one can have.
        plan.variant.group_size = plan.group_size;
        state.source->fit(plan);
        plan.compiled = state.load(device, plan.variant, true);
        loaded = plan.compiled->loaded.get();
    }
    if (plan.group_items() > loaded->program->max_group_size() && !call.is_grid && !call.group_size) {
        const Size3 smaller = std::bit_floor(static_cast<std::uint32_t>(loaded->program->max_group_size()));
        return prepare(plan, device, {call.kernel, call.count, &smaller, false, call.arguments, call.origin});
    }
    if (plan.group_items() > loaded->program->max_group_size())
        plan.refuse(fmt::format("a group of {} work-items is past the {} that its registers allow on {}",
                                plan.group_items(), loaded->program->max_group_size(), device->info.id));
    if (const int lanes = plan.signature->options.subgroup_size ? plan.signature->options.subgroup_size : 32;
        loaded->traits.subgroups_follow_rows && plan.group_size[0] != plan.group_items() &&
        plan.group_size[0] % lanes != 0)
        plan.refuse(fmt::format(
            "it was saved, and uses subgroups, so on {} a group's rows must be a multiple of {} long",
            device->info.id, lanes));
    plan.shared_block_bytes += std::size_t{loaded->traits.shared_block_kib} << 10;
    require_atomic_memory(plan, *device, *loaded->program);
    return loaded;
}

Loaded& fastest_code(Plan& plan, KernelState& kernel, bool known_to_repeat) {
    Loaded& general = *plan.compiled->loaded;
    if (!kernel.specialises_on(*plan.compiled->device) || !plan.signature->tiles.empty()) return general;
    plan.integers.clear();
    for (std::size_t row = 0; row < general.arguments.rows.size(); ++row) {
        const auto [role, owner, dimension] = general.arguments.rows[row].slot;
        if (role == Slot::Role::extent) {
            plan.integers.emplace_back(
                row, static_cast<std::uint64_t>(plan.bound[owner].region->extents[dimension]));
        } else if (role == Slot::Role::stride) {
            plan.integers.emplace_back(
                row, static_cast<std::uint64_t>(plan.bound[owner].region->strides[dimension]));
        } else if (role == Slot::Role::global_size && dimension < plan.variant.rank) {
            plan.integers.emplace_back(row, static_cast<std::uint64_t>(plan.work_items[dimension]));
        } else if (role == Slot::Role::value) {
            const ElementType& type = plan.signature->parameters[owner].type;
            if (!type.aggregate && !is_floating(type.scalar))
                plan.integers.emplace_back(row, plan.bound[owner].scalar);
        }
    }
    Loaded* special = kernel.specialised(*plan.compiled, plan.integers, known_to_repeat);
    return special && plan.group_items() <= special->program->max_group_size() ? *special : general;
}

void pack_tables(std::span<std::byte> packed, const ArgumentTable& table, const Tables& tables) {
    using enum Slot::Role;
    for (const auto& [slot, info, base_type] : table.rows) {
        if (slot.role != status && (slot.role < ledger || slot.role > gate)) continue;
        const std::uint64_t word = word_of(tables, slot.role);
        std::memcpy(&packed[info.offset], &word, info.size);
    }
}

void for_each_dispatch(Plan& plan, const Loaded& loaded, const DispatchLimits& limits, const Tables& tables,
                       llvm::function_ref<void(const Dispatch&)> take) {
    const std::array<std::uint32_t, 3>& most = limits.max_groups;
    Dispatch dispatch{{},
                      loaded.traits.flat_groups ? std::array{plan.group_items(), 1U, 1U} : plan.group_size,
                      plan.shared_block_bytes};
    const std::uint32_t items = loaded.traits.items_per_thread;
    std::array<Index, 3> first{};
    for (first[2] = 0; first[2] < plan.groups[2]; first[2] += most[2])
        for (first[1] = 0; first[1] < plan.groups[1]; first[1] += most[1])
            for (first[0] = 0; first[0] < plan.groups[0]; first[0] += most[0]) {
                pack(plan, loaded.arguments, tables, first);
                for (std::size_t d = 0; d < 3; ++d)
                    dispatch.groups[d] =
                        static_cast<std::uint32_t>(std::min<Index>(plan.groups[d] - first[d], most[d]));
                std::uint32_t& shared_out = dispatch.groups[loaded.traits.dimension_of_items];
                shared_out = (shared_out + items - 1) >> std::countr_zero(items);
                take(dispatch);
            }
}

void launch(const std::shared_ptr<DeviceState>& device, StreamState& stream, const Call& call,
            Purpose purpose) {
    const PlanLoan loan;
    Plan& plan = loan.plan;
    if (!prepare(plan, device, call)) return;
    if (purpose == Purpose::copy) plan.accesses.front().replaces = true;
    Loaded& loaded = fastest_code(plan, call.kernel.state(), false);
    DeviceState::Lock lock{*device};
    const std::optional<Tables> tables =
        lock.admit(stream, plan.accesses, loaded, call.kernel.state().traced);
    if (!tables) return;
    {
        const Timeline::Span timed(stream.timeline, *stream.queue,
                                   purpose == Purpose::copy ? "copy" : "launch", plan.signature->name);
        for_each_dispatch(plan, loaded, device->limits, *tables, [&](const Dispatch& dispatch) {
            stream.queue->dispatch(loaded.program, dispatch, plan.packed.data());
        });
    }
    if (loaded.traits.can_fail) lock.conclude(stream);
}

void submit(const std::shared_ptr<DeviceState>& device, Destination destination, const Call& call) {
    if (call.adjoint)
        return with_adjoint_call(call, [&](const Call& plain) { submit(device, destination, plain); });
    if (TapeState* tape = tape_on(*device))
        return tape->launch(call, destination, [&] { submit(device, destination, call); });
    if (destination.graph)
        destination.graph->add_launch(call);
    else
        launch(device, destination.stream, call);
}

} // namespace detail

void Device::submit(const detail::Call& call) const {
    detail::submit(state_, detail::default_destination(*state_), call);
}

Resources Device::describe(const detail::Call& call) const {
    if (call.adjoint) {
        Resources found;
        detail::with_adjoint_call(call, [&](const detail::Call& plain) { found = describe(plain); });
        return found;
    }
    detail::Plan plan;
    const detail::Loaded* loaded = detail::prepare(plan, state_, call);
    if (!loaded) plan.refuse("it has no work-items, so it takes nothing");
    Resources resources{.shared_bytes =
                            static_cast<Index>(plan.signature->static_shared_bytes + plan.shared_block_bytes),
                        .max_group_size = loaded->program->max_group_size()};
    const detail::DeviceState::Lock lock{*state_};
    loaded->program->describe(resources, static_cast<int>(plan.group_items()), plan.shared_block_bytes);
    return resources;
}

} // namespace lathe
