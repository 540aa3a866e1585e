// A stream's part of the trace that LATHE_PROFILE names.
#pragma once

#include "drivers/queue.hpp"
#include "support/profile.hpp"

namespace lathe::detail {

/// The work of one stream since its last wait, between markers.
class Timeline {
public:
    /// Adds the work that is queued during its lifetime.
    class Span {
    public:
        Span(Timeline& timeline, Queue& queue, const char* category, std::string_view name,
             std::size_t bytes = 0)
            : queue_{queue} {
            if (timeline.on_ && !timeline.paused_)
                (timeline_ = &timeline)->open(queue, category, name, bytes);
        }
        ~Span() {
            if (timeline_) timeline_->close(queue_);
        }
        Span(const Span&) = delete;
        Span& operator=(const Span&) = delete;

    private:
        Timeline* timeline_ = nullptr;
        Queue& queue_;
    };

    [[nodiscard]] bool is_full() const { return slices_.size() >= 4096; }

    /// Work that is captured does not run yet, and its markers have no time.
    void pause(bool paused) { paused_ = paused; }

    /// All of it has run.
    void write(const std::string& device, std::size_t stream);

private:
    struct Slice {
        const char* category;
        std::string name;
        std::size_t bytes;
        std::shared_ptr<Marker> start, end;
    };

    void open(Queue& queue, const char* category, std::string_view name, std::size_t bytes);
    void close(Queue& queue) noexcept;

    bool on_ = profiling();
    bool paused_ = false;
    std::vector<Slice> slices_;
    /// When the first slice was queued. The stream was idle, so that is when it started.
    std::chrono::steady_clock::time_point origin_;
};

} // namespace lathe::detail
