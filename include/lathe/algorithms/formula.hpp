// Code over kernel values that an algorithm is given: an expression, an operator or an epilogue.
//
// It is traced apart from any kernel, as a `Function` is, and a kernel that uses it is kept under its
// identity. The library's own formulas are traced once. A user's lambda may read anything, even with no
// captures, so it is traced at each call, and is known by what that gives.
#pragma once

#include <lathe/dsl/function.hpp>

#include <atomic>

namespace lathe::detail {

/// Sets `number`, if it is zero, to one that no other has, and gives it.
LATHE_API std::uint64_t numbered(std::atomic<std::uint64_t>& number);

/// A number for these types, which is never zero. An address would not do, since a plug-in may be unloaded.
template <class... Identity>
std::uint64_t number_for() {
    static std::atomic<std::uint64_t> number{0};
    return numbered(number);
}

/// The base of the library's own function objects, which trace the same each time.
struct LibraryFunction {};
template <class F>
inline constexpr bool is_librarys = std::derived_from<F, LibraryFunction>;

/// What a formula of the library's is known by. A user's has zeros.
struct FormulaName {
    std::uint64_t number = 0;
    Index variant = 0;
};

namespace trace {

LATHE_API std::shared_ptr<const TracedFunction> formula(const char* algorithm, FormulaName name,
                                                        std::span<const ParameterInfo> parameters, Body body);

} // namespace trace

class Formula {
public:
    Formula() = default;
    /// `body` takes its parameters from the trace, by number.
    Formula(const char* algorithm, FormulaName name, std::span<const ParameterInfo> parameters, Body body)
        : traced_{trace::formula(algorithm, name, parameters, body)}, is_users_{name.number == 0} {}

    template <KernelParameter... P, std::invocable<P&...> F>
    static Formula of(const char* algorithm, bool is_users, F body) {
        static constexpr ParameterInfo parameters[] = {ParameterTraits<P>::info...};
        auto call = [&] { call_with_parameters<void, P...>(body); };
        return {algorithm, {is_users ? 0 : number_for<F>()}, parameters, call};
    }

    /// It may change the variables.
    template <KernelParameter... P>
    void operator()(const P&... arguments) const {
        trace::call(traced_, std::array{argument_view(arguments)...});
    }

    [[nodiscard]] const std::shared_ptr<const TracedFunction>& traced() const { return traced_; }
    [[nodiscard]] bool is_users() const { return is_users_; }

private:
    std::shared_ptr<const TracedFunction> traced_;
    bool is_users_ = false;
};

} // namespace lathe::detail
