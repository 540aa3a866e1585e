// Counts the threads at each barrier.
#include "simulators/cuda/barriers.hpp"

namespace lathe::simulator {
namespace {

Word barrier_named(const Thread& thread, const Instruction& in) {
    return static_cast<std::uint32_t>(thread.read(in.operands[0]));
}

bool waits_at_barrier(const Thread& thread, Word name) {
    const Instruction* in = thread.waits_at;
    return in && in->action == Action::barrier && !in->has(Modifier::warp) &&
           barrier_named(thread, *in) == name;
}

} // namespace

void Barriers::arrive(Thread& thread, const Instruction& in) {
    if (!in.has(Modifier::arrive)) thread.waits_at = &in;
    if (in.has(Modifier::warp)) return;
    const Word name = barrier_named(thread, in);
    if (name >= barriers_.size()) throw Fault("a block has no barrier " + std::to_string(name));
    const Word expected =
        in.operands.size() > 1 ? static_cast<std::uint32_t>(thread.read(in.operands[1])) : 0;
    Barrier& barrier = barriers_[name];
    if (barrier.arrived == 0) barrier = {&in, 0, expected};
    if (expected != barrier.expected) throw Fault("the threads at a barrier disagree about their number");
    if (expected == 0 && &in != barrier.first)
        throw Fault("the threads of a block wait at different instructions");
    if (expected != 0 && barrier.arrived == expected)
        throw Fault("more threads came to a barrier than it counts");
    ++barrier.arrived;
}

bool Barriers::release(std::span<Thread> threads) {
    const Word running =
        std::ranges::count_if(threads, [](const Thread& thread) { return !thread.frames.empty(); });
    bool released = false;
    for (Word name = 0; name < barriers_.size(); ++name) {
        Barrier& barrier = barriers_[name];
        if (barrier.arrived == 0 || barrier.arrived != (barrier.expected != 0 ? barrier.expected : running))
            continue;
        for (Thread& thread : threads)
            if (waits_at_barrier(thread, name)) thread.waits_at = nullptr;
        barrier = {};
        released = true;
    }
    return released;
}

} // namespace lathe::simulator
