// Spans of memory inside a kernel, their views, and the arrays that a kernel declares.
#pragma once

#include <lathe/dsl/var.hpp>
#include <lathe/layout.hpp>

#include <iterator>

namespace lathe {

namespace detail {

/// An axis, with the user's line, for a function that can have no default argument.
struct AxisAt {
    AxisAt(int number, Where at = Where::current()) : axis{number}, where{at} {}
    int axis;
    Where where;
};

} // namespace detail

/// Elements with extents and strides. `Span<const T>` only reads them. No view copies, and each is checked
/// where it is made.
template <MaybeConstElement T, int Rank>
class Span {
    static_assert(Rank >= 0 && Rank <= max_rank, "lathe: a span's rank is 0 to 5");
    using Stored = std::remove_const_t<T>;
    using Reference = std::conditional_t<std::is_const_v<T>, const Var<Stored>&, Var<Stored>&>;

public:
    explicit Span(detail::View view) : view_{view} {}
    Span(const Span& other) : view_{detail::trace::copy_view(other.view_)} {}
    template <std::same_as<Stored> U>
        requires std::is_const_v<T>
    Span(const Span<U, Rank>& other) : view_{detail::trace::copy_view(other.lathe_view())} {}

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it never compiles
    void operator=(const Span&) const {
        static_assert(detail::allowed<T>, "lathe: a span cannot be reassigned; write swap(a, b) without "
                                          "std::, select(c, a, b) or a new span, or copy its elements in a "
                                          "range loop");
    }

    /// Exchanges what the two refer to when the kernel runs, so it may be in a branch or a loop.
    friend void swap(Span& a, Span& b, detail::Where where = detail::Where::current()) {
        detail::trace::swap_views(a.view_, b.view_, where);
    }

    Reference operator[](detail::IndexAt i) const {
        static_assert(Rank == 1, "lathe: [] needs a span of rank 1; write m(row, column), or m.row(i)");
        return detail::element_var<Stored>(detail::trace::element(view_, {&i.handle, 1}, i.where));
    }

    template <Operand... I>
    Reference operator()(detail::IndexAt first, I... rest) const {
        static_assert(1 + sizeof...(I) == Rank, "lathe: give one index for each of the span's dimensions");
        return detail::element_var<Stored>(detail::trace::element(
            view_, std::array{first.handle, detail::IndexAt{rest}.handle...}, first.where));
    }

    Reference operator()(detail::Where where = detail::Where::current()) const
        requires(Rank == 0)
    {
        return detail::element_var<Stored>(detail::trace::element(view_, {}, where));
    }

    /// The number of elements.
    [[nodiscard]] Value<Index> size() const { return Value<Index>{detail::trace::size(view_)}; }
    [[nodiscard]] Value<Index> extent(int dimension, detail::Where where = detail::Where::current()) const {
        return Value<Index>{detail::trace::extent(view_, dimension, where)};
    }

    /// In elements.
    [[nodiscard]] Value<Index> stride(int axis, detail::Where where = detail::Where::current()) const {
        return Value<Index>{detail::trace::stride(view_, axis, where)};
    }
    /// Whether the elements are in row-major order, with no gaps.
    [[nodiscard]] Value<bool> is_contiguous() const {
        return Value<bool>{detail::trace::is_contiguous(view_)};
    }

    /// `count` elements, or rows, from `offset` on.
    [[nodiscard]] Span subspan(detail::IndexAt offset, detail::IndexAt count) const {
        static_assert(Rank > 0, "lathe: a span of rank 0 has no axis");
        return Span{detail::trace::subspan(view_, offset.handle, count.handle, offset.where)};
    }

    /// The indices from `first` up to, but not including, `last` along an axis, at a positive step.
    [[nodiscard]] Span slice(int axis, detail::IndexAt first, detail::IndexAt last,
                             detail::IndexAt step = 1) const {
        return Span{detail::trace::slice(view_, axis, {first.handle, last.handle, step.handle}, first.where)};
    }

    /// One index along an axis, which goes.
    [[nodiscard]] auto pick(int axis, detail::IndexAt i) const {
        return Span<T, Rank - 1>{detail::trace::pick(view_, axis, i.handle, i.where)};
    }
    [[nodiscard]] auto row(detail::IndexAt i) const {
        static_assert(Rank > 1, "lathe: row needs a span of rank 2 or more; write a[i]");
        return pick(0, i);
    }
    [[nodiscard]] auto column(detail::IndexAt j) const {
        static_assert(Rank > 1, "lathe: column needs a span of rank 2 or more; write a[i]");
        return pick(1, j);
    }

    /// The last two axes change places.
    [[nodiscard]] Span transposed(detail::Where where = detail::Where::current()) const {
        return Span{detail::trace::permuted(view_, detail::transposed_axes<Rank>(), where)};
    }
    /// Its axes are these of the span's.
    template <std::integral... A>
    [[nodiscard]] Span permuted(detail::AxisAt first, A... rest) const {
        static_assert(1 + sizeof...(A) == Rank, "lathe: name each of the span's axes");
        return Span{
            detail::trace::permuted(view_, std::array{first.axis, static_cast<int>(rest)...}, first.where)};
    }
    [[nodiscard]] Span flipped(int axis, detail::Where where = detail::Where::current()) const {
        return Span{detail::trace::flipped(view_, axis, where)};
    }

    /// Inserts an extent of 1.
    [[nodiscard]] auto with_axis(int axis, detail::Where where = detail::Where::current()) const {
        return Span<T, Rank + 1>{detail::trace::with_axis(view_, axis, where)};
    }
    /// Repeats the elements along new first axes, and along those whose extent is 1.
    template <Operand... E>
    [[nodiscard]] auto broadcast_to(detail::IndexAt first, E... rest) const {
        static_assert(1 + int{sizeof...(E)} >= Rank,
                      "lathe: a broadcast cannot take an axis away; write pick");
        return Span<const T, 1 + sizeof...(E)>{detail::trace::broadcast(
            view_, std::array{first.handle, detail::IndexAt{rest}.handle...}, first.where)};
    }

    /// That member of each struct.
    template <class M, std::same_as<Stored> S>
    [[nodiscard]] auto member(M S::* which, detail::Where where = detail::Where::current()) const {
        using U = typename detail::ViewedMember<M>::type;
        return Span<detail::ConstLike<U, T>, Rank>{
            detail::trace::member(view_, detail::ElementTraits<U>::info, detail::offset_of(which), where)};
    }

    /// The same elements with other extents, whose product must be `size()`, if the strides allow that.
    template <Operand... E>
    [[nodiscard]] auto reshape(detail::IndexAt first, E... rest) const {
        return Span<T, 1 + sizeof...(E)>{detail::trace::reshape(
            view_, std::array{first.handle, detail::IndexAt{rest}.handle...}, first.where)};
    }

    /// The same bytes as elements of `U`. Each row must hold a whole number of them, suitably aligned, and
    /// with no gaps if their size differs.
    template <MaybeConstElement U>
    [[nodiscard]] auto as(detail::Where where = detail::Where::current()) const {
        static_assert(Rank > 0 || sizeof(U) == sizeof(T),
                      "lathe: one element cannot become another number of them; write with_axis(0) first");
        constexpr detail::Scalars held = detail::ElementTraits<std::remove_const_t<T>>::info.scalars;
        return Span<detail::ConstLike<U, T>, Rank>{
            detail::trace::view_as(view_, held, detail::ElementTraits<std::remove_const_t<U>>::info, where)};
    }

    /// The same elements, whose indices and views only the sanitizer checks.
    [[nodiscard]] Span unchecked() const { return Span{detail::trace::unchecked(view_)}; }

    [[nodiscard]] detail::View lathe_view() const { return view_; }

private:
    detail::View view_;
};

namespace detail {

/// An array that `Declare` makes. It converts to a span, and cannot be copied.
template <Element T, int Rank, auto Declare>
class Array : public Span<T, Rank> {
public:
    template <Operand... E>
    explicit Array(IndexAt first, E... rest)
        : Span<T, Rank>{
              Declare(ElementTraits<T>::info, {first.handle, IndexAt{rest}.handle...}, first.where)} {
        static_assert(1 + sizeof...(E) == Rank, "lathe: give one extent for each of the array's dimensions");
    }
    Array(const Array& other) : Span<T, Rank>{other} {
        static_assert(allowed<T>,
                      "lathe: an array cannot be copied; capture it with [&], or pass it as a Span");
    }

    /// No element moves: as with vectors, a span that was made of one keeps its elements.
    friend void swap(Array& a, Array& b, Where where = Where::current()) {
        swap(static_cast<Span<T, Rank>&>(a), static_cast<Span<T, Rank>&>(b), where);
    }
};

template <MaybeConstElement T, int Rank>
Span<T, Rank> span_type(const Span<T, Rank>&);

template <class A>
concept SpanOrArray = requires(const A& a) { span_type(a); };

} // namespace detail

/// Memory that a group shares. It is not initialised.
template <Element T, int Rank = 1>
using SharedArray = detail::Array<T, Rank, detail::trace::shared_array>;

/// Memory of one work-item. It is zeroed where it is declared.
template <Element T, int Rank = 1>
using PrivateArray = detail::Array<T, Rank, detail::trace::private_array>;

/// Copies host elements into the kernel, to be indexed when it runs.
template <class R>
    requires Element<detail::Plain<decltype(*std::data(std::declval<const R&>()))>>
auto table(const R& elements, detail::Where where = detail::Where::current()) {
    using T = detail::Plain<decltype(*std::data(elements))>;
    return Span<const T>{detail::trace::table(detail::ElementTraits<T>::info, std::data(elements),
                                              std::size(elements), where)};
}

} // namespace lathe
