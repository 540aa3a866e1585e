// Finds devices by name, and keeps one state for each that is open.
#include "runtime/device_state.hpp"

#include "support/fork_and_exit.hpp"

#include <lathe/error.hpp>
#include <lathe/runtime/device.hpp>

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <pthread.h>

#include <cstdlib>
#include <map>
#include <set>

namespace lathe {
namespace detail {
namespace {

/// In order of preference. Since the CPU is always there, OpenCL is never the default.
const Backend* const backends[] = {&cuda_backend, &level_zero_backend, &cpu_backend, &opencl_backend};

class Registry {
public:
    /// It is never destroyed, so static objects may use it at any time.
    static Registry& get() {
        static auto* const registry = new Registry;
        return *registry;
    }

    int count(const Backend& backend) {
        const Guard guard(mutex_);
        if (inherited_.contains(&backend))
            throw DeviceError(fmt::format("{} cannot be used {}", backend.name, forked_reason));
        const int found = backend.count();
        // Registered after the driver's own handlers, so it runs before them.
        if (found > 0 && !llvm::is_contained(started_, &backend)) {
            started_.push_back(&backend);
            call_at_exit([] { get().at_exit(); });
        }
        return found;
    }

    /// Whether the back end has devices that a fork has put out of reach.
    bool inherited(const Backend& backend) {
        const Guard guard(mutex_);
        return inherited_.contains(&backend);
    }

    Device open(const Backend& backend, int ordinal, std::shared_ptr<void> context = {}) {
        const Guard guard(mutex_);
        std::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
        std::weak_ptr<DeviceState>& known = open_[{&backend, ordinal, context.get()}];
        std::shared_ptr<DeviceState> state = known.lock();
        if (!state) known = state = std::make_shared<DeviceState>(backend, ordinal, std::move(context));
        return Device{std::move(state)};
    }

    /// The GPU that `default_device` gave for this value of LATHE_DEVICE, if it has given one.
    std::optional<Device> kept(const std::string& setting) {
        const Guard guard(mutex_);
        const auto found = kept_.find(setting);
        return found != kept_.end() && !found->second.state()->lost() ? std::optional(found->second)
                                                                      : std::nullopt;
    }

    /// Opening a GPU takes a long time, so it stays open until the process exits.
    void keep(const std::string& setting, const Device& device) {
        const Guard guard(mutex_);
        if (!device.state()->in_process()) kept_.emplace(setting, device);
    }

private:
    Registry() {
        pthread_atfork([] { get().before_fork(); }, [] { get().after_fork(false); },
                       [] { get().after_fork(true); });
    }

    std::vector<std::shared_ptr<DeviceState>> alive() {
        std::vector<std::shared_ptr<DeviceState>> states;
        for (const auto& [key, known] : open_)
            if (auto state = known.lock()) states.push_back(std::move(state));
        return states;
    }

    /// Each call is for one back end, from the latest to have started.
    void at_exit() {
        begin_exit();
        std::vector<std::shared_ptr<DeviceState>> states;
        const Backend* backend = nullptr;
        {
            const Guard guard(mutex_);
            states = alive();
            backend = started_.back();
            started_.pop_back();
            std::erase_if(kept_,
                          [&](const auto& entry) { return &entry.second.state()->backend == backend; });
        }
        // One that nothing else holds is closed in the usual way, when `states` goes.
        for (const auto& state : states)
            if (&state->backend == backend && state.use_count() > 1) state->at_exit();
    }

    void before_fork() {
        if (inside) return;
        mutex_.lock();
        forking_ = alive();
        for (const auto& state : forking_) state->before_fork();
    }

    void after_fork(bool in_child) {
        if (inside) return;
        for (const auto& state : forking_) state->after_fork(in_child);
        forking_.clear();
        if (in_child) {
            inherited_.insert(started_.begin(), started_.end());
            inherited_.erase(&cpu_backend);
        }
        mutex_.unlock();
    }

    /// Holds the registry. A driver may fork while it starts, and the handlers then leave the lock alone.
    struct Guard {
        explicit Guard(std::mutex& mutex) : lock{mutex} { inside = true; }
        ~Guard() { inside = false; }
        std::lock_guard<std::mutex> lock;
    };
    static inline thread_local bool inside = false;

    std::mutex mutex_;
    std::map<std::tuple<const Backend*, int, void*>, std::weak_ptr<DeviceState>> open_;
    std::map<std::string, Device> kept_;
    std::vector<const Backend*> started_;
    std::set<const Backend*> inherited_;
    std::vector<std::shared_ptr<DeviceState>> forking_;
};

/// A fork during its construction would leave the child waiting for that to end.
[[gnu::constructor(102)]] void make_registry() { Registry::get(); }

/// Up to `most`, in order of preference. One that cannot be opened is left out, and its name gives the
/// reason. `on_failure` hears of each that is there and should work.
std::vector<Device> usable_devices(std::size_t most,
                                   llvm::function_ref<void(const DeviceError&)> on_failure) {
    std::vector<Device> usable;
    const auto attempt = [&](const Backend& backend, const auto& step) {
        try {
            step();
        } catch (const DeviceError& error) {
            if (&backend == &cpu_backend || Registry::get().inherited(backend)) throw;
            if (!dynamic_cast<const NoDevice*>(&error)) on_failure(error);
        }
    };
    for (const Backend* backend : backends) {
        int count = 0;
        if (usable.size() < most) attempt(*backend, [&] { count = Registry::get().count(*backend); });
        for (int ordinal = 0; usable.size() < most && ordinal < count; ++ordinal)
            attempt(*backend, [&] { usable.push_back(Registry::get().open(*backend, ordinal)); });
    }
    return usable;
}

Device best_device() {
    std::string failure;
    const Device best = usable_devices(1, [&](const DeviceError& error) {
        if (failure.empty()) failure = error.what();
    }).front();
    if (best.info().is_gpu || failure.empty()) return best;
    throw DeviceError(fmt::format(
        "there is a GPU, but it cannot be opened: {}; to run without it, set LATHE_DEVICE=cpu", failure));
}

Device named_by_setting(const std::string& id) {
    try {
        return Device{id};
    } catch (const DeviceError& error) {
        throw DeviceError(fmt::format("LATHE_DEVICE: {}", error.what()));
    }
}

Device open_by_id(std::string_view id, std::shared_ptr<void> context) {
    const std::string clean = llvm::StringRef(id).trim().lower();
    const auto [name, number] = llvm::StringRef(clean).split(':');
    unsigned ordinal = 0;
    const auto backend = std::ranges::find(backends, std::string_view(name.trim()), &Backend::name);
    if (backend == std::end(backends) || (!number.empty() && number.trim().getAsInteger(10, ordinal)))
        throw DeviceError(
            fmt::format("'{}' names no device; write cpu, cuda:N, level_zero:N or opencl:N", id));
    int count = 0;
    try {
        count = Registry::get().count(**backend);
    } catch (const DeviceError& error) {
        throw DeviceError(fmt::format("there is no device '{}': {}", clean, error.what()));
    }
    if (ordinal >= static_cast<unsigned>(count))
        throw DeviceError(fmt::format("there is no device '{}': {} has {}", clean, (*backend)->name, count));
    return Registry::get().open(**backend, static_cast<int>(ordinal), std::move(context));
}

} // namespace
} // namespace detail

Device::Device(std::string_view id) : Device{id, nullptr} {}

Device::Device(std::string_view id, std::shared_ptr<void> context)
    : Device{detail::open_by_id(id, std::move(context))} {}

std::vector<Unavailable> unavailable_devices() {
    std::vector<Unavailable> found;
    detail::Registry& registry = detail::Registry::get();
    for (const detail::Backend* backend : detail::backends) {
        int count = 0;
        std::string reason = "its driver found no device that Lathe can use";
        try {
            count = registry.count(*backend);
        } catch (const DeviceError& error) {
            reason = error.what();
        }
        if (count == 0) found.push_back({backend->name, reason, backend->remedy});
        for (int ordinal = 0; ordinal < count; ++ordinal) {
            try {
                registry.open(*backend, ordinal);
            } catch (const DeviceError& error) {
                found.push_back(
                    {fmt::format("{}:{}", backend->name, ordinal), error.what(), backend->remedy});
            }
        }
    }
    return found;
}

std::vector<Device> devices() {
    return detail::usable_devices(SIZE_MAX, [](const DeviceError&) {});
}

Device default_device() {
    const char* id = std::getenv("LATHE_DEVICE");
    const std::string setting = id ? id : "";
    detail::Registry& registry = detail::Registry::get();
    if (const std::optional<Device> kept = registry.kept(setting)) return *kept;
    const Device device = setting.empty() ? detail::best_device() : detail::named_by_setting(setting);
    registry.keep(setting, device);
    return device;
}

} // namespace lathe
