// Threads, their memory, calls, barriers and warp instructions.
#include "simulators/cuda/machine.hpp"

#include "simulators/cuda/matrix.hpp"
#include "simulators/settings.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <random>
#include <span>
#include <utility>

namespace lathe::simulator {
namespace {

using enum Modifier;
constexpr std::size_t warp_size = 32;
constexpr Word poisoned_word = 0xCDCDCDCDCDCDCDCD;

struct Frame {
    const Function* function;
    const Instruction* next;
    Word base;
    std::vector<Word> registers;
};

struct Thread {
    std::vector<Frame> frames; ///< Empty once it has exited.
    std::vector<std::byte> stack;
    const Instruction* waits_at = nullptr;
    bool carry = false;
    /// Batches of asynchronous copies, which land only when they are waited for. The last is still open.
    std::vector<std::vector<std::function<void()>>> copies{1};

    [[nodiscard]] Word read(const Operand& operand) const {
        const Frame& frame = frames.back();
        const Word value = operand.offset + (operand.reg < 0 ? 0 : frame.registers[operand.reg]) +
                           (operand.in_frame ? frame.base : 0);
        return operand.negated ? ~value : value;
    }

    void write(const Operand& operand, Word value) {
        if (operand.reg < 0) throw Fault("a result that is not one register");
        frames.back().registers[operand.reg] = value;
    }

    void enter(const Function& function) {
        const Word base = (stack.size() + 63) / 64 * 64;
        stack.resize(base + function.frame_bytes, poison);
        frames.push_back(
            {&function, function.code.data(), base, std::vector<Word>(function.registers, poisoned_word)});
        std::copy_n(frames.front().registers.begin(), special_registers.size(),
                    frames.back().registers.begin());
    }
};

std::span<const Operand> elements(const Operand& operand) {
    return operand.parts.empty() ? std::span(&operand, 1) : std::span(operand.parts);
}

Word window_of(const Instruction& in) {
    return in.has(shared) ? Memory::shared_window : in.has(local) || in.has(param) ? Memory::local_window : 0;
}

/// The operation that an atomic or a `redux` names.
Arithmetic combination_of(const Instruction& in) {
    for (const auto& [modifier, opcode] :
         {std::pair{add, "add"}, {min, "min"}, {max, "max"}, {and_, "and"}, {or_, "or"}})
        if (in.has(modifier)) return find_arithmetic(opcode);
    return find_arithmetic("xor");
}

class Block {
public:
    Block(const Launch& launch, Memory& memory, const std::array<unsigned, 3>& id)
        : launch_{launch}, memory_{memory}, static_shared_(launch.module->shared_bytes, poison),
          dynamic_shared_(launch.dynamic_shared_bytes, poison) {
        const auto [x, y, z] = launch.block;
        threads_.resize(std::size_t{x} * y * z);
        for (Word n = 0; Thread& thread : threads_) {
            thread.enter(*launch.kernel);
            std::ranges::copy(launch.parameters, thread.stack.begin());
            const Word specials[] = {
                n % x,          n / x % y,      n / x / y,    x, y, z, id[0], id[1], id[2], launch.grid[0],
                launch.grid[1], launch.grid[2], n % warp_size};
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
            moved |= meet(warp_at(first));
        return moved || release_barrier();
    }

private:
    std::span<Thread> warp_at(std::size_t first) {
        return std::span(threads_).subspan(first, std::min(warp_size, threads_.size() - first));
    }

    bool advance(Thread& thread, int time_slice) {
        int done = 0;
        for (; done < time_slice && !thread.frames.empty() && !thread.waits_at; ++done) {
            const Instruction& in = *thread.frames.back().next++;
            try {
                if (thread.read(in.guard) & 1) execute(thread, in);
            } catch (const Fault& fault) {
                throw Fault("PTX line " + std::to_string(in.line) + ": " + fault.what());
            }
        }
        return done > 0;
    }

    std::byte* in_global_memory(Word address, Word bytes) {
        memory_.bytes_moved += bytes;
        return memory_.at(address, bytes);
    }

    std::byte* locate(Thread& thread, const Instruction& in, const Operand& operand, Word bytes) {
        Word address = thread.read(operand);
        if (in.has(shared)) address = static_cast<std::uint32_t>(address);
        address += window_of(in);
        if (address % bytes != 0) throw Fault("a misaligned address");
        const Word offset = address % Memory::shared_window;
        if (in.has(global) || address - offset > Memory::local_window)
            return in_global_memory(address, bytes);
        if (address - offset == Memory::local_window) return within(thread.stack, offset, bytes);
        if (address - offset != Memory::shared_window) throw Fault("a null address");
        return offset < dynamic_shared_start ? within(static_shared_, offset, bytes)
                                             : within(dynamic_shared_, offset - dynamic_shared_start, bytes);
    }

    void transfer(Thread& thread, const Instruction& in) {
        const bool loads = in.action == Action::load;
        const std::span<const Operand> values = elements(in.operands[loads ? 0 : 1]);
        const Word size = in.type.bits / 8;
        std::byte* at = locate(thread, in, in.operands[loads ? 1 : 0], size * values.size());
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
        std::byte* at = locate(thread, in, operands[0], size * values.size());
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

    void copy_async(Thread& thread, const Instruction& in) {
        auto& batches = thread.copies;
        if (in.has(commit_group)) {
            batches.emplace_back();
        } else if (in.has(wait_group)) {
            for (; batches.size() - 1 > in.operands[0].offset; batches.erase(batches.begin()))
                for (const auto& copy : batches.front()) copy();
        } else {
            const Word bytes = in.operands[2].offset;
            const Word from = thread.read(in.operands[1]);
            if (from % bytes != 0) throw Fault("a misaligned address");
            std::byte* to =
                locate(thread, {.modifiers = Word{1} << static_cast<int>(shared)}, in.operands[0], bytes);
            std::fill_n(to, bytes, poison);
            batches.back().emplace_back([=, this] { std::memcpy(to, in_global_memory(from, bytes), bytes); });
        }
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
        case Action::copy_async: return copy_async(thread, in);
        case Action::round_to_tf32:
            return thread.write(in.operands[0], round_to_tf32(thread.read(in.operands[1])));
        case Action::fence: return;
        default: thread.waits_at = &in;
        }
    }

    static Word source_lane(const Instruction& in, const Thread& thread, int lane, bool& valid) {
        const int b = static_cast<int>(thread.read(in.operands[2]) & 31);
        const int c = static_cast<int>(thread.read(in.operands[3]));
        const int segment = c >> 8 & 31;
        const int limit = (lane & segment) | (c & 31 & ~segment);
        const int source = in.has(up)     ? lane - b
                           : in.has(down) ? lane + b
                           : in.has(bfly) ? lane ^ b
                                          : (lane & segment) | (b & ~segment);
        valid = in.has(up) ? source >= limit : source <= limit;
        return valid ? source : lane;
    }

    static Word combine(const Instruction& in, std::span<const Word> values, std::span<const int> lanes) {
        bool carry = false;
        Word total = values[lanes.front()];
        for (const int lane : lanes.subspan(1))
            total = compute(combination_of(in), in, {total, values[lane]}, carry);
        return total;
    }

    /// Completes an instruction on matrices, which needs every lane of the warp.
    bool meet_at_matrix(std::span<Thread> warp, const Instruction& in) {
        if (warp.size() != warp_size ||
            !std::ranges::all_of(warp, [&](const Thread& thread) { return thread.waits_at == &in; }))
            return false;
        const auto fragments = [&](int operand) {
            Fragments all;
            for (std::size_t lane = 0; lane < warp_size; ++lane)
                for (const Operand& part : in.operands[operand].parts)
                    all[lane].push_back(warp[lane].read(part));
            return all;
        };
        const Fragments results =
            in.action == Action::load_matrices
                ? load_fragments(in, [&](int lane) { return locate(warp[lane], in, in.operands[1], 16); })
                : multiply_fragments(in, fragments(1), fragments(2), fragments(3));
        for (std::size_t lane = 0; lane < warp_size; ++lane) {
            warp[lane].waits_at = nullptr;
            for (std::size_t n = 0; n < results[lane].size(); ++n)
                warp[lane].write(in.operands[0].parts[n], results[lane][n]);
        }
        return true;
    }

    /// Completes a warp instruction once all the lanes that it names, and that have not exited, wait at it.
    bool meet(std::span<Thread> warp) {
        for (const Thread& leader : warp) {
            const Instruction* in = leader.waits_at;
            if (!in || (in->action == Action::barrier && !in->has(Modifier::warp))) continue;
            if (in->action == Action::multiply_matrices || in->action == Action::load_matrices) {
                if (meet_at_matrix(warp, *in)) return true;
                continue;
            }
            const Word named = leader.read(in->operands.back());
            std::vector<int> lanes;
            for (int lane = 0; lane < std::ssize(warp); ++lane)
                if (named >> lane & 1 && !warp[lane].frames.empty()) lanes.push_back(lane);
            if (!std::ranges::all_of(lanes, [&](int lane) { return warp[lane].waits_at == in; })) continue;
            std::vector<Word> values(warp_size, poisoned_word);
            Word votes = 0;
            for (const int lane : lanes)
                if (in->action != Action::barrier)
                    votes |= ((values[lane] = warp[lane].read(in->operands[1])) & 1) << lane;
            const Word total = in->action == Action::reduce_warp ? combine(*in, values, lanes) : 0;
            for (const int lane : lanes) {
                Thread& thread = warp[lane];
                thread.waits_at = nullptr;
                if (in->action == Action::reduce_warp) thread.write(in->operands[0], total);
                if (in->action == Action::vote)
                    thread.write(in->operands[0], in->has(ballot) ? votes
                                                  : in->has(any) ? votes != 0
                                                                 : std::popcount(votes) == std::ssize(lanes));
                if (in->action != Action::shuffle) continue;
                bool valid = false;
                const std::span<const Operand> results = elements(in->operands[0]);
                thread.write(results[0], values[source_lane(*in, thread, lane, valid)]);
                if (results.size() > 1) thread.write(results[1], valid);
            }
            return true;
        }
        return false;
    }

    /// No thread can move. False if they have all exited.
    bool release_barrier() {
        const Instruction* barrier = nullptr;
        for (Thread& thread : threads_) {
            const Instruction* in = std::exchange(thread.waits_at, nullptr);
            if (!in) continue;
            if (in->action != Action::barrier || in->has(warp) || (barrier && in != barrier))
                throw Fault("PTX line " + std::to_string(in->line) +
                            ": the threads of a block wait at different instructions");
            barrier = in;
        }
        return barrier;
    }

    const Launch& launch_;
    Memory& memory_;
    std::vector<std::byte> static_shared_;
    std::vector<std::byte> dynamic_shared_;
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
