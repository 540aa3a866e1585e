// A Level Zero context with its events, and the objects that the driver's parts share.
#pragma once

#include "drivers/level_zero/level_zero_devices.hpp"
#include "drivers/owned.hpp"

#include <deque>

namespace lathe::detail::level_zero {

template <class Handle>
    requires std::is_pointer_v<Handle>
using Held = Owned<Handle, ze_result_t>;

class Context {
public:
    /// An event that the host can see, and a word for the time at which it was signalled.
    struct Signal {
        ze_event_handle_t event;
        std::uint64_t* time;
    };
    struct GiveBack {
        Context* owner;
        void operator()(Signal* signal) const { owner->spare_.push_back(signal); }
    };
    /// It is given back once nothing will signal it or wait for it.
    using Loan = std::unique_ptr<Signal, GiveBack>;

    Context(int ordinal, void* adopted);

    /// It is not signalled.
    Loan borrow();
    /// An event that the host has signalled, and that is never reset.
    ze_event_handle_t past_event();

    [[nodiscard]] ze_memory_type_t memory_type(DeviceAddress address) const;
    /// Memory for the driver's own parts, which must drop it before the context.
    [[nodiscard]] std::shared_ptr<void> allocate_on_host(std::size_t bytes) const;

    const Gpu gpu;
    const Description description;
    ze_context_handle_t handle = nullptr;

private:
    struct Slab;
    void add_slab();

    Held<ze_context_handle_t> owned_{Api::get().zeContextDestroy};
    std::vector<std::shared_ptr<Slab>> slabs_;
    std::vector<Signal*> spare_;
    Loan past_;
};

struct LevelZeroProgram final : Program {
    [[nodiscard]] Index max_group_size() const override { return largest_group; }
    void describe(Resources& resources, int group_size, std::size_t shared_block_bytes) const override;

    /// Sets the kernel's arguments, and appends it.
    void append_to(ze_command_list_handle_t list, const Dispatch& dispatch, const std::byte* packed) const;

    Held<ze_module_handle_t> module{Api::get().zeModuleDestroy};
    Held<ze_kernel_handle_t> kernel{Api::get().zeKernelDestroy};
    ArgumentTable arguments;
    Index largest_group = 0;
};

inline ze_command_queue_desc_t queue_description(const Context& context) {
    return {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            .ordinal = context.description.queue_group,
            .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

inline bool is_signalled(ze_event_handle_t event) {
    const ze_result_t result = Api::get().zeEventQueryStatus(event);
    if (result != ZE_RESULT_NOT_READY) check(result, "zeEventQueryStatus");
    return result == ZE_RESULT_SUCCESS;
}

std::unique_ptr<Queue> make_queue(Context& context, std::optional<void*> adopted);
std::shared_ptr<Recording> record_list(Context& context, std::span<const Command> commands);

} // namespace lathe::detail::level_zero
