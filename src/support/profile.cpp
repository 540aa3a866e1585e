// Appends events to the trace, whose file is whole after each.
#include "support/profile.hpp"

#include "support/settings.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include <fcntl.h>
#include <map>
#include <mutex>
#include <unistd.h>
#include <utility>

namespace lathe::detail {
namespace {

namespace json = llvm::json;
using Clock = std::chrono::steady_clock;

class Trace {
public:
    /// Null if there is none. It is never destroyed, so the last waits of the process reach it.
    static Trace* get() {
        static Trace* const trace = [] {
            const std::string path = path_setting("LATHE_PROFILE");
            return path.empty() ? nullptr : new Trace(path);
        }();
        return trace;
    }

    void add(const ProfileSlice& added_slice) {
        const auto& [track, category, name, origin, start_seconds, seconds, bytes] = added_slice;
        // A child of fork would write over its parent's events.
        if (getpid() != process_) return;
        const std::lock_guard guard(mutex_);
        const auto [entry, added] = tracks_.emplace(track, tracks_.size() + 1);
        const auto event = [&, id = entry->second](const char* phase, std::string text, json::Object args) {
            return json::Object{{"ph", phase},
                                {"pid", process_},
                                {"tid", id},
                                {"name", std::move(text)},
                                {"args", std::move(args)}};
        };
        if (added) append(event("M", "thread_name", json::Object{{"name", track}}));
        json::Object slice = event("X", json::isUTF8(name) ? name : json::fixUTF8(name),
                                   bytes > 0 ? json::Object{{"bytes", bytes}} : json::Object{});
        slice["cat"] = category;
        slice["ts"] =
            1e6 * (std::chrono::duration<double>(origin.time_since_epoch()).count() + start_seconds);
        slice["dur"] = 1e6 * seconds;
        append(std::move(slice));
    }

private:
    explicit Trace(const std::string& path)
        : file_{open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)} {
        if (file_ < 0 || pwrite(file_, "[]\n", 3, 0) != 3)
            throw Error(fmt::format("LATHE_PROFILE: cannot write {}: {}", path,
                                    std::generic_category().message(errno)));
    }

    void append(json::Object event) {
        std::string text = end_ > 1 ? ",\n" : "";
        llvm::raw_string_ostream(text) << json::Value(std::move(event)) << "]\n";
        if (pwrite(file_, text.data(), text.size(), end_) == std::ssize(text)) end_ += std::ssize(text) - 2;
    }

    int file_;
    off_t end_ = 1; ///< Where the closing bracket is.
    pid_t process_ = getpid();
    std::mutex mutex_;
    std::map<std::string, std::size_t> tracks_;
};

} // namespace

bool profiling() { return Trace::get() != nullptr; }

void add_slice(const ProfileSlice& slice) { Trace::get()->add(slice); }

HostSpan::HostSpan(const char* category, const std::string& name) : category_{category} {
    if (!profiling()) return;
    name_ = name;
    start_ = Clock::now();
}

HostSpan::~HostSpan() { // NOLINT(bugprone-exception-escape): the trace is already open
    if (start_)
        add_slice({fmt::format("thread {}", gettid()), category_, name_, *start_, 0,
                   std::chrono::duration<double>(Clock::now() - *start_).count(), 0});
}

} // namespace lathe::detail
