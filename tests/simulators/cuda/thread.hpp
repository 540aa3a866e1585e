// One PTX thread: its registers, its stack, and the asynchronous work that it has started.
#pragma once

#include "simulators/cuda/memory.hpp"
#include "simulators/cuda/ptx.hpp"

#include <algorithm>
#include <concepts>
#include <memory>
#include <span>

namespace lathe::simulator {

inline constexpr std::size_t warp_size = 32;
inline constexpr Word poisoned_word = 0xCDCDCDCDCDCDCDCD;

/// Asynchronous work in the groups that `commit_group` closes and `wait_group` counts.
template <std::movable Work>
class Groups {
public:
    void add(Work work) { entries_.push_back({committed_, std::move(work)}); }
    void commit() { ++committed_; }
    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] std::size_t size() const { return entries_.size(); }

    /// Finishes and forgets, oldest first, the work of every closed group but the latest `spared`.
    template <std::invocable<Work&> Finish>
    void wait(Word spared, Finish finish) {
        auto entry = entries_.begin();
        for (; entry != entries_.end() && entry->group + spared < committed_; ++entry) finish(entry->work);
        entries_.erase(entries_.begin(), entry);
    }

private:
    struct Entry {
        Word group;
        Work work;
    };
    std::vector<Entry> entries_;
    Word committed_ = 0;
};

/// A `cp.async`. It reads `source_bytes`, and fills the rest with zeros.
struct Copy {
    std::byte* to;
    Word from;
    Word bytes;
    Word source_bytes;
};

class AsyncRead;
struct TensorStore;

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
    std::uint32_t index = 0; ///< In its block.

    Groups<Copy> copies;
    Groups<std::shared_ptr<TensorStore>> unread_stores;
    Groups<std::shared_ptr<TensorStore>> unwritten_stores;
    Groups<std::shared_ptr<AsyncRead>> wgmmas;
    std::uint32_t wgmmas_started = 0;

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
        const Word base = round_up(stack.size(), 64);
        stack.resize(base + function.frame_bytes, poison);
        frames.push_back(
            {&function, function.code.data(), base, std::vector<Word>(function.registers, poisoned_word)});
        std::copy_n(frames.front().registers.begin(), special_registers.size(),
                    frames.back().registers.begin());
    }
};

inline std::span<const Operand> elements(const Operand& operand) {
    return operand.parts.empty() ? std::span(&operand, 1) : std::span(operand.parts);
}

/// Says where a fault arose.
[[noreturn]] inline void fail_at(const Instruction& in, const std::string& problem) {
    throw Fault("PTX line " + std::to_string(in.line) + ": " + problem);
}

} // namespace lathe::simulator
