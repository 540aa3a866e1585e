// Tiles of 16 by 16 that a subgroup holds together, and multiplies on the device's matrix units.
#pragma once

#include <lathe/dsl/collectives.hpp>
#include <lathe/dsl/debug.hpp>
#include <lathe/dsl/tile.hpp>

namespace lathe {

enum class MatrixUse : std::uint8_t { left, right, accumulator };

inline constexpr int matrix_side = 16;

namespace detail {

/// Where each lane's elements lie. On every device that is where the matrix instruction for subgroups of this
/// size wants them: NVIDIA's mma.m16n8k16, or Intel's DPAS.
struct MatrixLayout {
    explicit MatrixLayout(int subgroup_size)
        : lanes{subgroup_size},
          instruction{matrix_instruction_for(lanes).value_or(Capability::tensor_cores)} {}

    int lanes;
    Capability instruction;

    [[nodiscard]] bool is_mma() const { return instruction == Capability::tensor_cores; }
    [[nodiscard]] int slots() const { return matrix_side * matrix_side / lanes; }

    /// The row and the column.
    [[nodiscard]] std::pair<Value<int>, Value<int>> place(MatrixUse use, Value<int> lane, int slot) const {
        if (is_mma()) {
            const int second = slot / 2 % 2 * 8;
            const int part = slot / 4 * 8;
            const Value<int> paired = (lane & 3) * 2 + slot % 2;
            if (use == MatrixUse::right) return {paired + second, (lane >> 2) + part};
            return {(lane >> 2) + second, paired + part};
        }
        const int run = matrix_side / lanes;
        if (use == MatrixUse::left) return {slot / run, lane * run + slot % run};
        return {slot % matrix_side, lane + slot / matrix_side * lanes};
    }
};

} // namespace detail

/// It starts as zeros. The whole subgroup, which must be full, does each operation together, with the same
/// arguments. `Options::subgroup_size` must be 8, 16 or 32.
template <FloatingElement T, MatrixUse Use>
class SubgroupMatrix {
    static_assert(Use != MatrixUse::accumulator || sizeof(T) >= 4,
                  "lathe: an accumulator holds float or double");
    /// Two 16-bit elements share a register.
    static constexpr bool packed = sizeof(T) == 2;
    using Word = std::conditional_t<packed, std::uint32_t, T>;
    template <FloatingElement U, MatrixUse Side>
    using Operands = std::span<const SubgroupMatrix<U, Side>>;

public:
    explicit SubgroupMatrix(detail::Where where = detail::Where::current())
        : layout_{detail::trace::matrix_subgroup_size(where)},
          words_(static_cast<std::size_t>(layout_.slots() / (packed ? 2 : 1))) {
        assert_(local_size(0) * local_size(1) * local_size(2) % layout_.lanes == 0,
                "a subgroup's matrix needs groups of whole subgroups", where);
    }

    /// Takes the tile whose first element is `from(row, column)`.
    template <MaybeConstElement U>
        requires std::same_as<std::remove_const_t<U>, T>
    void load(const Span<U, 2>& from, detail::IndexAt row, detail::IndexAt column) {
        load(from, row, column, false);
    }

    /// Takes the transpose of that tile.
    template <MaybeConstElement U>
        requires std::same_as<std::remove_const_t<U>, T>
    void load_transposed(const Span<U, 2>& from, detail::IndexAt row, detail::IndexAt column) {
        load(from, row, column, true);
    }

    /// Calls `f(row, column, element)` for the elements that this work-item holds. The last is a `Var<T>&`.
    template <std::invocable<Value<int>, Value<int>, Var<T>&> F>
        requires(!packed)
    void for_each(F f) {
        for (int slot = 0; slot < layout_.slots(); ++slot) {
            const auto [row, column] = layout_.place(Use, cast<int>(lane_id()), slot);
            f(row, column, word(slot));
        }
    }

    template <FloatingElement U>
    void store(const Span<U, 2>& to, detail::IndexAt row, detail::IndexAt column) const {
        detail::trace::require_together({row.handle, column.handle}, row.where);
        for (int slot = 0; slot < layout_.slots(); ++slot) {
            const auto [r, c] = layout_.place(Use, cast<int>(lane_id()), slot);
            to({Value<Index>{as_index(row) + r}, row.where}, as_index(column) + c) = cast<U>(element(slot));
        }
    }

    /// Adds the product. Products are exact in the accumulator's type, and the order of the sum is the
    /// device's.
    template <FloatingElement U>
        requires(Use == MatrixUse::accumulator && sizeof(U) <= sizeof(T))
    void multiply_add(const SubgroupMatrix<U, MatrixUse::left>& a,
                      const SubgroupMatrix<U, MatrixUse::right>& b, Precision precision = Precision::full) {
        lathe_add_products<U>({&a, 1}, {&b, 1}, precision);
    }

    /// `multiply_add` of each of a few pairs, which on NVIDIA's units costs less than one by one.
    template <FloatingElement U>
    void lathe_add_products(Operands<U, MatrixUse::left> a, Operands<U, MatrixUse::right> b,
                            Precision precision) {
        const auto without_units = [&] {
            for (std::size_t n = 0; n < a.size(); ++n) by_shuffles(a[n], b[n]);
        };
        const bool is_tf32 = std::same_as<U, float> && precision == Precision::tf32 && layout_.is_mma();
        if (!std::same_as<T, float> || (sizeof(U) != 2 && !is_tf32)) return without_units();
        if_(Value<bool>{detail::trace::target_has(layout_.instruction)}, [&] {
            if (layout_.is_mma()) return by_mma<U>(a, b);
            for (std::size_t n = 0; n < a.size(); ++n) by_dpas(a[n], b[n]);
        }).else_(without_units);
    }

private:
    template <FloatingElement, MatrixUse>
    friend class SubgroupMatrix;

    static Value<Index> as_index(detail::IndexAt i) {
        return Value<Index>{detail::trace::convert(i.handle, detail::Scalar::i64)};
    }

    Var<Word>& word(int n) { return words_[static_cast<std::size_t>(n)]; }
    [[nodiscard]] Value<Word> word(int n) const { return words_[static_cast<std::size_t>(n)]; }

    /// The element in a slot of this lane, or of another.
    template <std::same_as<Value<int>>... Lane>
    [[nodiscard]] Value<T> element(int slot, Lane... lane) const {
        const Value<Word> own = word(packed ? slot / 2 : slot);
        Var<Word> held = own;
        ((held = detail::shuffle_from(own, lane)), ...);
        if constexpr (packed)
            return bit_cast<T>(cast<std::uint16_t>(held >> slot % 2 * 16));
        else
            return held;
    }

    void load(const Span<const T, 2>& from, detail::IndexAt row, detail::IndexAt column, bool transposed) {
        detail::trace::require_together({row.handle, column.handle}, row.where);
        const auto at = [&](Value<int> r, Value<int> c) -> const Var<T>& {
            return from({Value<Index>{as_index(row) + r}, row.where}, as_index(column) + c);
        };
        const auto lane = cast<int>(lane_id());
        const auto one_by_one = [&] {
            for (int slot = 0; slot < layout_.slots(); ++slot) {
                const auto [r, c] = layout_.place(Use, lane, slot);
                const Value<T> value = transposed ? at(c, r) : at(r, c);
                if constexpr (packed)
                    word(slot / 2) = (slot % 2 ? Value<Word>{word(slot / 2)} : Value<Word>{0U}) |
                                     cast<Word>(bit_cast<std::uint16_t>(value)) << slot % 2 * 16;
                else
                    word(slot) = value;
            }
        };
        if constexpr (packed) {
            if (layout_.is_mma()) {
                using namespace detail::trace;
                const auto aligned = [&](int r) {
                    return Value<bool>{is_shared_at_16(at(r, 0).lathe_place())};
                };
                if_(Value<bool>{target_has(layout_.instruction)} && aligned(0) && aligned(1), [&] {
                    static_cast<void>(at(matrix_side - 1, matrix_side - 1).emit());
                    std::array<detail::Handle, 4> loaded{};
                    load_matrices(at(lane & 15, lane >> 4 << 3).lathe_place(),
                                  transposed != (Use == MatrixUse::right), loaded);
                    if (transposed) std::swap(loaded[1], loaded[2]);
                    for (std::size_t n = 0; n < 4; ++n) words_[n] = Value<Word>{loaded[n]};
                }).else_(one_by_one);
                return;
            }
        }
        one_by_one();
    }

    /// NVIDIA's units cut each term to the precision of the largest, the running sum included, and cut the
    /// result too. A long sum would lose a little at every step, and always towards zero. So they start from
    /// zero each time, and an ordinary addition, which rounds to nearest, keeps the running sum.
    template <FloatingElement U>
    void by_mma(Operands<U, MatrixUse::left> a, Operands<U, MatrixUse::right> b) {
        for (int part = 0; part < 2; ++part) {
            std::array<detail::Handle, 4> sums{};
            sums.fill(detail::read(0.f));
            for (std::size_t n = 0; n < a.size(); ++n) {
                const auto mma = [&](std::array<int, 4> left, int right) {
                    const detail::Handle operands[] = {
                        a[n].word(left[0]).emit(), a[n].word(left[1]).emit(), a[n].word(left[2]).emit(),
                        a[n].word(left[3]).emit(), b[n].word(right).emit(),   b[n].word(right + 1).emit()};
                    detail::trace::mma(detail::scalar_of<U>, operands, sums);
                };
                if (sizeof(U) == 2) mma({0, 1, 2, 3}, 2 * part);
                // The tf32 form numbers the terms of the sum in another order, but alike in both operands.
                for (int k = 0; sizeof(U) == 4 && k < 2; ++k)
                    mma({4 * k, 4 * k + 2, 4 * k + 1, 4 * k + 3}, 4 * part + 2 * k);
            }
            for (int slot = 4 * part; const detail::Handle sum : sums) word(slot++) += Value<T>{sum};
        }
    }

    template <FloatingElement U>
    void by_dpas(const SubgroupMatrix<U, MatrixUse::left>& a, const SubgroupMatrix<U, MatrixUse::right>& b) {
        if constexpr (sizeof(U) == 2)
            for (int first = 0; first < layout_.slots(); first += 8) {
                std::array<detail::Handle, 8> left{}, right{};
                for (std::size_t n = 0; n < 8; ++n) {
                    const int row = first % matrix_side + static_cast<int>(n);
                    left[n] = layout_.lanes == 8 ? a.word(row).emit()
                                                 : bit_cast<std::uint16_t>(a.element(row)).emit();
                    right[n] = b.word(first / matrix_side * 8 + static_cast<int>(n)).emit();
                }
                std::array<detail::Handle, 8> sums{};
                for (int slot = first; detail::Handle& sum : sums) sum = word(slot++).emit();
                detail::trace::dpas(detail::scalar_of<U>, left, right, sums);
                for (int slot = first; const detail::Handle sum : sums) word(slot++) = Value<T>{sum};
            }
    }

    template <FloatingElement U>
    void by_shuffles(const SubgroupMatrix<U, MatrixUse::left>& a,
                     const SubgroupMatrix<U, MatrixUse::right>& b) {
        const auto lane = cast<int>(lane_id());
        const bool paired = layout_.is_mma();
        const int run = paired ? 1 : matrix_side / layout_.lanes;
        // Each trip takes the terms that one lane of a row holds, so that it names the same slots as the
        // last.
        for (auto holder : range(paired ? 4 : layout_.lanes).unroll(1))
            for (int term = 0; term < (paired ? 4 : run); ++term) {
                std::vector<Value<T>> rows, columns;
                for (int r = 0; r < (paired ? 2 : matrix_side); ++r)
                    rows.push_back(cast<T>(
                        paired ? a.element(term % 2 + term / 2 * 4 + 2 * r, Value<int>{(lane & ~3) + holder})
                               : a.element(r * run + term, holder)));
                for (int c = 0; c < (paired ? 4 : run); ++c)
                    columns.push_back(cast<T>(
                        paired ? b.element(term + c / 2 * 4, Value<int>{(lane & 3) * 8 + c % 2 * 4 + holder})
                               : b.in_column(c, Value<int>{holder * run + term})));
                for (std::size_t slot = 0; slot < words_.size(); ++slot)
                    words_[slot] += rows[paired ? slot / 2 % 2 : slot % matrix_side] *
                                    columns[paired ? slot % 2 + slot / 4 * 2 : slot / matrix_side];
            }
    }

    /// In Intel's layout, an element of one of this lane's own columns.
    [[nodiscard]] Value<T> in_column(int column, Value<int> row) const {
        Var<T> chosen;
        for (int r = 0; r < matrix_side; ++r)
            chosen = select(row == r, element(column * matrix_side + r), Value<T>{chosen});
        return chosen;
    }

    detail::MatrixLayout layout_;
    std::vector<Var<Word>> words_;
};

template <FloatingElement T>
using LeftMatrix = SubgroupMatrix<T, MatrixUse::left>;
template <FloatingElement T>
using RightMatrix = SubgroupMatrix<T, MatrixUse::right>;
template <FloatingElement T = float>
using Accumulator = SubgroupMatrix<T, MatrixUse::accumulator>;

} // namespace lathe
