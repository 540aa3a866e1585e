// A block's sixteen barriers: bar.sync and bar.arrive.
#pragma once

#include "simulators/cuda/thread.hpp"

namespace lathe::simulator {

class Barriers {
public:
    /// The thread waits there, unless the instruction is `bar.arrive`.
    void arrive(Thread& thread, const Instruction& in);

    /// Opens each barrier that has all its threads. False if none has.
    bool release(std::span<Thread> threads);

private:
    struct Barrier {
        const Instruction* first = nullptr;
        Word arrived = 0;
        Word expected = 0; ///< 0 stands for every thread that has not exited.
    };

    std::array<Barrier, 16> barriers_;
};

} // namespace lathe::simulator
