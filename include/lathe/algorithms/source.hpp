// What an algorithm reads: an expression with its type erased, and its buffers broadcast to one shape.
#pragma once

#include <lathe/algorithms/formula.hpp>
#include <lathe/runtime/buffer.hpp>

namespace lathe::detail {

/// One operand of a formula.
struct Leaf {
    enum class Kind : std::uint8_t {
        elements, ///< The formula gets the element at its own place.
        index, ///< It gets the number of that place: along `axis`, or among all of them if that is negative.
        value,
        whole, ///< It gets a span.
    };
    Kind kind;
    Region region;                            ///< Its `type` is always set.
    std::vector<Field> (*fields)() = nullptr; ///< Null if the elements are only bytes to be moved.
    std::string bytes = {};                   ///< Of a value.
    std::shared_ptr<void> cell = {};          ///< In their place, for a `GraphScalar`.
    int axis = -1;
    const char* name = nullptr; ///< For errors.
    bool is_written = false;
};

template <MaybeConstElement T, int Rank>
Leaf leaf_of_elements(const BufferView<T, Rank>& view) {
    return {Leaf::Kind::elements, view.lathe_region(), fields_of<std::remove_const_t<T>>};
}

/// The elements as `outer` by `length` by `inner`, of which the middle is reduced.
struct Folding {
    Index outer, length, inner;
    int axis =
        -1; ///< The middle's among the source's axes. If it is negative, the three divide its flat order.
};

/// The device and the extents that the leaves broadcast to. Buffers on two devices are a `LaunchError`, and
/// shapes that do not broadcast an `Error`.
LATHE_API Region shape_of_leaves(const char* algorithm, const std::vector<Leaf>& leaves);

class LATHE_API Source {
public:
    /// The formula's parameters are a variable for each result, and then the leaves.
    Source(const char* algorithm, FormulaName name, std::vector<const TypeInfo*> results,
           std::vector<Leaf> leaves, Body formula);
    /// The elements as they are, with no formula.
    explicit Source(Leaf elements);

    [[nodiscard]] Device device() const { return region::device(shape_); }
    [[nodiscard]] const Region& shape() const { return shape_; }
    [[nodiscard]] Index size() const { return shape_.size(); }

    /// Takes the shape of an output, or throws an `Error` that gives both.
    void broadcast_to(const Region& out);
    /// Puts a copy in the place of each buffer that writing `out` could change before it is read. In place,
    /// an element is read before the one of the same indices is written.
    void keep_apart_from(const Region& out, bool in_place_is_safe);

    /// Puts a dense copy in the place of each buffer that is broadcast, and that `wanted` asks for.
    void spread(bool (*wanted)(const Region&));

    [[nodiscard]] bool reads(const Region& out) const;
    /// Whether each buffer has one stride from element to element, in row-major order.
    [[nodiscard]] bool is_one_row() const;

    /// The elements that one aligned load of 16 bytes takes from the widest buffer, or 1 if any has gaps.
    [[nodiscard]] int neighbours_in_load() const;

    /// For a reduction along an axis, which it may move to where the memory is read best.
    Folding fold_along(int axis);
    /// The same, with the axis moved to `place`. The others keep their order.
    Folding fold_along(int axis, int place);
    /// For a reduction of everything, in any order. If the buffers have gaps between long rows, the folding
    /// is of those, and its results must be reduced again.
    Folding fold_all();

    [[nodiscard]] const Formula& formula() const { return formula_; }
    [[nodiscard]] const std::vector<const TypeInfo*>& results() const { return results_; }
    [[nodiscard]] const std::vector<Leaf>& leaves() const { return leaves_; }

private:
    void take_shape(Layout<Index> shape);

    const char* algorithm_;
    std::vector<const TypeInfo*> results_;
    std::vector<Leaf> leaves_;
    Formula formula_;
    Region shape_{{0}}; ///< Only its device and its extents mean anything.
};

/// Stores each of the source's results in its own output, element by element.
LATHE_API void assign(const char* algorithm, Source source, std::span<const Leaf> outputs);

class Walk;

/// Traces the formula at one place of a walk, and gives a variable for each result.
LATHE_API void read_results(const Walk& walk, std::span<const Handle> coordinates, std::span<Place> results);
LATHE_API bool is_flat(const Walk& walk);

/// A source inside a kernel. Its first result is a `T`.
template <Element T>
class Reader {
public:
    explicit Reader(const Walk& walk) : walk_{walk} {}

    /// By the element's row-major number.
    Var<T> operator()(const Value<Index>& i) const { return result<T, 0>(i); }

    /// By its place in the folding, whose middle and inner extents these are.
    Var<T> operator()(const Value<Index>& outer, const Value<Index>& i, const Value<Index>& inner,
                      const Value<Index>& length, const Value<Index>& inners) const {
        if (is_flat(walk_)) return (*this)((outer * length + i) * inners + inner);
        return result<T, 0>(outer, i, inner);
    }

    /// The element that is `offset` after the start of that row, which `may_pass` its end.
    Var<T> past_row(const Value<Index>& outer, const Value<Index>& row, const Value<Index>& offset,
                    const Value<Index>& length, const Value<Index>& inners, bool may_pass) const {
        if (is_flat(walk_) || !may_pass) return (*this)(outer, row, offset, length, inners);
        return result<T, 0>(outer, row + offset / inners, offset % inners);
    }

    template <Element R, std::size_t N, std::same_as<Value<Index>>... Coordinate>
    Var<R> result(const Coordinate&... coordinates) const {
        std::array<Place, N + 1> results{};
        read_results(walk_, std::array{coordinates.emit()...}, results);
        return Bound{results[N]};
    }

    /// The first two results, from one call of the formula.
    template <Element Second>
    std::pair<Var<T>, Var<Second>> pair(const Value<Index>& i) const {
        std::array<Place, 2> results{};
        read_results(walk_, std::array{i.emit()}, results);
        return {Var<T>(Bound{results[0]}), Var<Second>(Bound{results[1]})};
    }

private:
    const Walk& walk_;
};

} // namespace lathe::detail
