// Opens and closes a device, and keeps it safe across fork and exit.
#include "runtime/device_state.hpp"

#include "runtime/routes.hpp"
#include "support/fork_and_exit.hpp"

#include <lathe/runtime/device.hpp>

#include <fmt/format.h>

#include <cstdio>
#include <utility>

namespace lathe {
namespace detail {
namespace {

std::atomic<ErrorHandler> error_handler = nullptr;

void default_handler(const KernelError& error) {
    std::fprintf(stderr, "lathe: nothing waited for this error: %s\n", error.what());
    make_exit_status_a_failure();
}

} // namespace

DeviceState::DeviceState(const Backend& family, int ordinal, std::shared_ptr<void> context)
    : backend{family}, context_{std::move(context)}, driver_{backend.open(ordinal, context_.get())} {
    try {
        Lock lock{*this};
        default_stream_ = &lock.open_stream({});
        if (has_ledger()) lock.open_ledger();
    } catch (...) {
        close();
        throw;
    }
}

DeviceState::~DeviceState() {
    finish();
    kept_kernels.clear();
    if (!lost()) {
        close();
        return;
    }
    programs_.abandon_all();
    abandon(std::move(books_));
    abandon(std::make_shared<std::deque<StreamState>>(std::move(streams_)));
    abandon(std::move(keeper_.queue));
    abandon(std::move(driver_));
    abandon(std::move(context_));
}

void DeviceState::close() noexcept { // NOLINT(bugprone-exception-escape): nothing can lose it now
    Lock lock{*this};
    for (StreamState& stream : streams_)
        if (stream.queue) lock.close_stream(stream);
    while (!books_->captures.empty()) lock.end_capture(books_->captures.front());
    lock.drain_keeper();
    lock.trim();
    if (const DeviceAddress words = books_->ledger.words()) driver_->free(words, MemoryKind::device);
    if (const Board* board = books_->ledger.board()) driver_->free(address_of(board), MemoryKind::pinned);
}

void DeviceState::require_usable() const {
    // A driver's own statics may be gone before the device is marked as lost.
    if (is_exiting() && !in_process()) make_way_for_exit();
    const char* reason = lost_because_;
    if (!reason) return;
    make_way_for_exit();
    throw DeviceError(fmt::format("{} cannot be used {}", info.id, reason));
}

std::shared_ptr<Loaded> DeviceState::load(const CodeSource& source, const Variant& variant) {
    const Compiling compiling;
    if (lost()) require_usable();
    std::shared_ptr<Loaded> loaded = programs_.load(source, variant);
    if (!in_process()) precede_new_exit_handlers();
    return loaded;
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
        lock.outcomes().report_rest();
    } catch (const KernelError& error) {
        const ErrorHandler handler = error_handler;
        (handler ? handler : default_handler)(error);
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
        if (in_child) books_->outcomes.disown_all();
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
    detail::stream_to_wait_on(*state_, "synchronize");
    detail::DeviceState::Lock lock{*state_};
    lock.wait_for_all();
    lock.outcomes().report_wait([](const detail::Point&) { return true; });
}

void Device::trim() const {
    detail::DeviceState::Lock lock{*state_};
    lock.review_captures();
    lock.trim();
}

} // namespace lathe
