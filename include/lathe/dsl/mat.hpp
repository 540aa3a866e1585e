// Small matrices, on the host and in kernels. Each function is written once, over the type of the entries.
#pragma once

#include <lathe/dsl/control.hpp>
#include <lathe/dsl/vec_math.hpp>

namespace lathe {

/// Row-major: `Mat<float, 2, 2>{a, b, c, d}` has `a` and `b` in its first row.
template <ScalarElement T, int Rows, int Columns = Rows>
    requires(Rows > 0 && Columns > 0)
struct Mat {
    using Row = std::array<T, static_cast<std::size_t>(Columns)>;
    Row rows[static_cast<std::size_t>(Rows)];

    Mat() = default;
    template <std::convertible_to<T>... A>
        requires(int{sizeof...(A)} == Rows * Columns)
    constexpr explicit(sizeof...(A) == 1) Mat(const A&... entries) : rows{} {
        int n = 0;
        (((*this)(n / Columns, n % Columns) = static_cast<T>(entries), ++n), ...);
    }

    constexpr Row& operator[](Index row) { return rows[row]; }
    constexpr const Row& operator[](Index row) const { return rows[row]; }
    constexpr T& operator()(Index row, Index column) { return rows[row][static_cast<std::size_t>(column)]; }
    constexpr const T& operator()(Index row, Index column) const {
        return rows[row][static_cast<std::size_t>(column)];
    }
    constexpr bool operator==(const Mat&) const = default;

    static constexpr Mat identity() {
        Mat m{};
        for (int i = 0; i < std::min(Rows, Columns); ++i) m(i, i) = T(1);
        return m;
    }
};

/// To a launch it is an array of its rows.
template <ScalarElement T, int Rows, int Columns>
struct detail::ElementTraits<Mat<T, Rows, Columns>>
    : ElementTraits<std::array<typename Mat<T, Rows, Columns>::Row, static_cast<std::size_t>(Rows)>> {};

template <ScalarElement T, int Rows, int Columns>
class Var<Mat<T, Rows, Columns>> {
    using Row = typename Mat<T, Rows, Columns>::Row;

public:
    using Type = Mat<T, Rows, Columns>;
    LATHE_AGGREGATE_VAR
    Var(detail::Bound bound) : lathe_place_{bound.place} {}
    template <Operand... A>
        requires(int{sizeof...(A)} == Rows * Columns)
    explicit(sizeof...(A) == 1) Var(const A&... entries) : Var() {
        int n = 0;
        ((lathe_entry(n / Columns, n % Columns) = entries, ++n), ...);
    }

    Var<Row>& operator[](detail::IndexAt row) & {
        return detail::component_var<Row>(lathe_place_, Rows, row);
    }
    const Var<Row>& operator[](detail::IndexAt row) const& {
        return detail::component_var<Row>(lathe_place_, Rows, row);
    }
    Var<T>& operator()(detail::IndexAt row, detail::IndexAt column) & { return (*this)[row][column]; }
    const Var<T>& operator()(detail::IndexAt row, detail::IndexAt column) const& {
        return (*this)[row][column];
    }

    /// For indices that are known to be in range.
    [[nodiscard]] Var<T>& lathe_entry(int row, int column) const {
        return detail::element_var<T>(
            lathe_place_.member(static_cast<std::size_t>(row * Columns + column) * sizeof(T)));
    }

private:
    detail::Place lathe_place_;
};

namespace detail {

template <class A>
inline constexpr std::array<int, 2> mat_shape{};
template <ScalarElement T, int Rows, int Columns>
inline constexpr std::array<int, 2> mat_shape<Mat<T, Rows, Columns>>{Rows, Columns};
template <Element T>
inline constexpr std::array<int, 2> mat_shape<Var<T>> = mat_shape<T>;

template <class A>
concept MatOperand = (mat_shape<Plain<A>>[0] > 0);
template <MatOperand A>
inline constexpr int rows_of = mat_shape<Plain<A>>[0];
template <MatOperand A>
inline constexpr int columns_of = mat_shape<Plain<A>>[1];

template <MatOperand A>
auto entry(const A& a, int row, int column) {
    if constexpr (Variable<A>)
        return Value{a.lathe_entry(row, column)};
    else
        return a(row, column);
}

/// The matrix of `at(row, column)`: the host's if those are numbers, and otherwise a kernel's.
template <int Rows, int Columns, std::invocable<int, int> At>
auto mat_of(const At& at) {
    using Entry = decltype(at(0, 0));
    using Host = Mat<TypeOf<Entry>, Rows, Columns>;
    std::conditional_t<KernelScalar<Entry>, Var<Host>, Host> result{};
    for (int row = 0; row < Rows; ++row)
        for (int column = 0; column < Columns; ++column) {
            if constexpr (KernelScalar<Entry>)
                result.lathe_entry(row, column) = at(row, column);
            else
                result(row, column) = at(row, column);
        }
    return result;
}

/// `term(0) + ... + term(Count - 1)`, in which products fuse.
template <int Count, std::invocable<int> Term>
auto sum_of_terms(const Term& term) {
    if constexpr (Count == 1)
        return term(0);
    else
        return term(Count - 1) + sum_of_terms<Count - 1>(term);
}

template <int Length, std::invocable<int> At>
auto vec_of(const At& at) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
        return Vec<decltype(at(0)), Length>{at(I)...};
    }(std::make_integer_sequence<int, Length>{});
}

template <MatOperand A>
constexpr void require_small_square() {
    static_assert(rows_of<A> == columns_of<A> && rows_of<A> <= 4,
                  "lathe: determinant and inverse take a square Mat of up to 4 by 4");
}

} // namespace detail

// A host matrix mixes with a number of any type, as its entries would.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#define LATHE_MAT_ENTRIES(...)                                                                               \
    detail::mat_of<detail::rows_of<A>, detail::columns_of<A>>([&](int r, int c) { return __VA_ARGS__; })
#define LATHE_MAT_SUM(symbol)                                                                                \
    template <detail::MatOperand A>                                                                          \
    auto operator symbol(const A& a) {                                                                       \
        return LATHE_MAT_ENTRIES(symbol detail::entry(a, r, c));                                             \
    }                                                                                                        \
    template <detail::MatOperand A, detail::MatOperand B>                                                    \
    auto operator symbol(const A& a, const B& b) {                                                           \
        static_assert(detail::mat_shape<A> == detail::mat_shape<B>,                                          \
                      "lathe: these matrices differ in shape");                                              \
        return LATHE_MAT_ENTRIES(detail::entry(a, r, c) symbol detail::entry(b, r, c));                      \
    }
LATHE_MAT_SUM(+)
LATHE_MAT_SUM(-)

template <detail::MatOperand A, Operand B>
auto operator*(const A& a, const B& b) {
    return LATHE_MAT_ENTRIES(detail::entry(a, r, c) * b);
}
template <Operand B, detail::MatOperand A>
auto operator*(const B& b, const A& a) {
    return a * b;
}
template <detail::MatOperand A, Operand B>
auto operator/(const A& a, const B& b) {
    return LATHE_MAT_ENTRIES(detail::entry(a, r, c) / b);
}
#undef LATHE_MAT_SUM
#undef LATHE_MAT_ENTRIES
#pragma GCC diagnostic pop

template <detail::MatOperand A, detail::MatOperand B>
auto operator*(const A& a, const B& b) {
    using namespace detail;
    static_assert(columns_of<A> == rows_of<B>,
                  "lathe: the left matrix needs a column for each row of the right");
    return mat_of<rows_of<A>, columns_of<B>>([&](int r, int c) {
        return sum_of_terms<columns_of<A>>([&](int k) { return entry(a, r, k) * entry(b, k, c); });
    });
}

template <detail::MatOperand A>
auto transpose(const A& a) {
    using namespace detail;
    return mat_of<columns_of<A>, rows_of<A>>([&](int r, int c) { return entry(a, c, r); });
}

/// The vector is a column.
template <detail::MatOperand A, detail::VecOperand V>
auto operator*(const A& a, const V& v) {
    using namespace detail;
    static_assert(columns_of<A> == vec_length<V>, "lathe: the matrix and the vector differ in length");
    return vec_of<rows_of<A>>([&](int r) {
        return sum_of_terms<columns_of<A>>([&](int k) { return entry(a, r, k) * component(v, k); });
    });
}

/// The vector is a row.
template <detail::VecOperand V, detail::MatOperand A>
auto operator*(const V& v, const A& a) {
    return transpose(a) * v;
}

/// Converts each entry to `T`.
template <ScalarElement T, detail::MatOperand A>
auto cast(const A& a) {
    using namespace detail;
    return mat_of<rows_of<A>, columns_of<A>>([&](int r, int c) { return cast<T>(entry(a, r, c)); });
}

template <detail::MatOperand A, detail::MatOperand B>
    requires(Variable<A> || Variable<B>)
Value<bool> operator==(const A& a, const B& b) {
    using namespace detail;
    static_assert(mat_shape<A> == mat_shape<B>, "lathe: these matrices differ in shape");
    const auto differs = [&](int n) {
        return entry(a, n / columns_of<A>, n % columns_of<A>) !=
               entry(b, n / columns_of<A>, n % columns_of<A>);
    };
    return sum_of_terms<rows_of<A> * columns_of<A>>(differs) == 0;
}
template <detail::MatOperand A, detail::MatOperand B>
    requires(Variable<A> || Variable<B>)
Value<bool> operator!=(const A& a, const B& b) {
    return !(a == b);
}

/// On the host it rounds, as a number's `*=` does.
#define LATHE_MAT_ASSIGN(symbol, op)                                                                         \
    template <detail::MatOperand A, class B>                                                                 \
        requires Operand<B> || detail::MatOperand<B>                                                         \
    A& operator symbol(A& a, const B& b) {                                                                   \
        if constexpr (Variable<A>)                                                                           \
            return a = a op b;                                                                               \
        else                                                                                                 \
            return a = cast<decltype(detail::entry(a, 0, 0))>(a op b);                                       \
    }
LATHE_MAT_ASSIGN(+=, +)
LATHE_MAT_ASSIGN(-=, -)
LATHE_MAT_ASSIGN(*=, *)
LATHE_MAT_ASSIGN(/=, /)
#undef LATHE_MAT_ASSIGN

template <detail::VecOperand U, detail::VecOperand V>
auto outer(const U& u, const V& v) {
    using namespace detail;
    return mat_of<vec_length<U>, vec_length<V>>(
        [&](int r, int c) { return component(u, r) * component(v, c); });
}

template <detail::MatOperand A>
auto trace(const A& a) {
    static_assert(detail::rows_of<A> == detail::columns_of<A>, "lathe: trace takes a square Mat");
    return detail::sum_of_terms<detail::rows_of<A>>([&](int k) { return detail::entry(a, k, k); });
}

namespace detail {

/// The determinant without that row and column, with its sign.
template <MatOperand A>
auto cofactor(const A& a, int row, int column) {
    constexpr int side = rows_of<A> - 1;
    if constexpr (side == 0) {
        return TypeOf<decltype(entry(a, 0, 0))>(1);
    } else {
        const auto rest =
            mat_of<side, side>([&](int r, int c) { return entry(a, r + (r >= row), c + (c >= column)); });
        const auto minor =
            sum_of_terms<side>([&](int k) { return entry(rest, 0, k) * cofactor(rest, 0, k); });
        return (row + column) % 2 == 0 ? +minor : -minor;
    }
}

} // namespace detail

template <detail::MatOperand A>
auto determinant(const A& a) {
    using namespace detail;
    require_small_square<A>();
    return sum_of_terms<rows_of<A>>([&](int k) { return entry(a, 0, k) * cofactor(a, 0, k); });
}

namespace detail {

template <MatOperand A>
auto adjugate(const A& a) {
    return mat_of<rows_of<A>, rows_of<A>>([&](int r, int c) { return cofactor(a, c, r); });
}

/// For entries whose products leave the type's range. A power of two first brings them near 1.
template <MatOperand A>
auto inverse_by_scaling(const A& a) {
    using T = TypeOf<decltype(entry(a, 0, 0))>;
    using Wide = std::conditional_t<std::same_as<T, double>, double, float>;
    constexpr int most = std::numeric_limits<T>::max_exponent - 2;
    constexpr int side = rows_of<A>;
    const auto size = sum_of_terms<side * side>(
        [&](int k) { return fabs(cast<Wide>(entry(a, k / side, k % side))) / (side * side); });
    const auto scale = cast<T>(ldexp(Wide{1}, -clamp(ilogb(size), -most, most)));
    const auto scaled = a * scale;
    return adjugate(scaled) * (1 / determinant(scaled)) * scale;
}

} // namespace detail

/// By cofactors, with no pivoting. A singular matrix gives infinities and NaNs.
template <detail::MatOperand A>
auto inverse(const A& a) {
    using namespace detail;
    static_assert(FloatingElement<TypeOf<decltype(entry(a, 0, 0))>>,
                  "lathe: inverse needs floating-point entries");
    const auto divisor = determinant(a);
    auto result = adjugate(a) * (1 / divisor);
    const auto is_past_range = !isnormal(divisor);
    if constexpr (Variable<decltype(result)>)
        if_(is_past_range, [&] { result = inverse_by_scaling(a); });
    else if (is_past_range)
        result = inverse_by_scaling(a);
    return result;
}

} // namespace lathe
