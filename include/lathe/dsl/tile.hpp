// Tiles: blocks of constant shape that a group holds together. The kernel's code is then that of the group.
#pragma once

#include <lathe/dsl/control.hpp>
#include <lathe/dsl/math.hpp>
#include <lathe/dsl/tile_trace.hpp>

#include <tuple>

namespace lathe {

/// The dimension that a reduction takes away.
struct Axis {
    int dimension;
};

/// Whether `float` operands may be rounded to the 10 fraction bits of NVIDIA's tf32.
enum class Precision : std::uint8_t { full, tf32 };

/// What matrix units multiply.
template <class T>
concept Factor = FloatingElement<T> || std::same_as<T, std::int8_t>;

/// What products of `T` are summed in.
template <Factor T>
using ProductSum =
    std::conditional_t<std::integral<T>, int, std::conditional_t<sizeof(T) == 8, double, float>>;

/// A variable, as a `Var` is. Each extent is 1, or a multiple of 16 up to 256.
template <ScalarElement T>
class Tile {
public:
    using Type = T;

    /// Every element starts as `value`.
    Tile(int rows, int columns, const Value<T>& value = T{}, detail::Where where = detail::Where::current())
        : handle_{detail::trace::new_tile(detail::scalar_of<T>, rows, columns, where)} {
        const detail::Handle first = value.emit();
        const auto fill = [&] { detail::trace::set_tile_element(handle_, first); };
        detail::trace::map_tiles({rows, columns}, nullptr, fill);
    }
    explicit Tile(detail::TileHandle handle) : handle_{handle} {}

    Tile(const Tile& other)
        : handle_{detail::trace::new_tile(detail::scalar_of<T>, other.rows(), other.columns(),
                                          detail::Where::current())} {
        *this = other;
    }

    /// It keeps its shape, to which `other` is broadcast.
    Tile& operator=(const Tile& other) & { // NOLINT(bugprone-unhandled-self-assignment): it copies elements
        detail::trace::copy_tile(handle_, other.handle_);
        return *this;
    }

    [[nodiscard]] int rows() const { return handle_.rows; }
    [[nodiscard]] int columns() const { return handle_.columns; }

    [[nodiscard]] Tile transposed() const { return Tile{detail::trace::transpose_tile(handle_)}; }

    /// Adds the matrix product. Products are exact in `T`, and the order of the sum is the device's.
    template <ScalarElement A, ScalarElement B>
    void multiply_add(const Tile<A>& left, const Tile<B>& right, Precision precision = Precision::full,
                      detail::Where where = detail::Where::current()) {
        static_assert(std::same_as<A, B>, "lathe: a product's two tiles have one type; write cast<T>(tile)");
        static_assert(Factor<A>, "lathe: tiles of Half, BFloat16, float, double or std::int8_t multiply");
        if constexpr (Factor<A>)
            static_assert(std::same_as<T, ProductSum<A>>,
                          "lathe: products are summed in float, but in double for double and in int for "
                          "std::int8_t; write Tile<ProductSum<T>>");
        detail::trace::add_tile_product(handle_, left.lathe_tile(), right.lathe_tile(),
                                        precision == Precision::tf32, where);
    }

    [[nodiscard]] detail::TileHandle lathe_tile() const { return handle_; }

private:
    detail::TileHandle handle_;
};

namespace detail {

template <class A>
inline constexpr bool is_tile = false;
template <ScalarElement T>
inline constexpr bool is_tile<Tile<T>> = true;

template <class A>
concept TileOrScalar = is_tile<A> || Operand<A>;

/// What the code for one element gets of an operand.
template <TileOrScalar A>
decltype(auto) element_of(const A& operand) {
    if constexpr (is_tile<A>)
        return Value<typename A::Type>{trace::tile_element(operand.lathe_tile())};
    else if constexpr (KernelScalar<A>)
        return Value<TypeOf<A>>{operand.emit()};
    else
        return A{operand};
}

template <TileOrScalar... A>
std::array<int, 2> shape_of_tiles(int rows, int columns, const A&... operands) {
    std::vector<TileHandle> tiles{{.rows = rows, .columns = columns}};
    const auto include = [&]<class B>(const B& operand) {
        if constexpr (is_tile<B>) tiles.push_back(operand.lathe_tile());
    };
    (include(operands), ...);
    return trace::shape_of_tiles(tiles);
}

/// The tile of what `element` gives, or for a `std::tuple` a tuple of tiles.
template <std::invocable Compute>
auto tiles_from(std::array<int, 2> shape, const WindowHandle* window, Compute element) {
    const auto make = [&]<Operand... R>(std::type_identity<std::tuple<R...>>, auto results) {
        const std::array handles{
            trace::new_tile(scalar_of<TypeOf<R>>, shape[0], shape[1], Where::current())...};
        const auto body = [&] {
            std::size_t n = 0;
            std::apply([&](const auto&... each) { (trace::set_tile_element(handles[n++], read(each)), ...); },
                       results());
        };
        trace::map_tiles(shape, window, body);
        return std::apply([](auto... handle) { return std::tuple<Tile<TypeOf<R>>...>{handle...}; }, handles);
    };
    using Result = Plain<std::invoke_result_t<Compute>>;
    if constexpr (Operand<Result>) {
        const auto one =
            make(std::type_identity<std::tuple<Result>>{}, [&] { return std::tuple<Result>{element()}; });
        return Tile<TypeOf<Result>>{std::get<0>(one).lathe_tile()};
    } else {
        return make(std::type_identity<Result>{}, element);
    }
}

} // namespace detail

/// Tiles and scalars, of which at least one is a tile.
template <class... A>
concept TileOperands = (detail::TileOrScalar<A> && ...) && (detail::is_tile<A> || ...);

/// `f` of the operands' elements, which are broadcast to one shape. It may give a `std::tuple`, for several
/// tiles.
template <std::copy_constructible F, class... A>
    requires TileOperands<A...>
auto map(F f, const A&... operands) {
    return detail::tiles_from(detail::shape_of_tiles(1, 1, operands...), nullptr,
                              [&] { return f(detail::element_of(operands)...); });
}

/// A column of the numbers from 0, and a row of them.
inline Tile<int> row_numbers(int rows) {
    return detail::tiles_from({rows, 1}, nullptr, [] { return Value<int>{detail::trace::place_in_tile(0)}; });
}
inline Tile<int> column_numbers(int columns) {
    return detail::tiles_from({1, columns}, nullptr,
                              [] { return Value<int>{detail::trace::place_in_tile(1)}; });
}

/// The axis keeps an extent of 1, so the result broadcasts. `combine` must be associative and commutative.
template <ScalarElement T, std::copy_constructible Combine>
Tile<T> reduce(const Tile<T>& tile, Axis axis, Combine combine,
               detail::Where where = detail::Where::current()) {
    using namespace detail;
    const bool is_down = axis.dimension == 0;
    const TileHandle result =
        trace::new_tile(scalar_of<T>, is_down ? 1 : tile.rows(), is_down ? tile.columns() : 1, where);
    const auto body = [&] {
        const Value<T> earlier{trace::tile_operand(0, scalar_of<T>)};
        const Value<T> later{trace::tile_operand(1, scalar_of<T>)};
        trace::set_tile_element(result, read_as<T>(combine(earlier, later), where));
    };
    trace::reduce_tile(result, tile.lathe_tile(), axis.dimension, body);
    return Tile<T>{result};
}

template <ScalarElement To, ScalarElement T>
Tile<To> cast(const Tile<T>& tile) {
    return map([](const Value<T>& x) { return cast<To>(x); }, tile);
}

/// Elements are promoted as `+` does, and 16-bit floats to `float`.
template <ScalarElement T>
auto sum(const Tile<T>& tile, Axis axis) {
    using Total = std::conditional_t<FloatingElement<T> && sizeof(T) == 2, float, detail::Promoted<Value<T>>>;
    return reduce(cast<Total>(tile), axis, [](const auto& a, const auto& b) { return a + b; });
}

// A NaN wins, as in the reductions of buffers.
#define LATHE_TILE_EXTREME(name, of_floats)                                                                  \
    template <ScalarElement T>                                                                               \
    Tile<T> name(const Tile<T>& tile, Axis axis) {                                                           \
        return reduce(tile, axis, [](const Value<T>& a, const Value<T>& b) {                                 \
            if constexpr (FloatingElement<T>)                                                                \
                return of_floats(a, b);                                                                      \
            else                                                                                             \
                return name(a, b);                                                                           \
        });                                                                                                  \
    }                                                                                                        \
    template <ScalarElement T>                                                                               \
    Tile<T> name(const Tile<T>& a, const Tile<T>& b) {                                                       \
        return map([](const Value<T>& x, const Value<T>& y) { return name(x, y); }, a, b);                   \
    }
LATHE_TILE_EXTREME(min, fminimum)
LATHE_TILE_EXTREME(max, fmaximum)
#undef LATHE_TILE_EXTREME

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_TILE_OPERATOR(symbol)                                                                          \
    template <class A, class B>                                                                              \
        requires TileOperands<A, B>                                                                          \
    auto operator symbol(const A& a, const B& b) {                                                           \
        return map([](const auto& x, const auto& y) { return x symbol y; }, a, b);                           \
    }
#define LATHE_TILE_ASSIGNING(symbol, assigning)                                                              \
    LATHE_TILE_OPERATOR(symbol)                                                                              \
    template <ScalarElement T, detail::TileOrScalar B>                                                       \
    Tile<T>& operator assigning(Tile<T>& tile, const B& b) {                                                 \
        return tile = map([](Var<T> x, const auto& y) { return Value<T>{x assigning y}; }, tile, b);         \
    }
LATHE_TILE_ASSIGNING(+, +=)
LATHE_TILE_ASSIGNING(-, -=)
LATHE_TILE_ASSIGNING(*, *=)
LATHE_TILE_ASSIGNING(/, /=)
LATHE_TILE_ASSIGNING(%, %=)
LATHE_TILE_ASSIGNING(&, &=)
LATHE_TILE_ASSIGNING(|, |=)
LATHE_TILE_ASSIGNING(^, ^=)
LATHE_TILE_ASSIGNING(<<, <<=)
LATHE_TILE_ASSIGNING(>>, >>=)
LATHE_EACH(LATHE_TILE_OPERATOR, ==, !=, <, <=, >, >=)
#undef LATHE_TILE_ASSIGNING
#undef LATHE_TILE_OPERATOR

// Both sides are computed.
#define LATHE_TILE_LOGIC(symbol)                                                                             \
    inline Tile<bool> operator symbol(const Tile<bool>& a, const Tile<bool>& b) {                            \
        return map([](const Value<bool>& x, const Value<bool>& y) { return x symbol y; }, a, b);             \
    }
LATHE_EACH(LATHE_TILE_LOGIC, &&, ||)
#undef LATHE_TILE_LOGIC

#define LATHE_TILE_PREFIX(symbol)                                                                            \
    template <ScalarElement T>                                                                               \
    auto operator symbol(const Tile<T>& tile) {                                                              \
        return map([](const Value<T>& x) { return symbol x; }, tile);                                        \
    }
LATHE_EACH(LATHE_TILE_PREFIX, -, ~, !)
#undef LATHE_TILE_PREFIX
// NOLINTEND(bugprone-macro-parentheses)

#define LATHE_TILE_FUNCTION(name)                                                                            \
    template <class... A>                                                                                    \
        requires TileOperands<A...>                                                                          \
    auto name(const A&... operands) {                                                                        \
        return map([](const auto&... x) { return name(x...); }, operands...);                                \
    }
LATHE_UNARY_MATH(LATHE_TILE_FUNCTION)
LATHE_BINARY_MATH(LATHE_TILE_FUNCTION)
LATHE_EACH(LATHE_TILE_FUNCTION, abs, rsqrt, fma, lerp, clamp, select, min, max, isnan, isinf, isfinite)
#undef LATHE_TILE_FUNCTION

} // namespace lathe
