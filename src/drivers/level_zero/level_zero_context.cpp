// Makes events in batches, since each pool of them is an allocation on the device.
#include "drivers/level_zero/level_zero_context.hpp"

namespace lathe::detail::level_zero {

struct Context::Slab {
    static constexpr std::uint32_t size = 32;

    std::shared_ptr<void> times;
    Held<ze_event_pool_handle_t> pool{Api::get().zeEventPoolDestroy};
    std::deque<Held<ze_event_handle_t>> events;
    std::array<Signal, size> signals = {};
};

Context::Context(int ordinal, void* adopted)
    : gpu{find_gpus().at(ordinal)}, description{describe(gpu, ordinal)} {
    const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    if (!adopted) LATHE_ZE(zeContextCreate, gpu.driver, &context, &owned_.handle);
    handle = adopted ? static_cast<ze_context_handle_t>(adopted) : owned_.handle;
}

void Context::add_slab() {
    auto slab = std::make_shared<Slab>();
    slab->times = allocate_on_host(Slab::size * sizeof(std::uint64_t));
    const ze_event_pool_desc_t pool{.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                    .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                    .count = Slab::size};
    ze_device_handle_t device = gpu.device;
    LATHE_ZE(zeEventPoolCreate, handle, &pool, 1, &device, &slab->pool.handle);
    for (std::uint32_t index = 0; index < Slab::size; ++index) {
        const ze_event_desc_t event{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                    .index = index,
                                    .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                    .wait = ZE_EVENT_SCOPE_FLAG_HOST};
        LATHE_ZE(zeEventCreate, slab->pool.handle, &event,
                 &slab->events.emplace_back(Api::get().zeEventDestroy).handle);
        slab->signals[index] = {slab->events.back().handle,
                                static_cast<std::uint64_t*>(slab->times.get()) + index};
    }
    slabs_.push_back(slab);
    spare_.reserve(slabs_.size() * Slab::size);
    for (Signal& signal : slab->signals) spare_.push_back(&signal);
}

Context::Loan Context::borrow() {
    if (spare_.empty()) add_slab();
    LATHE_ZE(zeEventHostReset, spare_.back()->event);
    Loan loan{spare_.back(), {this}};
    spare_.pop_back();
    return loan;
}

ze_event_handle_t Context::past_event() {
    if (!past_) {
        Loan loan = borrow();
        LATHE_ZE(zeEventHostSignal, loan->event);
        past_ = std::move(loan);
    }
    return past_->event;
}

ze_memory_type_t Context::memory_type(DeviceAddress address) const {
    ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    LATHE_ZE(zeMemGetAllocProperties, handle, pointer_to(address), &properties, nullptr);
    return properties.type;
}

std::shared_ptr<void> Context::allocate_on_host(std::size_t bytes) const {
    const ze_host_mem_alloc_desc_t memory{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void* allocated = nullptr;
    LATHE_ZE(zeMemAllocHost, handle, &memory, bytes, 64, &allocated);
    return {allocated, [context = handle](void* address) { Api::get().zeMemFree(context, address); }};
}

} // namespace lathe::detail::level_zero
