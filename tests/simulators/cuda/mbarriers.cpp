// Counts the arrivals and the bytes of each phase, and finds the waits that cannot end.
#include "simulators/cuda/mbarriers.hpp"

#include <cstring>

namespace lathe::simulator {
namespace {

/// Fills an mbarrier's place in shared memory, so that a write over it shows.
constexpr Word signature = 0x7265697272616276;
constexpr std::int64_t largest_count = (1 << 20) - 1;

/// A program may poll, and do something else on failure. One that fails this often, while all its other
/// threads stand still, is spinning.
constexpr int most_fruitless_waits = 1000;

std::int64_t count_in(const Thread& thread, const Operand& operand) {
    const std::int64_t count = static_cast<std::uint32_t>(thread.read(operand));
    if (count > largest_count) throw Fault("a count that is too large for an mbarrier");
    return count;
}

void end_wait(Thread& thread, bool has_passed) {
    thread.write(thread.waits_at->operands[0], has_passed);
    thread.waits_at = nullptr;
}

} // namespace

std::int64_t Mbarriers::Mbarrier::bytes_in_flight() const {
    Word chunks = 0;
    for (const Box& box : loads) chunks += box.size();
    return static_cast<std::int64_t>(chunks * sizeof(Chunk));
}

bool Mbarriers::Mbarrier::lets_pass(const Thread& thread, const Instruction& wait) const {
    const Word awaited = thread.read(wait.operands[2]);
    return wait.has(Modifier::parity) ? awaited % 2 != phase % 2 : awaited != phase;
}

std::string Mbarriers::Mbarrier::why_stuck() const {
    if (missing_arrivals > 0)
        return "it lacks " + std::to_string(missing_arrivals) + " of " + std::to_string(count) + " arrivals";
    return "it expects too many bytes: " + std::to_string(missing_bytes) + ", of which loads bring " +
           std::to_string(bytes_in_flight());
}

void Mbarriers::Mbarrier::arrive(std::int64_t arrivals) {
    if (arrivals > missing_arrivals) throw Fault("more arrivals at an mbarrier than its phase counts");
    missing_arrivals -= arrivals;
}

/// With too few bytes expected, a card ends the phase while some are still on their way.
void Mbarriers::Mbarrier::end_phase_if_complete() {
    if (missing_arrivals > 0) return;
    if (!loads.empty() && bytes_in_flight() > missing_bytes)
        throw Fault("an mbarrier expects too few bytes: " + std::to_string(missing_bytes) +
                    ", but loads bring " + std::to_string(bytes_in_flight()));
    if (missing_bytes != 0) return;
    missing_arrivals = count;
    ++phase;
}

void Mbarriers::Mbarrier::land_loads(Spaces& spaces) {
    if (missing_arrivals > 0 || bytes_in_flight() != missing_bytes) return;
    for (const Box& box : std::exchange(loads, {})) land_tensor_load(box, spaces);
    missing_bytes = 0;
    end_phase_if_complete();
}

Mbarriers::Mbarrier& Mbarriers::find(const std::byte* place) {
    const auto found = mbarriers_.find(place);
    if (found == mbarriers_.end()) throw Fault("an mbarrier that is not initialised");
    if (std::memcmp(place, &signature, sizeof signature) != 0)
        throw Fault("an mbarrier that was overwritten");
    return found->second;
}

Mbarriers::Mbarrier& Mbarriers::awaited_by(Thread& thread, Spaces& spaces) {
    return find(spaces.locate(thread, *thread.waits_at, thread.waits_at->operands[1], sizeof signature));
}

void Mbarriers::initialise(std::byte* place, std::int64_t count) {
    if (count == 0) throw Fault("an mbarrier that counts no arrivals");
    forget(place);
    std::memcpy(place, &signature, sizeof signature);
    mbarriers_[place] = {.count = count, .missing_arrivals = count};
}

void Mbarriers::forget(const std::byte* place) {
    const auto old = mbarriers_.extract(place);
    if (old && !old.mapped().loads.empty()) throw Fault("an mbarrier was ended with a TMA load outstanding");
}

void Mbarriers::update(Thread& thread, const Instruction& in, Spaces& spaces) {
    fruitless_waits_ = 0;
    const bool arrives = in.action == Action::mbarrier_arrive;
    const std::span operands = std::span(in.operands).subspan(arrives ? 1 : 0);
    std::byte* place = spaces.locate(thread, in, operands[0], sizeof signature);
    const std::int64_t count = operands.size() > 1 ? count_in(thread, operands[1]) : 1;
    if (in.action == Action::mbarrier_init) return initialise(place, count);
    Mbarrier& mbarrier = find(place);
    if (in.action == Action::mbarrier_invalidate) return forget(place);
    if (in.action == Action::mbarrier_expect || in.has(Modifier::expect_tx)) mbarrier.missing_bytes += count;
    if (in.action == Action::mbarrier_complete) mbarrier.missing_bytes -= count;
    if (arrives) {
        thread.write(in.operands[0], mbarrier.phase);
        mbarrier.arrive(in.has(Modifier::expect_tx) ? 1 : count);
    }
    mbarrier.end_phase_if_complete();
}

void Mbarriers::add_load(const Thread& thread, const Operand& barrier, Box box, Spaces& spaces) {
    fruitless_waits_ = 0;
    Mbarrier& mbarrier = find(spaces.shared.at(shared_address(thread, barrier), sizeof signature));
    mbarrier.loads.push_back(std::move(box));
    mbarrier.end_phase_if_complete();
}

void Mbarriers::wait(Thread& thread, const Instruction& in, Spaces& spaces) {
    thread.waits_at = &in;
    if (awaited_by(thread, spaces).lets_pass(thread, in)) end_wait(thread, true);
}

bool Mbarriers::pass_waits(std::span<Thread* const> waiting, Spaces& spaces) {
    bool any_passed = false;
    for (Thread* thread : waiting) {
        if (!awaited_by(*thread, spaces).lets_pass(*thread, *thread->waits_at)) continue;
        end_wait(*thread, true);
        any_passed = true;
    }
    return any_passed;
}

bool Mbarriers::end_waits(std::span<Thread> threads, Spaces& spaces) {
    std::vector<Thread*> waiting;
    for (Thread& thread : threads)
        if (thread.waits_at && thread.waits_at->action == Action::mbarrier_wait) waiting.push_back(&thread);
    if (waiting.empty()) return false;
    if (pass_waits(waiting, spaces)) return true;
    for (Thread* thread : waiting) awaited_by(*thread, spaces).land_loads(spaces);
    if (pass_waits(waiting, spaces)) return true;
    if (++fruitless_waits_ > most_fruitless_waits) {
        // A wrong count of bytes is the likelier cause, and the other waits its effects.
        Thread& culprit = **std::ranges::min_element(
            waiting, {}, [&](Thread* thread) { return awaited_by(*thread, spaces).missing_arrivals; });
        fail_at(*culprit.waits_at,
                "a wait for an mbarrier can never end, as " + awaited_by(culprit, spaces).why_stuck());
    }
    for (Thread* thread : waiting) end_wait(*thread, false);
    return true;
}

void Mbarriers::require_no_loads() const {
    for (const auto& [place, mbarrier] : mbarriers_) {
        if (mbarrier.loads.empty()) continue;
        const bool is_expected = mbarrier.bytes_in_flight() <= mbarrier.missing_bytes;
        throw Fault(std::string("a block exited with a TMA load outstanding") +
                    (is_expected ? "" : ", whose mbarrier expects too few bytes"));
    }
}

} // namespace lathe::simulator
