// Complex numbers, on the host and in kernels. Each function is written once, over the type of the parts.
#pragma once

#include <lathe/dsl/aggregates.hpp>
#include <lathe/dsl/math.hpp>

namespace lathe {

/// It has the layout of `std::complex<T>`.
template <std::floating_point T>
struct Complex {
    T re = 0;
    T im = 0;

    [[nodiscard]] constexpr T real() const { return re; }
    [[nodiscard]] constexpr T imag() const { return im; }
    constexpr bool operator==(const Complex&) const = default;

    /// To a `std::complex<T>`, whose header this need not include.
    template <detail::StandardComplex<T> Z>
    constexpr operator Z() const {
        return {re, im};
    }
};

template <std::floating_point T>
constexpr auto lathe_describe(std::type_identity<Complex<T>>*) {
    struct Members {
        Var<T> re;
        Var<T> im;

        [[nodiscard]] Value<T> real() const { return re; }
        [[nodiscard]] Value<T> imag() const { return im; }
    };
    return detail::StructDescription<Members, T, T>{"Complex", {0, sizeof(T)}, {"re", "im"}};
}

namespace detail {

template <std::floating_point T>
inline constexpr bool is_laid_out_as_complex<Complex<T>, T> = true;

template <class A>
inline constexpr bool is_complex = false;
template <std::floating_point T>
inline constexpr bool is_complex<Complex<T>> = true;
template <std::floating_point T>
inline constexpr bool is_complex<Var<Complex<T>>> = true;

template <class A>
concept ComplexOperand = is_complex<Plain<A>>;

/// A number of the host if both parts are, and otherwise a kernel's.
template <Operand A, Operand B>
auto complex_of(const A& re, const B& im) {
    using T = Mixed<A, B>;
    if constexpr (KernelOperands<A, B>)
        return Var<Complex<T>>{re, im};
    else
        return Complex<T>{static_cast<T>(re), static_cast<T>(im)};
}

/// `select`, or `?:` on the host. Both sides are computed.
template <Operand C, Operand A, Operand B>
auto either(const C& condition, const A& a, const B& b) {
    using T = Mixed<A, B>;
    if constexpr (KernelOperands<C, A, B>)
        return Value<T>{trace::choose(scalar_of<T>, read(condition), Value<T>{a}.emit(), Value<T>{b}.emit())};
    else
        return condition ? static_cast<T>(a) : static_cast<T>(b);
}

} // namespace detail

template <detail::ComplexOperand Z>
auto real(const Z& z) {
    return z.real();
}
template <detail::ComplexOperand Z>
auto imag(const Z& z) {
    return z.imag();
}
template <detail::ComplexOperand Z>
auto conj(const Z& z) {
    return detail::complex_of(z.re, -z.im);
}
/// The square of `abs`.
template <detail::ComplexOperand Z>
auto norm(const Z& z) {
    return z.re * z.re + z.im * z.im;
}
template <detail::ComplexOperand Z>
auto abs(const Z& z) {
    return hypot(z.re, z.im);
}
template <detail::ComplexOperand Z>
auto arg(const Z& z) {
    return atan2(z.im, z.re);
}

template <Operand A, Operand B>
auto polar(const A& radius, const B& angle) {
    const auto [sine, cosine] = sincos(angle);
    return detail::complex_of(radius * cosine, radius * sine);
}

template <detail::ComplexOperand Z>
auto operator+(const Z& z) {
    return detail::complex_of(z.re, z.im);
}
template <detail::ComplexOperand Z>
auto operator-(const Z& z) {
    return detail::complex_of(-z.re, -z.im);
}

template <detail::ComplexOperand Z, detail::ComplexOperand W>
auto operator+(const Z& z, const W& w) {
    return detail::complex_of(z.re + w.re, z.im + w.im);
}
template <detail::ComplexOperand Z, detail::ComplexOperand W>
auto operator-(const Z& z, const W& w) {
    return detail::complex_of(z.re - w.re, z.im - w.im);
}
template <detail::ComplexOperand Z, detail::ComplexOperand W>
auto operator*(const Z& z, const W& w) {
    return detail::complex_of(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
}
/// The divisor is first scaled to about 1, so that its square neither overflows nor vanishes.
template <detail::ComplexOperand Z, detail::ComplexOperand W>
auto operator/(const Z& z, const W& w) {
    const auto size = fmax(fabs(w.re), fabs(w.im));
    const auto unit = detail::complex_of(w.re / size, w.im / size);
    const auto turned = z * detail::complex_of(unit.re / norm(unit), -unit.im / norm(unit));
    return detail::complex_of(turned.re / size, turned.im / size);
}

template <detail::ComplexOperand Z, Operand A>
auto operator+(const Z& z, const A& a) {
    return detail::complex_of(z.re + a, z.im);
}
template <detail::ComplexOperand Z, Operand A>
auto operator-(const Z& z, const A& a) {
    return detail::complex_of(z.re - a, z.im);
}
template <detail::ComplexOperand Z, Operand A>
auto operator*(const Z& z, const A& a) {
    return detail::complex_of(z.re * a, z.im * a);
}
template <detail::ComplexOperand Z, Operand A>
auto operator/(const Z& z, const A& a) {
    return detail::complex_of(z.re / a, z.im / a);
}
template <Operand A, detail::ComplexOperand Z>
auto operator+(const A& a, const Z& z) {
    return z + a;
}
template <Operand A, detail::ComplexOperand Z>
auto operator-(const A& a, const Z& z) {
    return -z + a;
}
template <Operand A, detail::ComplexOperand Z>
auto operator*(const A& a, const Z& z) {
    return z * a;
}
template <Operand A, detail::ComplexOperand Z>
auto operator/(const A& a, const Z& z) {
    return detail::complex_of(a, detail::TypeOf<decltype(z.im)>{}) / z;
}

template <detail::ComplexOperand Z, detail::ComplexOperand W>
    requires(Variable<Z> || Variable<W>)
Value<bool> operator==(const Z& z, const W& w) {
    return detail::either(z.re == w.re, z.im == w.im, false) != 0;
}
template <detail::ComplexOperand Z, detail::ComplexOperand W>
    requires(Variable<Z> || Variable<W>)
Value<bool> operator!=(const Z& z, const W& w) {
    return !(z == w);
}

/// Converts both parts to `T`.
template <std::floating_point T, detail::ComplexOperand Z>
auto cast(const Z& z) {
    return detail::complex_of(cast<T>(z.re), cast<T>(z.im));
}

/// On the host it rounds, as a number's `*=` does.
#define LATHE_COMPLEX_ASSIGN(symbol, op)                                                                     \
    template <detail::ComplexOperand Z, class B>                                                             \
        requires Operand<B> || detail::ComplexOperand<B>                                                     \
    Z& operator symbol(Z& z, const B& b) {                                                                   \
        if constexpr (Variable<Z>)                                                                           \
            return z = z op b;                                                                               \
        else                                                                                                 \
            return z = cast<decltype(z.re)>(z op b);                                                         \
    }
LATHE_COMPLEX_ASSIGN(+=, +)
LATHE_COMPLEX_ASSIGN(-=, -)
LATHE_COMPLEX_ASSIGN(*=, *)
LATHE_COMPLEX_ASSIGN(/=, /)
#undef LATHE_COMPLEX_ASSIGN

template <detail::ComplexOperand Z>
auto exp(const Z& z) {
    const auto result = polar(exp(z.re), z.im);
    const auto is_real_infinity = detail::either(isinf(result.re), z.im == 0, false) != 0;
    return detail::complex_of(result.re, detail::either(is_real_infinity, z.im, result.im));
}

/// The cut is along the negative reals, where the sign of a zero chooses the side, as for `sqrt`.
template <detail::ComplexOperand Z>
auto log(const Z& z) {
    return detail::complex_of(log(abs(z)), arg(z));
}

/// The larger part comes from a sum with no cancellation, and the other by dividing.
template <detail::ComplexOperand Z>
auto sqrt(const Z& z) {
    using detail::either;
    const auto is_left = z.re < 0;
    // A huge number is divided by 4 first, so that the sum cannot overflow.
    using T = detail::TypeOf<decltype(z.im)>;
    const auto is_huge = fmax(fabs(z.re), fabs(z.im)) > std::numeric_limits<T>::max() / 2;
    const auto half = z * either(is_huge, T{0.125}, T{0.5});
    const auto larger = sqrt(abs(half) + either(is_left, -half.re, half.re)) * either(is_huge, T{2}, T{1});
    const auto smaller = either(larger == 0, z.im, z.im / (2 * larger));
    const auto side = copysign(T{1}, z.im);
    return detail::complex_of(either(is_left, side * smaller, larger),
                              either(is_left, side * larger, smaller));
}

} // namespace lathe
