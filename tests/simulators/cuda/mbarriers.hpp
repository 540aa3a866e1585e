// A block's mbarriers, and the TMA loads that report to them.
#pragma once

#include "simulators/cuda/tensor_copies.hpp"

namespace lathe::simulator {

/// Everything here happens as late as it can. A thread whose wait would fail is set aside until no other can
/// move, and only then do loads land. So all the loads of a phase are known before any of them is counted.
class Mbarriers {
public:
    /// Any mbarrier instruction but a wait.
    void update(Thread& thread, const Instruction& in, Spaces& spaces);

    void add_load(const Thread& thread, const Operand& barrier, Box box, Spaces& spaces);

    /// `test_wait` or `try_wait`.
    void wait(Thread& thread, const Instruction& in, Spaces& spaces);

    /// For when no thread can move. False if none waits for an mbarrier.
    bool end_waits(std::span<Thread> threads, Spaces& spaces);

    void require_no_loads() const;

private:
    struct Mbarrier {
        std::int64_t count = 0;
        std::int64_t missing_arrivals = 0;
        std::int64_t missing_bytes = 0;
        Word phase = 0;
        std::vector<Box> loads;

        [[nodiscard]] std::int64_t bytes_in_flight() const;
        [[nodiscard]] bool lets_pass(const Thread& thread, const Instruction& wait) const;
        [[nodiscard]] std::string why_stuck() const;
        void arrive(std::int64_t arrivals);
        void end_phase_if_complete();
        void land_loads(Spaces& spaces);
    };

    Mbarrier& find(const std::byte* place);
    Mbarrier& awaited_by(Thread& thread, Spaces& spaces);
    void initialise(std::byte* place, std::int64_t count);
    void forget(const std::byte* place);
    bool pass_waits(std::span<Thread* const> waiting, Spaces& spaces);

    std::map<const std::byte*, Mbarrier> mbarriers_;
    int fruitless_waits_ = 0; ///< Since an mbarrier last changed.
};

} // namespace lathe::simulator
