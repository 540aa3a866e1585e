// One thread for the compilations that nothing waits for. It runs only while it has work.
#pragma once

#include <functional>

namespace lathe::detail {

/// Work that starts some time after this is made. The process neither forks nor exits in the middle of it.
class BackgroundJob {
public:
    /// The work must not throw. It is dropped if the process is exiting, or if no thread can be started.
    explicit BackgroundJob(std::function<void()> work);
    /// Cancels the work, or waits for it if it has begun.
    ~BackgroundJob();
    BackgroundJob(const BackgroundJob&) = delete;
    BackgroundJob& operator=(const BackgroundJob&) = delete;

private:
    std::function<void()> work_;
};

bool background_is_idle();

} // namespace lathe::detail
