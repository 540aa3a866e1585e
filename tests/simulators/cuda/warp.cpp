// Shuffles, votes, reductions and matrix instructions among the lanes of a warp.
#include "simulators/cuda/warp.hpp"

#include "simulators/cuda/matrix.hpp"

#include <bit>
#include <cstring>

namespace lathe::simulator {
namespace {

using enum Modifier;

Word source_lane(const Instruction& in, const Thread& thread, int lane, bool& valid) {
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

Word combine(const Instruction& in, std::span<const Word> values, std::span<const int> lanes) {
    bool carry = false;
    Word total = values[lanes.front()];
    for (const int lane : lanes.subspan(1))
        total = compute(combination_of(in), in, {total, values[lane]}, carry);
    return total;
}

void store_matrices(std::span<Thread> warp, const Instruction& in, const Fragments& fragments,
                    Spaces& spaces) {
    const std::vector<MatrixRow> rows = rows_to_store(in, fragments);
    for (std::size_t lane = 0; lane < rows.size(); ++lane) {
        std::byte* to = spaces.locate(warp[lane], in, in.operands[0], sizeof(MatrixRow));
        std::memcpy(to, rows[lane].data(), sizeof(MatrixRow));
        // Each word of the row came from another lane, whose fence it needs.
        for (std::size_t column = 0; column < 8; ++column) {
            const std::size_t row = lane % 8;
            const std::size_t writer = in.has(trans) ? 4 * column + row / 2 : 4 * row + column / 2;
            spaces.shared.note_write(to + 2 * column, 2, warp[writer].index);
        }
    }
}

/// Completes an instruction on matrices, which needs every lane of the warp.
bool meet_at_matrix(std::span<Thread> warp, const Instruction& in, Spaces& spaces) {
    if (warp.size() != warp_size ||
        !std::ranges::all_of(warp, [&](const Thread& thread) { return thread.waits_at == &in; }))
        return false;
    const auto fragments = [&](int operand) {
        Fragments all;
        for (std::size_t lane = 0; lane < warp_size; ++lane)
            for (const Operand& part : elements(in.operands[operand]))
                all[lane].push_back(warp[lane].read(part));
        return all;
    };
    Fragments results;
    if (in.action == Action::store_matrices)
        store_matrices(warp, in, fragments(1), spaces);
    else if (in.action == Action::load_matrices)
        results =
            load_fragments(in, [&](int lane) { return spaces.locate(warp[lane], in, in.operands[1], 16); });
    else
        results = multiply_fragments(in, fragments(1), fragments(2), fragments(3));
    for (std::size_t lane = 0; lane < warp_size; ++lane) {
        warp[lane].waits_at = nullptr;
        for (std::size_t n = 0; n < results[lane].size(); ++n)
            warp[lane].write(elements(in.operands[0])[n], results[lane][n]);
    }
    return true;
}

void elect(Thread& thread, const Instruction& in, int lane, int leader) {
    thread.write(in.operands[0].parts[0], leader);
    thread.write(in.operands[0].parts[1], lane == leader);
}

bool is_for_one_warp(const Instruction& in) {
    if (in.action == Action::barrier) return in.has(warp);
    return in.action != Action::mbarrier_wait && in.action != Action::wgmma;
}

} // namespace

Arithmetic combination_of(const Instruction& in) {
    for (const auto& [modifier, opcode] :
         {std::pair{add, "add"}, {min, "min"}, {max, "max"}, {and_, "and"}, {or_, "or"}})
        if (in.has(modifier)) return find_arithmetic(opcode);
    return find_arithmetic("xor");
}

bool meet_in_warp(std::span<Thread> warp, Spaces& spaces) {
    for (const Thread& leader : warp) {
        const Instruction* in = leader.waits_at;
        if (!in || !is_for_one_warp(*in)) continue;
        if (in->action == Action::multiply_matrices || in->action == Action::load_matrices ||
            in->action == Action::store_matrices) {
            if (meet_at_matrix(warp, *in, spaces)) return true;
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
            if (in->action == Action::elect) elect(thread, *in, lane, lanes.front());
            if (in->action == Action::vote)
                thread.write(in->operands[0], in->has(ballot) ? votes
                                              : in->has(any)  ? votes != 0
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

} // namespace lathe::simulator
