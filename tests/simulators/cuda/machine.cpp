// Gives the threads of each block their turns, and runs the instructions that need only one thread.
#include "simulators/cuda/machine.hpp"

#include "simulators/cuda/barriers.hpp"
#include "simulators/cuda/copies.hpp"
#include "simulators/cuda/matrix.hpp"
#include "simulators/cuda/mbarriers.hpp"
#include "simulators/cuda/tensor_copies.hpp"
#include "simulators/cuda/warp.hpp"
#include "simulators/cuda/wgmma.hpp"
#include "simulators/settings.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <span>
#include <utility>

namespace lathe::simulator {
namespace {

using enum Modifier;

class Block {
public:
    Block(const Launch& launch, Memory& memory, const std::array<unsigned, 3>& id)
        : launch_{launch}, spaces_{launch, memory} {
        const auto [x, y, z] = launch.block;
        threads_.resize(std::size_t{x} * y * z);
        for (Word n = 0; Thread& thread : threads_) {
            thread.index = static_cast<std::uint32_t>(n);
            thread.enter(*launch.kernel);
            std::ranges::copy(launch.parameters, thread.stack.data() + launch.module->parameter_start);
            const Word specials[] = {n % x,
                                     n / x % y,
                                     n / x / y,
                                     x,
                                     y,
                                     z,
                                     id[0],
                                     id[1],
                                     id[2],
                                     launch.grid[0],
                                     launch.grid[1],
                                     launch.grid[2],
                                     n % warp_size,
                                     0,
                                     spaces_.shared.dynamic_start()};
            std::ranges::copy(specials, thread.frames.back().registers.begin());
            ++n;
        }
    }

    /// Runs each thread up to its next meeting with others, or for `time_slice` instructions. False once they
    /// have all exited.
    bool step(int time_slice) {
        bool moved = false;
        for (Thread& thread : threads_) moved |= advance(thread, time_slice);
        for (std::size_t first = 0; first < threads_.size(); first += warp_size)
            moved |= meet_in_warp(threads_at(first, warp_size), spaces_);
        for (std::size_t first = 0; first < threads_.size(); first += warpgroup_size)
            moved |= meet_at_wgmma(threads_at(first, warpgroup_size), spaces_.shared);
        if (moved || barriers_.release(threads_) || mbarriers_.end_waits(threads_, spaces_)) return true;
        finish();
        return false;
    }

private:
    std::span<Thread> threads_at(std::size_t first, std::size_t count) {
        return std::span(threads_).subspan(first, std::min(count, threads_.size() - first));
    }

    /// No thread can move, so all must have exited, with nothing in flight that still needs the block.
    void finish() {
        for (const Thread& thread : threads_)
            if (thread.waits_at)
                fail_at(*thread.waits_at, "the threads of a block wait at different instructions");
        mbarriers_.require_no_loads();
        for (Thread& thread : threads_) {
            if (!thread.wgmmas.empty()) throw Fault("a block exited with a wgmma outstanding");
            finish_tensor_stores(thread, spaces_);
        }
    }

    bool advance(Thread& thread, int time_slice) {
        int done = 0;
        for (; done < time_slice && !thread.frames.empty() && !thread.waits_at; ++done) {
            const Instruction& in = *thread.frames.back().next++;
            try {
                if (!(thread.read(in.guard) & 1)) continue;
                if (!thread.wgmmas.empty() && intercept_accumulators(thread, in)) continue;
                execute(thread, in);
            } catch (const Fault& fault) {
                fail_at(in, fault.what());
            }
        }
        return done > 0;
    }

    void transfer(Thread& thread, const Instruction& in) {
        const bool loads = in.action == Action::load;
        const std::span<const Operand> values = elements(in.operands[loads ? 0 : 1]);
        const Word size = in.type.bits / 8;
        std::byte* at = spaces_.locate(thread, in, in.operands[loads ? 1 : 0], size * values.size());
        if (!loads) spaces_.shared.note_write(at, size * values.size(), thread.index);
        for (const Operand& operand : values) {
            Word value = thread.read(operand);
            if (loads)
                std::memcpy(&value, at, size), thread.write(operand, in.type.extend(value));
            else
                std::memcpy(at, &value, size);
            at += size;
        }
    }

    void update(Thread& thread, const Instruction& in) {
        const Operand* operands = in.operands.data() + (in.action == Action::atomic);
        const std::span<const Operand> values = elements(operands[1]);
        const Word size = in.type.packed ? 4 : in.type.bits / 8;
        std::byte* at = spaces_.locate(thread, in, operands[0], size * values.size());
        spaces_.shared.note_write(at, size * values.size(), thread.index);
        std::vector<Word> old(values.size());
        for (std::size_t i = 0; i < values.size(); ++i) {
            std::memcpy(&old[i], at + i * size, size);
            Word result = thread.read(values[i]);
            if (in.has(cas))
                result = old[i] == in.type.extend(result) ? thread.read(operands[2]) : old[i];
            else if (!in.has(exch))
                result = compute(combination_of(in), in, {old[i], result}, thread.carry);
            std::memcpy(at + i * size, &result, size);
        }
        if (in.action == Action::atomic)
            for (std::size_t i = 0; i < old.size(); ++i) thread.write(elements(in.operands[0])[i], old[i]);
    }

    static void move(Thread& thread, const Instruction& in) {
        const std::span<const Operand> to = elements(in.operands[0]);
        const std::span<const Operand> from = elements(in.operands[1]);
        const Type piece{'b', in.type.bits / static_cast<int>(from.size())};
        Word value = 0;
        for (std::size_t i = 0; i < from.size(); ++i)
            value |= piece.extend(thread.read(from[i])) << i * piece.bits;
        for (std::size_t i = 0; i < to.size(); ++i)
            thread.write(to[i], value >> i * in.type.bits / to.size());
    }

    static void copy_parameters(Thread& thread, std::span<const Operand> to, Word to_base,
                                std::span<const Operand> from, Word from_base) {
        for (std::size_t i = 0; i < to.size(); ++i)
            std::memcpy(within(thread.stack, to_base + to[i].offset, to[i].bytes),
                        within(thread.stack, from_base + from[i].offset, to[i].bytes), to[i].bytes);
    }

    void call(Thread& thread, const Instruction& in) const {
        const Function& callee = launch_.module->functions.at(in.target);
        const Word base = thread.frames.back().base;
        thread.enter(callee);
        copy_parameters(thread, callee.parameters, thread.frames.back().base, in.operands.back().parts, base);
    }

    static void leave(Thread& thread) {
        const Frame done = std::move(thread.frames.back());
        thread.frames.pop_back();
        if (thread.frames.empty()) return;
        const Frame& caller = thread.frames.back();
        copy_parameters(thread, caller.next[-1].operands.front().parts, caller.base, done.function->results,
                        done.base);
        thread.stack.resize(done.base);
    }

    void execute(Thread& thread, const Instruction& in) {
        switch (in.action) {
        case Action::compute: {
            std::array<Word, 4> x = {};
            for (std::size_t i = 1; i < in.operands.size(); ++i) x[i - 1] = thread.read(in.operands[i]);
            return thread.write(in.operands[0], compute(in.arithmetic, in, x, thread.carry));
        }
        case Action::move: return move(thread, in);
        case Action::convert_address:
            return thread.write(in.operands[0],
                                thread.read(in.operands[1]) + (in.has(to) ? -window_of(in) : window_of(in)));
        case Action::load:
        case Action::store: return transfer(thread, in);
        case Action::atomic:
        case Action::reduce: return update(thread, in);
        case Action::branch:
            thread.frames.back().next = &thread.frames.back().function->code[in.destination];
            return;
        case Action::call: return call(thread, in);
        case Action::leave: return leave(thread);
        case Action::exit: return thread.frames.clear();
        case Action::trap: throw Fault("a trap");
        case Action::round_to_tf32:
            return thread.write(in.operands[0], round_to_tf32(thread.read(in.operands[1])));
        case Action::fence: return;
        case Action::fence_async_proxy:
            if (!in.has(global)) spaces_.shared.fence(thread.index);
            return;
        case Action::barrier: return barriers_.arrive(thread, in);
        case Action::copy_async: return start_copy(thread, in, spaces_);
        case Action::commit_copies: return thread.copies.commit();
        case Action::wait_for_copies: return wait_for_copies(thread, in.operands[0].offset, spaces_);
        case Action::wait_for_all_copies: thread.copies.commit(); return wait_for_copies(thread, 0, spaces_);
        case Action::copy_tensor:
            if (in.has(bulk_group)) return start_tensor_store(thread, in, spaces_);
            return mbarriers_.add_load(thread, in.operands[2], start_tensor_load(thread, in, spaces_),
                                       spaces_);
        case Action::commit_tensor_stores: return commit_tensor_stores(thread);
        case Action::wait_for_tensor_stores: return wait_for_tensor_stores(thread, in, spaces_);
        case Action::mbarrier_init:
        case Action::mbarrier_invalidate:
        case Action::mbarrier_arrive:
        case Action::mbarrier_expect:
        case Action::mbarrier_complete: return mbarriers_.update(thread, in, spaces_);
        case Action::mbarrier_wait: return mbarriers_.wait(thread, in, spaces_);
        case Action::commit_wgmmas: return thread.wgmmas.commit();
        case Action::wait_for_wgmmas: return wait_for_wgmmas(thread, in.operands[0].offset, spaces_.shared);
        default: thread.waits_at = &in;
        }
    }

    const Launch& launch_;
    Spaces spaces_;
    Barriers barriers_;
    Mbarriers mbarriers_;
    std::vector<Thread> threads_;
};

/// All blocks are resident, and take turns at random. The turns' lengths vary so widely that one block often
/// goes from start to end while another stands still.
void run_interleaved(std::vector<std::unique_ptr<Block>> blocks, unsigned seed) {
    constexpr int short_slice = 50;
    std::mt19937 random(seed);
    while (!blocks.empty()) {
        const auto chosen = blocks.begin() + static_cast<std::ptrdiff_t>(random() % blocks.size());
        bool goes_on = true;
        for (int steps = 1 << random() % 9; steps > 0 && goes_on; --steps)
            goes_on = (*chosen)->step(short_slice);
        if (!goes_on) blocks.erase(chosen);
    }
}

} // namespace

void run(const Launch& launch, Memory& memory) {
    constexpr int long_slice = 100'000;
    const int seed = setting("LATHE_SIM_INTERLEAVE", 0);
    memory.bytes_moved = 0;
    std::vector<std::unique_ptr<Block>> waiting;
    for (unsigned z = 0; z < launch.grid[2]; ++z)
        for (unsigned y = 0; y < launch.grid[1]; ++y)
            for (unsigned x = 0; x < launch.grid[0]; ++x) {
                auto block = std::make_unique<Block>(launch, memory, std::array{x, y, z});
                if (seed != 0)
                    waiting.push_back(std::move(block));
                else
                    while (block->step(long_slice)) continue;
            }
    run_interleaved(std::move(waiting), static_cast<unsigned>(seed));
    if (const char* earlier = std::getenv("LATHE_SIM_BYTES"))
        setenv("LATHE_SIM_BYTES", std::to_string(std::stoull(earlier) + memory.bytes_moved).c_str(), 1);
}

} // namespace lathe::simulator
