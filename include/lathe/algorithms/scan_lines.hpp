// Running totals along an axis, where a work-item goes along a line or a piece of one.
#pragma once

#include <lathe/algorithms/scan_passes.hpp>

namespace lathe::detail {

/// Whether a work-item for each line keeps the device busy, with neighbouring lines side by side or short.
inline bool suits_whole_lines(const Device& device, Folding shape) {
    const Index busy = Index{device.info().is_gpu ? 128 : 16} * device.info().units;
    constexpr Index short_line = 16;
    return shape.length <= short_line || (shape.inner >= short_line && shape.outer * shape.inner >= busy);
}

/// The length of the pieces that each line is cut into, or 0 if the lines stay whole.
inline Index piece_of_lines(const Device& device, Folding shape) {
    const bool on_gpu = device.info().is_gpu;
    const Index piece = on_gpu ? 64 : 256;
    const bool is_small = shape.length <= 4 * piece || (!on_gpu && shape.outer * shape.length < 1 << 14);
    return is_small || suits_whole_lines(device, shape) ? 0 : piece;
}

/// A work-item's part of a line.
struct LinePiece {
    Value<Index> inner, outer, begin, end;
    Value<Index> inners; ///< How many lines lie side by side.
    Value<Index> number; ///< Among the totals of all the pieces.
};

/// A work-item for each piece of each line.
struct LinePieces {
    Folding shape;
    Index piece; ///< 0 for a whole line.

    [[nodiscard]] Index in_line() const { return piece == 0 ? 1 : divide_up(shape.length, piece); }

    /// On the CPU, a vector that is partly idle is faster than one whose lanes are in several pieces.
    [[nodiscard]] Range launch_on(const Device& device) const {
        const Index least = piece > 0 && is_cpu(device) ? 16 : 1;
        return Range{divide_up(shape.inner, least) * least, shape.outer * in_line()};
    }

    void on_own(const Value<Index>& length, const Value<Index>& inners,
                const std::invocable<LinePiece> auto& work) const {
        if (piece == 0)
            return work(LinePiece{global_id(0), global_id(1), Index{0}, length, global_size(0), Index{0}});
        const Value<Index> pieces = (length + (piece - 1)) / piece;
        const Value<Index> begin = global_id(1) % pieces * piece;
        if_(global_id(0) < inners, [&] {
            work(LinePiece{global_id(0), global_id(1) / pieces, begin, min(begin + piece, length), inners,
                           global_id(1) * inners + global_id(0)});
        });
    }
};

/// Stores the total of each piece, with the pieces in the place of the axis.
template <Element T>
void total_each_piece(const Source& source, const LinePieces& cut, const Combiner<T>& combine,
                      BufferView<T> totals) {
    const auto body = [&](Reader<T> read, Span<T> results, Var<Index>& length, Var<Index>& inners) {
        const InOrder<T> join{combine};
        cut.on_own(length, inners, [&](const LinePiece& own) {
            Var<T> total = read(own.outer, own.begin, own.inner, length, own.inners);
            for (auto i : range(own.begin + 1, own.end))
                total = join(total, read(own.outer, i, own.inner, length, own.inners));
            results.unchecked()[own.number] = total;
        });
    };
    run_over<T>({source, cut.shape.axis}, {"total_pieces", &combine.formula()},
                cut.launch_on(totals.device()), body, totals, cut.shape.length, cut.shape.inner);
}

/// Gives `store` the running totals of the piece, which follows `earlier`.
template <bool Inclusive, Element T>
void scan_piece(const LinePiece& own, Total<T> earlier, const InOrder<T>& join, const auto& element,
                const auto& store) {
    // Terms meet each other in stretches before they meet a large total, which would round them away.
    constexpr Index stretch = 256;
    for (auto begin : range(own.begin, own.end, stretch)) {
        Total<T> so_far;
        for (auto i : range(begin, min(begin + stretch, own.end))) {
            const Total<T> through{true, so_far.then(element(i), join)};
            store(i, earlier.then(Inclusive ? through : so_far, join).value);
            so_far = through;
        }
        earlier = earlier.then(so_far, join);
    }
}

/// `out` is in the order of the folding. Lines that are too few to fill the device are cut into pieces: the
/// pieces' totals are scanned first, in the same way, and each piece then starts from the one before it.
template <bool Inclusive, Element T, Element Out>
void scan_lines(const Source& source, Folding shape, const T& start, const Combiner<T>& combine,
                BufferView<Out> out) {
    const LinePieces cut{shape, piece_of_lines(out.device(), shape)};
    const bool is_cut = cut.piece > 0;
    const Folding of_pieces{shape.outer, cut.in_line(), shape.inner};
    const BufferView<T> totals =
        uninitialised<T>(out.device(), is_cut ? shape.outer * cut.in_line() * shape.inner : 0);
    if (is_cut) {
        total_each_piece(source, cut, combine, totals);
        scan_lines<true>(Source{leaf_of_elements(totals)}, of_pieces, start, combine, totals);
    }
    const auto body = [&](Reader<T> read, Span<Out> results, Span<const T> through_piece, Var<Index>& length,
                          Var<Index>& inners, Var<T>& first) {
        const InOrder<T> join{combine};
        cut.on_own(length, inners, [&](const LinePiece& own) {
            Total<T> earlier{!Inclusive, first};
            if (is_cut)
                if_(own.begin > 0, [&] {
                    earlier = {true,
                               earlier.then(Var<T>(through_piece.unchecked()[own.number - inners]), join)};
                });
            const auto element = [&](const Value<Index>& i) {
                return read(own.outer, i, own.inner, length, own.inners);
            };
            scan_piece<Inclusive>(own, earlier, join, element,
                                  [&](const Value<Index>& i, const Var<T>& total) {
                results.unchecked()[(own.outer * length + i) * own.inners + own.inner] =
                    stored_as<Out>(total);
            });
        });
    };
    run_over<T>({source, shape.axis}, {"scan_lines", &combine.formula(), {is_cut}},
                cut.launch_on(out.device()), body, out, read_only(totals), shape.length, shape.inner, start);
}

} // namespace lathe::detail
