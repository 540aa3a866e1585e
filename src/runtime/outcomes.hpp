// Who owns a failure: the work that may fail or be skipped, and the memory that it could have written.
#pragma once

#include "runtime/failure.hpp"
#include "runtime/ledger.hpp"
#include "runtime/reports.hpp"

#include <llvm/ADT/ArrayRef.h>

#include <optional>

namespace lathe::detail {

/// What a graph's replays share with their outcomes.
struct Replayed {
    std::optional<Chain> chain;
    std::vector<std::shared_ptr<const TracedKernel>> kernels;
    std::size_t pending = 0;  ///< Its replays that no wait has retired.
    bool is_spoiled = false;  ///< Its slots may be set, so the next replay needs new ones.
    bool keeps_chain = true;  ///< When no replay is pending.
    std::uint64_t stream = 0; ///< The serial of the one that its pending replays are on.
    std::weak_ptr<struct Outcome> latest;
    bool is_watched_elsewhere = false; ///< By work on another stream.
};

/// What becomes of a launch or a replay that can fail, or that depends on one that can.
struct Outcome {
    Outcome(Ledger& ledger, const Origin& from) : origin{from}, list{ledger} {}

    /// The slot that the gates of later work watch. Null if it has none, so that the host must wait for it.
    [[nodiscard]] const Ledger::Slot* slot() const;
    [[nodiscard]] std::span<const Ledger::Slot> all_slots() const;
    [[nodiscard]] bool succeeded() const { return is_known && failures.empty(); }

    Origin origin;
    bool is_known = false;                          ///< It has ended, and its record has been read.
    std::vector<std::shared_ptr<Failure>> failures; ///< Its own, or those that it is skipped for.
    bool is_skipped_by_host = false;

    // These are let go when it is retired.
    std::shared_ptr<const TracedKernel> kernel; ///< Of a launch.
    std::optional<Ledger::Slot> own_slot;
    std::shared_ptr<Replayed> graph; ///< Of a replay.
    llvm::SmallVector<std::shared_ptr<Outcome>, 2> sources;
    /// The last writers of what it replaces. If it is skipped, that memory is still as they left it.
    llvm::SmallVector<std::shared_ptr<Outcome>, 0> replaced;
    llvm::SmallVector<Ledger::Slot, 2> watched;
    Ledger::List list;
};

using OutcomeList = llvm::SmallVector<std::shared_ptr<Outcome>, 4>;

/// The outcomes of one device, whose lock guards them.
class Outcomes {
public:
    explicit Outcomes(Ledger& ledger) : ledger_{ledger} {}

    /// The last writers of what these accesses read, if they are still running, or if they have a failure
    /// that the calling thread has not been told of.
    [[nodiscard]] OutcomeList sources_of(std::span<const Access> accesses) const;

    /// For work at this point, which the caller queues at once. It becomes the last writer of what it writes.
    std::shared_ptr<Outcome> add(const Point& point, std::span<const Access> accesses,
                                 const OutcomeList& sources);
    /// For work that cannot fail, and has no sources.
    void overwrite(std::span<const Access> accesses) {
        if (!writers_.empty()) assign(accesses, nullptr);
    }
    /// For memory that the application takes back, and may use for anything. If the thread that launched its
    /// last writer has not been told of a failure there, its next read is.
    void give_back(const Access& access);
    /// In the child of a fork, for the failures that are its parent's to report.
    void disown_all();

    /// For what the host has found by other means than the ledger.
    void fail(Outcome& outcome, std::string problem);
    /// For a problem whose effects cannot be followed by address: output that was lost, or a failure in work
    /// that the application has queued itself. That thread's next read throws it too, whatever it reads.
    void fail_broadly(const Point& point, ThreadNumber thread, std::span<const Access> accesses,
                      std::string problem);
    /// Gives it the failures of its sources.
    void inherit(Outcome& outcome);

    [[nodiscard]] llvm::ArrayRef<std::shared_ptr<Outcome>> pending_on(std::size_t stream) const;
    /// Reads the records of work that has ended.
    void judge(llvm::ArrayRef<std::shared_ptr<Outcome>> ended);
    /// All the work up to this point has ended.
    void judge_through(const Point& point);
    /// All of the stream's work has ended.
    void retire(std::size_t stream);

    /// Each of these throws a `KernelError` if there is anything that the calling thread must hear of.
    /// `sources` are those that the read had before it waited. The wait may have found more.
    void report_read(OutcomeList sources, const Access& read);
    void report_wait(llvm::function_ref<bool(const Point&)> is_awaited);
    /// Whatever no thread has heard of.
    void report_rest();

private:
    struct Written {
        DeviceAddress end;
        std::shared_ptr<Outcome> writer;
    };
    using Writers = std::map<DeviceAddress, Written>;

    [[nodiscard]] Writers::const_iterator first_ending_after(DeviceAddress address) const;
    [[nodiscard]] OutcomeList writers_of(std::span<const Access> accesses, bool replaced) const;
    void split_at(DeviceAddress address);
    void assign(std::span<const Access> accesses, const std::shared_ptr<Outcome>& writer);
    void explain(Outcome& marked);
    void inherit_from(Outcome& outcome, llvm::ArrayRef<std::shared_ptr<Outcome>> others,
                      bool is_skipped_for_them);
    void pass_on_failures();
    void keep_open(const std::shared_ptr<Failure>& failure);
    void close_told();
    void report(const std::vector<std::shared_ptr<Failure>>& failures);

    Ledger& ledger_;
    std::uint64_t sequence_ = 0;
    Writers writers_;                                            ///< By their first address. No two overlap.
    std::vector<std::vector<std::shared_ptr<Outcome>>> pending_; ///< By stream, from the oldest.
    OutcomeList broad_;                                          ///< Until their threads have been told.
    std::vector<std::shared_ptr<Failure>> open_; ///< Those that a wait may still have to throw.
};

} // namespace lathe::detail
