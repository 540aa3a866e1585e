// Registers the application's own memory with CUDA, for as long as a view of it lives.
#include "drivers/cuda/cuda_context.hpp"

#include <condition_variable>
#include <cstring>
#include <map>

namespace lathe::detail::cuda {
namespace {

using Range = std::pair<DeviceAddress, DeviceAddress>;

/// Memory can be registered only once in a process, so views of the same memory share a registration.
struct Registrations {
    struct Entry {
        std::weak_ptr<void> registration; ///< Expired while it is being undone.
        bool is_writable;
    };

    std::mutex mutex;
    std::condition_variable one_has_gone;
    std::map<Range, Entry> entries;

    /// The last that overlaps, or null.
    const std::pair<const Range, Entry>* overlapping(const Range& range) const {
        const auto next = entries.lower_bound({range.second, 0});
        return next != entries.begin() && std::prev(next)->first.second > range.first ? &*std::prev(next)
                                                                                      : nullptr;
    }
};

Registrations& registrations() {
    static Registrations instance;
    return instance;
}

void unregister(CUctx_st* context, const Range& range) {
    release_in(context, [&](const Api& api) { api.cuMemHostUnregister(pointer_to(range.first)); });
    const std::lock_guard guard(registrations().mutex);
    registrations().entries.erase(range);
    registrations().one_has_gone.notify_all();
}

/// For constant memory, where the driver or the device cannot register what the process may not write.
Mapping pinned_copy(CUctx_st* context, DeviceAddress address, std::size_t bytes) {
    auto copy = std::make_shared<InContext<void*>>(context, Api::get().cuMemFreeHost);
    LATHE_CUDA(cuMemHostAlloc, &copy->handle, bytes, pinned_for_all);
    std::memcpy(copy->handle, pointer_to(address), bytes);
    return {address_of(copy->handle), copy};
}

} // namespace

bool is_reached(DeviceAddress address) {
    Pointer mapped = 0;
    const Result result = Api::get().cuPointerGetAttribute(&mapped, pointer_on_device, address);
    if (result != invalid_value) Api::get().check(result, "cuPointerGetAttribute");
    return result == success;
}

Mapping map_host_memory(CUctx_st* context, DeviceAddress address, std::size_t bytes, bool writable) {
    const Api& api = Api::get();
    const BesideCaptures current(context);
    const Range range{address, address + bytes};
    Registrations& all = registrations();
    std::shared_ptr<void> registration; // If it is the last, it must go after the lock.
    std::unique_lock lock(all.mutex);
    const auto* earlier = all.overlapping(range);
    while (earlier && !(registration = earlier->second.registration.lock())) {
        all.one_has_gone.wait(lock);
        earlier = all.overlapping(range);
    }
    if (earlier && (range.first < earlier->first.first || earlier->first.second < range.second))
        throw DeviceError(
            "CUDA cannot wrap host memory of which only part is wrapped already; wrap the whole "
            "first, and take subspans of it");
    if (earlier && writable && !earlier->second.is_writable)
        throw DeviceError("cannot wrap this host memory for writing, as the process may only read it");

    if (!earlier && (!is_reached(address) || !is_reached(address + bytes - 1))) {
        const Result result = api.cuMemHostRegister_v2(pointer_to(address), bytes, registered_for_all);
        const bool is_constant = result == invalid_value && !writable;
        if (!is_constant)
            api.check(result, "cuMemHostRegister_v2");
        else if (api.cuMemHostRegister_v2(pointer_to(address), bytes,
                                          registered_for_all | registered_to_read))
            return pinned_copy(context, address, bytes);
        registration.reset(pointer_to(address), [=](void*) { unregister(context, range); });
        all.entries[range] = {registration, !is_constant};
    }
    Pointer mapped = 0;
    LATHE_CUDA(cuPointerGetAttribute, &mapped, pointer_on_device, address);
    return {mapped, registration};
}

} // namespace lathe::detail::cuda
