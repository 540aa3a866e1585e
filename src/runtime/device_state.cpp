// Opens and closes a device, and keeps it safe across fork and exit.
#include "runtime/device_state.hpp"

#include <lathe/runtime/device.hpp>

#include <fmt/format.h>

#include <cstdio>
#include <utility>

namespace lathe {
namespace detail {
namespace {

std::atomic<ErrorHandler> error_handler = nullptr;

} // namespace

DeviceState::DeviceState(const Backend& family, int ordinal, std::shared_ptr<void> context)
    : backend{family}, context_{std::move(context)}, driver_{backend.open(ordinal, context_.get())} {
    default_stream_ = &Lock{*this}.open_stream({});
}

DeviceState::~DeviceState() { // NOLINT(bugprone-exception-escape): nothing can lose it now
    finish();
    kept_kernels.clear();
    if (lost()) {
        programs_.abandon_all();
        abandon(std::make_shared<std::deque<StreamState>>(std::move(streams_)));
        abandon(std::move(reader_.queue));
        abandon(std::move(driver_));
        abandon(std::move(context_));
        return;
    }
    Lock{*this}.trim();
    for (const StreamState& stream : streams_) {
        if (stream.status) driver_->free(stream.status, MemoryKind::device);
        if (stream.flag) driver_->free(address_of(stream.flag), MemoryKind::pinned);
    }
}

void DeviceState::require_usable() const {
    if (const char* reason = lost_because_)
        throw DeviceError(fmt::format("{} cannot be used {}", info.id, reason));
}

std::shared_ptr<Loaded> DeviceState::load(const TracedKernel& kernel, const Variant& variant) {
    require_usable();
    return programs_.load(kernel, variant);
}

void DeviceState::drop(std::shared_ptr<void> object) noexcept {
    if (!object) return;
    if (lost()) return abandon(std::move(object));
    const std::lock_guard guard(mutex_);
    object.reset();
}

void DeviceState::finish() noexcept {
    try {
        Lock lock{*this};
        try {
            lock.wait_for_all();
        } catch (const DeviceError&) { // NOLINT(bugprone-empty-catch): an earlier wait may have left a report
        }
        lock.throw_error();
    } catch (const KernelError& error) {
        if (const ErrorHandler handler = error_handler)
            handler(error);
        else
            std::fprintf(stderr, "lathe: nothing waited for this error: %s\n", error.what());
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): a lost device has nothing to give
    }
}

void DeviceState::at_exit() noexcept {
    finish();
    if (!in_process()) lost_because_ = "now that the process is exiting";
}

void DeviceState::before_fork() noexcept {
    if (!in_process()) return;
    mutex_.lock();
    driver_->before_fork();
}

void DeviceState::after_fork(bool in_child) noexcept {
    if (in_process()) {
        if (in_child) driver_->restart_after_fork();
        mutex_.unlock();
    } else if (in_child) {
        lost_because_ = forked_reason;
    }
}

} // namespace detail

ErrorHandler set_error_handler(ErrorHandler handler) { return detail::error_handler.exchange(handler); }

const DeviceInfo& Device::info() const { return state_->info; }

NativeDevice Device::native() const { return detail::DeviceState::Lock{*state_}->native(); }

void Device::synchronize() const {
    detail::DeviceState::Lock lock{*state_};
    lock.wait_for_all();
    lock.throw_error();
}

void Device::trim() const { detail::DeviceState::Lock{*state_}.trim(); }

} // namespace lathe
