// Combines two totals with the user's operator, and lets the sanitizer try it against the laws it must keep.
#pragma once

#include <lathe/algorithms/formula.hpp>
#include <lathe/algorithms/narrowing.hpp>

namespace lathe::detail {

namespace trace {

LATHE_API bool is_sanitized();

/// Fails, with that problem, unless the first two variables are equal, but for what rounding could do to
/// numbers as large as those in all four.
LATHE_API void require_alike(std::array<Place, 4> variables, std::span<const Field> fields,
                             const char* problem);

} // namespace trace

/// A scan keeps its elements' order, and a reduction does not.
enum class Laws : std::uint8_t { associative, commutative_too };

/// Whether a total would stop growing if many terms were added to it one by one.
template <Element T>
inline constexpr bool stalls = SixteenBitFloats<T>;

struct Add : LibraryFunction {
    auto operator()(const auto& a, const auto& b) const { return a + b; }
    static bool is_addition() { return true; }
};

/// The operator may change its operands. Its arithmetic may promote a type of under 32 bits, but nothing else
/// in its result may need more room than `T` has.
template <Element T, std::copy_constructible Combine>
Var<T> combined(Combine& combine, Var<T>& a, Var<T>& b) {
    const auto result = combine(a, b);
    using C = ComponentOf<T>;
    using Widest = std::conditional_t<(sizeof(C) >= 4 || !ScalarElement<C>), C,
                                      std::conditional_t<std::integral<C>, int, float>>;
    require_room<Widest, typename decltype(Var(result))::Type>();
    return stored_as<T>(result);
}

/// An operator on totals, with its type erased.
template <Element T>
class Combiner {
public:
    template <std::copy_constructible Combine>
    Combiner(const char* algorithm, Combine combine)
        : is_addition_{std::same_as<Combine, Add> && !has_users_operators<T>} {
        const auto apply = [&](Var<T>& total, Var<T>& a, Var<T>& b) { total = combined(combine, a, b); };
        formula_ = Formula::of<Var<T>, Var<T>, Var<T>>(
            algorithm, !is_librarys<Combine> || has_users_operators<T>, apply);
    }

    Var<T> operator()(Laws laws, const Var<T>& a, const Var<T>& b) const {
        Var<T> result = apply(a, b);
        if (!formula_.is_users() || !trace::is_sanitized()) return result;
        const auto require_alike = [&](const Var<T>& x, const Var<T>& y, const char* problem) {
            trace::require_alike({x.lathe_place(), y.lathe_place(), a.lathe_place(), b.lathe_place()},
                                 fields_of<T>(), problem);
        };
        require_alike(apply(result, b), apply(a, apply(b, b)), "this operator is not associative");
        if (laws == Laws::commutative_too)
            require_alike(result, apply(b, a), "this operator is not commutative, as that of reduce must be");
        return result;
    }

    [[nodiscard]] const Formula& formula() const { return formula_; }
    /// Of numbers, so that it is commutative.
    [[nodiscard]] bool is_addition() const { return is_addition_; }

private:
    Var<T> apply(Var<T> a, Var<T> b) const {
        Var<T> total;
        formula_(total, a, b);
        return total;
    }

    Formula formula_;
    bool is_addition_;
};

} // namespace lathe::detail
