// Finds a value's bin among equal ones, exactly.
//
// The bin is floor((x - low) * bins / (high - low)). Rounded arithmetic gives that to within a few units in
// the last place, which nearly always settles it. For a value nearer than that to an edge, each difference
// and product is kept as two numbers, the rounded result and what rounding took from it, and the sign of
// their exact sum says which side the value is on.
#pragma once

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/math.hpp>

namespace lathe::detail {

/// Knuth's two-sum: the rounded sum, and what it lacks.
template <std::floating_point T>
std::array<Value<T>, 2> exact_sum(const Value<T>& a, const Value<T>& b) {
    const Value<T> sum = a + b;
    const Value<T> part = sum - a;
    return {sum, Value<T>{(a - (sum - part)) + (b - part)}};
}

/// Appends terms whose sum is exactly `a * whole`, for a `whole` from 0 up to 2^48.
template <std::floating_point T>
void append_product(std::vector<Var<T>>& terms, const Value<T>& a, const Value<Index>& whole) {
    const auto append = [&](const Value<Index>& factor) {
        const Value<T> product = a * cast<T>(factor);
        terms.emplace_back(product);
        terms.emplace_back(fma(a, cast<T>(factor), -product));
    };
    if constexpr (sizeof(T) == 8) {
        append(whole);
    } else {
        constexpr Index low_digits = (1 << std::numeric_limits<T>::digits) - 1;
        append(whole & ~low_digits);
        append(whole & low_digits);
    }
}

/// Each pass keeps the exact sum, but moves it into the last term and leaves only rounding errors in the
/// others. It ends when those are too small to change the sign.
template <std::floating_point T>
Value<bool> sum_is_negative(std::vector<Var<T>>& terms) {
    Var<bool> unsure = true;
    while_([&] { return unsure; }, [&] {
        Var<T> errors;
        for (std::size_t n = 1; n < terms.size(); ++n) {
            const auto [sum, error] = exact_sum<T>(terms[n - 1], terms[n]);
            terms[n] = sum;
            terms[n - 1] = error;
            errors += fabs(error);
        }
        unsure = 2 * errors > fabs(terms.back());
    });
    return terms.back() < 0;
}

/// Whether `(x - low) * bins < (high - low) * edge`.
template <std::floating_point T>
Value<bool> is_below_edge(const Value<T>& x, const Value<T>& low, const Value<T>& high,
                          const Value<Index>& bins, const Value<Index>& edge) {
    std::vector<Var<T>> terms;
    for (const Value<T>& part : exact_sum<T>(x, -low)) append_product(terms, part, bins);
    for (const Value<T>& part : exact_sum<T>(low, -high)) append_product(terms, part, edge);
    return sum_is_negative(terms);
}

/// Gives -1 for a value outside the range, or a NaN.
template <std::floating_point T>
struct BinOf : LibraryFunction {
    Value<Index> operator()(const Value<T>& x, const Value<T>& low, const Value<T>& high,
                            const Value<Index>& bins) const {
        // Five roundings make the estimate, and a sixth each bound, of half an epsilon at most.
        constexpr T margin = 4 * std::numeric_limits<T>::epsilon();
        const Value<T> estimate = (x - low) / (high - low) * cast<T>(bins);
        const Value<bool> inside = select(x >= low, x < high, false);
        Var<Index> first = select(inside, cast<Index>(estimate * (1 - margin)), -1);
        Var<Index> last = select(inside, min(cast<Index>(estimate * (1 + margin)), bins - 1), -1);
        while_([&] { return first < last; }, [&] {
            const Value<Index> middle = (first + last + 1) >> 1;
            if_(is_below_edge(x, low, high, bins, middle), [&] { last = middle - 1; }).else_([&] {
                first = middle;
            });
        });
        return last;
    }
};

} // namespace lathe::detail
