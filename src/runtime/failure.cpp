// The message of a failure, and its audience.
#include "runtime/failure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>

namespace lathe::detail {

ThreadNumber this_thread_number() {
    static std::atomic<ThreadNumber> latest = 0;
    thread_local const ThreadNumber number = ++latest;
    return number;
}

void Failure::add_skipped(const Origin& origin, std::string_view name) {
    constexpr std::size_t most_names = 8;
    if (!name.empty() && ++skipped_count_ <= most_names) skipped_names_.emplace_back(name);
    const auto known = std::ranges::find_if(affected_, [&](const Origin& other) {
        return other.point.serial == origin.point.serial && other.thread == origin.thread;
    });
    if (known == affected_.end()) return affected_.push_back(origin);
    known->point.ticket = std::min(known->point.ticket, origin.point.ticket);
    known->sequence = std::max(known->sequence, origin.sequence);
}

std::string Failure::message() const {
    if (skipped_count_ == 0) return problem_;
    const std::size_t unnamed = skipped_count_ - skipped_names_.size();
    return fmt::format("{}; skipped because of it: {}{}", problem_, fmt::join(skipped_names_, ", "),
                       unnamed > 0 ? fmt::format(" and {} more", unnamed) : "");
}

void Failure::tell_this_thread(std::uint64_t sequence) {
    told_[this_thread_number()] = sequence;
    last_told_ = sequence;
}

bool Failure::knows(ThreadNumber thread, std::uint64_t sequence) const {
    const auto told = told_.find(thread);
    return told != told_.end() && told->second >= sequence;
}

bool Failure::this_thread_knows(std::uint64_t sequence) const {
    return knows(this_thread_number(), sequence);
}

bool Failure::someone_knows_all() const {
    return std::ranges::all_of(affected_,
                               [&](const Origin& origin) { return origin.sequence <= last_told_; });
}

bool Failure::is_closed() const {
    return std::ranges::all_of(affected_,
                               [&](const Origin& origin) { return knows(origin.thread, origin.sequence); });
}

bool Failure::concerns_wait(llvm::function_ref<bool(const Point&)> is_awaited) const {
    return std::ranges::any_of(affected_, [&](const Origin& origin) {
        if (!is_awaited(origin.point)) return false;
        return origin.thread == this_thread_number() ? !this_thread_knows(origin.sequence)
                                                     : origin.sequence > last_told_;
    });
}

} // namespace lathe::detail
