// The trace that LATHE_PROFILE names, in the JSON form that Perfetto and Chrome open.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace lathe::detail {

/// Whether there is a trace. The first call opens its file, and throws an `Error` if it cannot.
bool profiling();

struct ProfileSlice {
    std::string track;
    const char* category;
    const std::string& name;
    std::chrono::steady_clock::time_point origin;
    double start_seconds; ///< After `origin`.
    double seconds;
    std::size_t bytes;
};

/// There must be a trace.
void add_slice(const ProfileSlice& slice);

/// Adds its own lifetime to the trace, as work of the calling thread.
class HostSpan {
public:
    HostSpan(const char* category, const std::string& name);
    ~HostSpan();
    HostSpan(const HostSpan&) = delete;
    HostSpan& operator=(const HostSpan&) = delete;

private:
    const char* category_;
    std::string name_;
    std::optional<std::chrono::steady_clock::time_point> start_;
};

} // namespace lathe::detail
