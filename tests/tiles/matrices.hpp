// Batches of matrices in each way that memory may hold them.
#pragma once

#include "algorithms/data.hpp"

namespace lathe::test {

enum class Held : std::uint8_t {
    densely,
    turned,
    in_wider_rows, ///< Each row starts at a multiple of 16 bytes, wherever it ends.
    turned_in_wider_rows,
    off_alignment,
    with_gaps,
    upside_down,
};
inline constexpr int ways_to_hold = 7;

/// A view of small whole numbers, whose products and sums are exact, inside a buffer of larger ones.
template <ScalarElement T>
struct Matrices {
    static constexpr int surrounding = 101;

    Matrices(int batches, int rows, int columns, Held held)
        : values{random<T>(Index{batches} * rows * columns, -3, 3)}, height{rows}, width{columns},
          whole{room_for(batches, held)}, view{part_of_whole(held)} {
        fill(whole, static_cast<T>(surrounding));
        view.copy_from(values);
    }

    [[nodiscard]] double at(int batch, int row, int column) const {
        return static_cast<double>(values[(Index{batch} * height + row) * width + column]);
    }

    /// It overwrites the view.
    [[nodiscard]] bool has_its_surroundings() {
        fill(view, static_cast<T>(surrounding));
        return whole.to_vector() == std::vector(whole.size(), static_cast<T>(surrounding));
    }

    std::vector<T> values;
    int height;
    int width;
    Buffer<T, 3> whole;
    BufferView<T, 3> view;

private:
    static bool is_turned(Held held) { return held == Held::turned || held == Held::turned_in_wider_rows; }

    [[nodiscard]] Buffer<T, 3> room_for(int batches, Held held) const {
        const int length = is_turned(held) ? height : width;
        const bool is_dense = held == Held::densely || held == Held::turned;
        return {device(),
                {batches, is_turned(held) ? width : height, is_dense ? length : (length / 8 + 1) * 16}};
    }

    BufferView<T, 3> part_of_whole(Held held) {
        if (is_turned(held)) return whole.slice(2, 0, height).transposed();
        const int step = held == Held::with_gaps ? 2 : 1;
        const int first = held == Held::off_alignment ? 1 : 0;
        BufferView<T, 3> part = whole.slice(2, first, first + width * step, step);
        return held == Held::upside_down ? part.flipped(1) : part;
    }
};

} // namespace lathe::test
