// Gathers a wgmma's operands, and keeps its results from the thread until the wait.
#include "simulators/cuda/wgmma.hpp"

#include "simulators/cuda/matrix.hpp"

#include <bit>
#include <cstring>

namespace lathe::simulator {
namespace {

constexpr int rows = 64;

// The product is computed at once, and each sum goes in the low half of its register. The high half gets a
// mark with the wgmma's number, which forbids its use until that wgmma's wait. The mark travels with the
// value, since compilers copy accumulators from one PTX register to another, and count on ptxas to merge the
// two. As the top of a double the mark is a NaN, and as that of an integer it is no likely value.
constexpr Word mark = 0x7FF5;
constexpr int number_bits = 16;
constexpr Word numbers = Word{1} << number_bits;

Word marked(std::uint32_t sum, Word number) { return (mark << number_bits | number % numbers) << 32 | sum; }

bool is_in_flight(const Thread& thread, const Operand& operand) {
    if (operand.reg < 0) return false;
    const Word top = thread.frames.back().registers[operand.reg] >> 32;
    const Word age = (thread.wgmmas_started - top) % numbers;
    return top >> number_bits == mark && age < thread.wgmmas.size();
}

void require_settled(const Thread& thread, const Operand& operand) {
    if (is_in_flight(thread, operand)) throw Fault("an accumulator is used before the wait for its wgmma");
    for (const Operand& part : operand.parts) require_settled(thread, part);
}

/// Where an operand lies in shared memory. Its lines are the rows of A or the columns of B.
class Descriptor {
public:
    explicit Descriptor(Word bits)
        : start_{field(bits, 0)}, leading_{field(bits, 16)}, stride_{field(bits, 32)},
          swizzle_{bits >> 62 == 0 ? 0 : Word{256} >> (bits >> 62)} {
        if (bits >> 49 & 7) throw Fault("a descriptor with a base offset, which is not modelled");
    }

    /// Of the first or the second 16 bytes of a line.
    [[nodiscard]] Word k_major(Word line, Word half) const {
        const Word group = start_ + line / 8 * stride_;
        if (swizzle_ == 0) return group + line % 8 * 16 + half * leading_;
        return swizzled(group + line % 8 * swizzle_ + half * 16, swizzle_);
    }

    /// Of term k of the eight lines from `line` on.
    [[nodiscard]] Word mn_major(Word line, Word k) const {
        if (swizzle_ == 0) return start_ + line / 8 * stride_ + k / 8 * leading_ + k % 8 * 16;
        const Word across = 2 * line / swizzle_ * leading_ + 2 * line % swizzle_;
        return swizzled(start_ + across + k / 8 * stride_ + k % 8 * swizzle_, swizzle_);
    }

private:
    static Word field(Word bits, int first) { return (bits >> first & 0x3FFF) * 16; }

    Word start_;
    Word leading_;
    Word stride_;
    Word swizzle_;
};

/// One wgmma. Its operands are d, a, b and whether to add to d. For 16-bit types there follow the signs of A
/// and B, and whether A, unless it is in registers, and B are MN-major.
class Product {
public:
    Product(std::span<Thread> warpgroup, const Instruction& in, SharedMemory& shared)
        : threads_{warpgroup}, in_{in}, shared_{shared},
          columns_{2 * static_cast<int>(in.operands[0].parts.size())} {}

    void start() {
        if (in_.has(Modifier::tf32) || in_.type.bits != 32)
            throw Fault("a wgmma of tf32, or with 16-bit sums, which is not modelled");
        const bool is_real = in_.type.kind == 'f';
        std::vector<Terms> a =
            in_.operands[1].parts.empty()
                ? from_shared(in_.operands[1], rows, is_real && in_.operands[6].offset != 0)
                : from_registers();
        const std::vector<Terms> b =
            from_shared(in_.operands[2], columns_, is_real && in_.operands.back().offset != 0);
        if (is_real && in_.operands[4].offset != in_.operands[5].offset)
            for (Terms& row : a)
                for (std::uint32_t& pair : row) pair ^= 0x80008000;
        std::vector<std::uint32_t> sums(a.size() * b.size());
        if (uniform(in_.operands[3], 1) != 0) gather(sums);
        add_products(in_, a, b, sums);
        deal(sums);
    }

private:
    [[nodiscard]] Word uniform(const Operand& operand, Word mask) const {
        const Word value = threads_[0].read(operand) & mask;
        for (const Thread& thread : threads_)
            if ((thread.read(operand) & mask) != value)
                throw Fault("the threads of a warpgroup give a wgmma different operands");
        return value;
    }

    std::vector<Terms> from_shared(const Operand& operand, Word count, bool is_mn_major) {
        const Descriptor descriptor(uniform(operand, ~Word{0}));
        std::vector<Terms> lines(count);
        if (is_mn_major) {
            for (Word first = 0; first < count; first += 8)
                for (Word k = 0; k < 16; ++k) {
                    const auto terms =
                        std::bit_cast<MatrixRow>(reads_->read(shared_, descriptor.mn_major(first, k)));
                    for (Word i = 0; i < 8; ++i)
                        lines[first + i][k / 2] |= std::uint32_t{terms[i]} << k % 2 * 16;
                }
        } else {
            for (Word line = 0; line < count; ++line)
                for (Word half = 0; half < 2; ++half) {
                    const Chunk chunk = reads_->read(shared_, descriptor.k_major(line, half));
                    std::memcpy(&lines[line][4 * half], chunk.data(), chunk.size());
                }
        }
        return lines;
    }

    [[nodiscard]] std::vector<Terms> from_registers() const {
        std::vector<Terms> lines(rows);
        for (int t = 0; t < std::ssize(threads_); ++t)
            for (int i = 0; i < 4; ++i) {
                const auto [row, word] = place_of_a(t, i);
                lines[row][word] = static_cast<std::uint32_t>(threads_[t].read(in_.operands[1].parts[i]));
            }
        return lines;
    }

    [[nodiscard]] int index_of_sum(int thread, int i) const {
        const auto [row, column] = place_of_sum(thread, i);
        return row * columns_ + column;
    }

    void gather(std::span<std::uint32_t> sums) const {
        for (int t = 0; t < std::ssize(threads_); ++t)
            for (int i = 0; i < columns_ / 2; ++i)
                sums[index_of_sum(t, i)] =
                    static_cast<std::uint32_t>(threads_[t].read(in_.operands[0].parts[i]));
    }

    void deal(std::span<const std::uint32_t> sums) {
        for (int t = 0; t < std::ssize(threads_); ++t) {
            Thread& thread = threads_[t];
            thread.waits_at = nullptr;
            thread.wgmmas.add(reads_);
            ++thread.wgmmas_started;
            for (int i = 0; i < columns_ / 2; ++i)
                thread.write(in_.operands[0].parts[i],
                             marked(sums[index_of_sum(t, i)], thread.wgmmas_started));
        }
    }

    std::span<Thread> threads_;
    const Instruction& in_;
    SharedMemory& shared_;
    int columns_;
    std::shared_ptr<AsyncRead> reads_ = std::make_shared<AsyncRead>("a wgmma");
};

} // namespace

bool meet_at_wgmma(std::span<Thread> warpgroup, SharedMemory& shared) {
    const Instruction* in = warpgroup[0].waits_at;
    if (!in || in->action != Action::wgmma) return false;
    if (warpgroup.size() != warpgroup_size) fail_at(*in, "a wgmma in a warpgroup of fewer than 128 threads");
    if (!std::ranges::all_of(warpgroup, [&](const Thread& thread) { return thread.waits_at == in; }))
        return false;
    try {
        Product(warpgroup, *in, shared).start();
    } catch (const Fault& fault) {
        fail_at(*in, fault.what());
    }
    return true;
}

void wait_for_wgmmas(Thread& thread, Word spared, SharedMemory& shared) {
    thread.wgmmas.wait(spared, [&](const std::shared_ptr<AsyncRead>& reads) { reads->finish(shared); });
}

bool intercept_accumulators(Thread& thread, const Instruction& in) {
    if (in.action == Action::move && is_in_flight(thread, in.operands[1]) && in.operands[0].parts.empty()) {
        thread.write(in.operands[0], thread.read(in.operands[1]));
        return true;
    }
    // A later wgmma may add to the same accumulators, and a move may give the register another value.
    const bool spares_first = in.action == Action::wgmma || in.action == Action::move;
    for (const Operand& operand : std::span(in.operands).subspan(spares_first ? 1 : 0))
        require_settled(thread, operand);
    return false;
}

} // namespace lathe::simulator
