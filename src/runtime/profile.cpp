// Times a stream's work with markers.
#include "runtime/profile.hpp"

#include <fmt/format.h>

#include <utility>

namespace lathe::detail {

void Timeline::open(Queue& queue, const char* category, std::string_view name, std::size_t bytes) {
    if (slices_.empty()) origin_ = std::chrono::steady_clock::now();
    slices_.push_back({category, std::string(name), bytes, queue.mark(true)});
}

void Timeline::close(Queue& queue) noexcept {
    try {
        slices_.back().end = queue.mark(true);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the slice is left out
    }
}

void Timeline::write(const std::string& device, std::size_t stream) {
    const std::vector<Slice> slices = std::exchange(slices_, {});
    for (const Slice& slice : slices)
        if (slice.end)
            add_slice({fmt::format("{}, stream {}", device, stream), slice.category, slice.name, origin_,
                       slice.start->seconds_after(*slices.front().start),
                       slice.end->seconds_after(*slice.start), slice.bytes});
}

} // namespace lathe::detail
