// Follows failures from launch to launch, by address, and throws each to those whom it concerns.
//
// The device skips work by itself, through the gates, long before the host looks. So the host only has to
// learn what happened: when work has ended, its record says whether it failed or was skipped, and its sources
// say why. From then on the host skips whatever else depends on the failure, until the thread has been told.
#include "runtime/outcomes.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>

namespace lathe::detail {
namespace {

bool is_news(const Outcome& outcome) {
    return llvm::any_of(outcome.failures, [&](const std::shared_ptr<Failure>& failure) {
        return !failure->this_thread_knows(outcome.origin.sequence);
    });
}

/// Whether the thread that queued it has yet to be told of its failure.
bool is_owed(const Outcome& outcome) {
    return llvm::any_of(outcome.failures, [&](const std::shared_ptr<Failure>& failure) {
        return !failure->knows(outcome.origin.thread, outcome.origin.sequence);
    });
}

bool is_marked(const Outcome& outcome) {
    return llvm::any_of(outcome.all_slots(),
                        [](const Ledger::Slot& slot) { return slot.mark() != SlotMark::none; });
}

void sort_by_age(std::vector<Outcome*>& outcomes) {
    std::ranges::sort(outcomes, {}, [](const Outcome* outcome) { return outcome->origin.sequence; });
}

std::string name_of(const Outcome& outcome) {
    return outcome.kernel ? "'" + outcome.kernel->signature.name + "'" : "a graph";
}

void let_go(Outcome& outcome) {
    if (Replayed* graph = outcome.graph.get(); graph && --graph->pending == 0) {
        if (graph->is_spoiled || graph->is_watched_elsewhere || !graph->keeps_chain)
            graph->chain.reset();
        else if (graph->chain)
            graph->chain->forget_watched();
    }
    outcome.kernel.reset();
    outcome.own_slot.reset();
    outcome.graph.reset();
    outcome.sources.clear();
    outcome.replaced.clear();
    outcome.watched.clear();
    outcome.list.clear();
}

} // namespace

const Ledger::Slot* Outcome::slot() const {
    if (graph) return &graph->chain->last(); // NOLINT(bugprone-unchecked-optional-access): it is pending
    return own_slot ? &*own_slot : nullptr;
}

std::span<const Ledger::Slot> Outcome::all_slots() const {
    if (graph) return graph->chain->slots(); // NOLINT(bugprone-unchecked-optional-access): it is pending
    return own_slot ? std::span(&*own_slot, 1) : std::span<const Ledger::Slot>{};
}

Outcomes::Writers::const_iterator Outcomes::first_ending_after(DeviceAddress address) const {
    const auto next = writers_.upper_bound(address);
    return next != writers_.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

OutcomeList Outcomes::sources_of(std::span<const Access> accesses) const {
    return writers_of(accesses, false);
}

OutcomeList Outcomes::writers_of(std::span<const Access> accesses, bool replaced) const {
    OutcomeList sources;
    if (writers_.empty()) return sources;
    for (const Access& access : accesses) {
        if (access.replaces != replaced || access.begin == access.end) continue;
        for (auto at = first_ending_after(access.begin); at != writers_.end() && at->first < access.end;
             ++at) {
            const std::shared_ptr<Outcome>& writer = at->second.writer;
            if (writer->failures.empty() ? !writer->is_known : is_news(*writer)) sources.push_back(writer);
        }
    }
    std::ranges::sort(sources);
    sources.erase(llvm::unique(sources), sources.end());
    return sources;
}

void Outcomes::split_at(DeviceAddress address) {
    const auto at = first_ending_after(address);
    if (at == writers_.end() || at->first >= address) return;
    writers_.emplace(address, at->second);
    writers_[at->first].end = address;
}

void Outcomes::assign(std::span<const Access> accesses, const std::shared_ptr<Outcome>& writer) {
    for (const Access& access : accesses) {
        if (!access.writes || access.begin == access.end) continue;
        split_at(access.begin);
        split_at(access.end);
        const auto first = writers_.lower_bound(access.begin);
        const auto last = writers_.lower_bound(access.end);
        // A thread that has been told may go on, but must not hide the failure from the one that launched it.
        for (auto at = first; at != last && !access.replaces; ++at)
            if (is_owed(*at->second.writer) && !is_news(*at->second.writer))
                broad_.push_back(at->second.writer);
        if (writer && first != last && first->first == access.begin && first->second.end == access.end) {
            first->second.writer = writer;
            continue;
        }
        writers_.erase(first, last);
        if (writer) writers_.emplace(access.begin, Written{access.end, writer});
    }
}

void Outcomes::give_back(const Access& access) {
    for (auto at = first_ending_after(access.begin); at != writers_.end() && at->first < access.end; ++at)
        if (is_owed(*at->second.writer)) broad_.push_back(at->second.writer);
    const Access whole{access.begin, access.end, true, true};
    overwrite({&whole, 1});
}

void Outcomes::disown_all() {
    for (std::size_t stream = 0; stream < pending_.size(); ++stream) retire(stream);
    for (const std::shared_ptr<Failure>& failure : std::exchange(open_, {})) failure->is_listed = false;
    broad_.clear();
}

std::shared_ptr<Outcome> Outcomes::add(const Point& point, std::span<const Access> accesses,
                                       const OutcomeList& sources) {
    auto outcome = std::make_shared<Outcome>(ledger_, Origin{point, this_thread_number(), ++sequence_});
    outcome->sources.assign(sources.begin(), sources.end());
    for (const std::shared_ptr<Outcome>& source : sources)
        if (source->graph && source->graph->stream != point.serial)
            source->graph->is_watched_elsewhere = true;
    outcome->replaced = writers_of(accesses, true);
    assign(accesses, outcome);
    if (pending_.size() <= point.stream) pending_.resize(point.stream + 1);
    pending_[point.stream].push_back(outcome);
    return outcome;
}

void Outcomes::keep_open(const std::shared_ptr<Failure>& failure) {
    if (!std::exchange(failure->is_listed, true)) open_.push_back(failure);
}

void Outcomes::fail(Outcome& outcome, std::string problem) {
    keep_open(outcome.failures.emplace_back(std::make_shared<Failure>(std::move(problem), outcome.origin)));
}

void Outcomes::fail_broadly(const Point& point, ThreadNumber thread, std::span<const Access> accesses,
                            std::string problem) {
    const auto outcome = std::make_shared<Outcome>(ledger_, Origin{point, thread, ++sequence_});
    broad_.push_back(outcome);
    outcome->is_known = true;
    assign(accesses, outcome);
    fail(*outcome, std::move(problem));
}

void Outcomes::inherit_from(Outcome& outcome, llvm::ArrayRef<std::shared_ptr<Outcome>> others,
                            bool is_skipped_for_them) {
    llvm::SmallPtrSet<const Failure*, 8> known;
    for (const std::shared_ptr<Failure>& failure : outcome.failures) known.insert(failure.get());
    // Replays that share slots cannot be told apart, and the message speaks for them all.
    const bool is_named = is_skipped_for_them && !(outcome.graph && outcome.graph->is_spoiled);
    for (const std::shared_ptr<Outcome>& other : others)
        for (const std::shared_ptr<Failure>& failure : other->failures) {
            if (!known.insert(failure.get()).second) continue;
            outcome.failures.push_back(failure);
            failure->add_skipped(outcome.origin, is_named ? name_of(outcome) : "");
            keep_open(failure);
        }
}

void Outcomes::inherit(Outcome& outcome) {
    inherit_from(outcome, outcome.sources, true);
    if (outcome.failures.empty()) return;
    inherit_from(outcome, outcome.replaced, false);
    if (outcome.graph) outcome.graph->is_spoiled = true;
}

void Outcomes::explain(Outcome& marked) {
    inherit(marked);
    if (!marked.failures.empty()) return;
    for (const Ledger::Slot& slot : marked.all_slots()) {
        if (slot.mark() != SlotMark::failed) continue;
        fail(marked, marked.graph ? describe_graph_fault(slot.record(), marked.graph->kernels)
                                  : describe_fault(slot.record(), {&marked.kernel, 1}));
        inherit(marked);
    }
}

void Outcomes::pass_on_failures() {
    std::vector<Outcome*> running;
    for (const auto& of_stream : pending_)
        for (const std::shared_ptr<Outcome>& outcome : of_stream)
            if (!outcome->is_known) running.push_back(outcome.get());
    sort_by_age(running);
    for (Outcome* outcome : running) inherit(*outcome);
}

void Outcomes::judge(llvm::ArrayRef<std::shared_ptr<Outcome>> ended) {
    std::vector<Outcome*> marked;
    const auto read = [&](const std::shared_ptr<Outcome>& outcome) {
        if (std::exchange(outcome->is_known, true)) return;
        if (outcome->is_skipped_by_host || is_marked(*outcome)) marked.push_back(outcome.get());
    };
    llvm::for_each(ended, read);
    if (marked.empty()) return;
    // The earlier writers have ended too, whichever stream they are on.
    for (std::size_t i = 0; i < marked.size(); ++i) { // NOLINT(modernize-loop-convert): it grows
        llvm::for_each(marked[i]->sources, read);
        llvm::for_each(marked[i]->replaced, read);
    }
    sort_by_age(marked);
    for (Outcome* outcome : marked) explain(*outcome);
    pass_on_failures();
}

llvm::ArrayRef<std::shared_ptr<Outcome>> Outcomes::pending_on(std::size_t stream) const {
    if (stream >= pending_.size()) return {};
    return pending_[stream];
}

void Outcomes::judge_through(const Point& point) {
    judge(pending_on(point.stream).take_while([&](const auto& outcome) {
        return point.follows(outcome->origin.point);
    }));
}

void Outcomes::retire(std::size_t stream) {
    if (pending_on(stream).empty()) return;
    judge(pending_[stream]);
    for (const std::shared_ptr<Outcome>& outcome : pending_[stream]) let_go(*outcome);
    pending_[stream].clear();
    std::erase_if(writers_, [](const auto& entry) { return entry.second.writer->succeeded(); });
}

/// A thread that has ended never hears of its own work, so only the latest that others know of are kept.
void Outcomes::close_told() {
    constexpr std::ptrdiff_t most_known = 256;
    std::ptrdiff_t surplus = llvm::count_if(open_, [](const auto& failure) {
        return failure->someone_knows_all() && !failure->is_closed();
    }) - most_known;
    for (const std::shared_ptr<Failure>& failure : open_)
        failure->is_listed = !failure->is_closed() && !(failure->someone_knows_all() && surplus-- > 0);
    std::erase_if(open_, [](const auto& failure) { return !failure->is_listed; });
    llvm::erase_if(broad_, [](const auto& outcome) {
        return !is_owed(*outcome) || !outcome->failures.front()->is_listed;
    });
}

void Outcomes::report(const std::vector<std::shared_ptr<Failure>>& failures) {
    constexpr std::size_t most_lines = 16;
    if (failures.empty()) return;
    std::vector<std::string> lines;
    for (const std::shared_ptr<Failure>& failure : failures) {
        failure->tell_this_thread(sequence_);
        if (lines.size() < most_lines) lines.push_back(failure->message());
    }
    if (failures.size() > most_lines)
        lines.push_back(fmt::format("and {} more launches failed", failures.size() - most_lines));
    close_told();
    throw KernelError(fmt::format("{}", fmt::join(lines, "\n")));
}

void Outcomes::report_read(OutcomeList sources, const Access& read) {
    judge(sources);
    sources.append(sources_of({&read, 1}));
    llvm::copy_if(broad_, std::back_inserter(sources),
                  [](const auto& outcome) { return outcome->origin.thread == this_thread_number(); });
    std::vector<std::shared_ptr<Failure>> found;
    llvm::SmallPtrSet<const Failure*, 8> seen;
    for (const std::shared_ptr<Outcome>& source : sources)
        for (const std::shared_ptr<Failure>& failure : source->failures)
            if (!failure->this_thread_knows(source->origin.sequence) && seen.insert(failure.get()).second)
                found.push_back(failure);
    report(found);
}

void Outcomes::report_wait(llvm::function_ref<bool(const Point&)> is_awaited) {
    std::vector<std::shared_ptr<Failure>> found;
    llvm::copy_if(open_, std::back_inserter(found),
                  [&](const auto& failure) { return failure->concerns_wait(is_awaited); });
    report(found);
}

void Outcomes::report_rest() {
    std::vector<std::shared_ptr<Failure>> found;
    llvm::copy_if(open_, std::back_inserter(found), std::not_fn(&Failure::someone_knows_all));
    report(found);
}

} // namespace lathe::detail
