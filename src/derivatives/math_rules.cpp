// Each rule is written in instructions that have rules themselves, so derivatives nest.
#include "derivatives/math_rules.hpp"

#include "ir/builtins.hpp"

#include <lathe/error.hpp>

#include <numbers>

namespace lathe::detail::derivatives {
namespace {

using llvm::Value;
namespace constants = std::numbers;

/// A value with operators, so that the rules read as formulas.
struct Real {
    llvm::IRBuilderBase& b;
    Value* ir;

    [[nodiscard]] Real like(double number) const { return {b, llvm::ConstantFP::get(ir->getType(), number)}; }
    [[nodiscard]] Real apply(llvm::StringRef name) const { return {b, call_math(b, name, ir)}; }
    [[nodiscard]] Real apply(llvm::StringRef name, Real other) const {
        return {b, call_math(b, name, {ir, other.ir})};
    }
    [[nodiscard]] Real apply(llvm::Intrinsic::ID id) const { return {b, b.CreateUnaryIntrinsic(id, ir)}; }
    [[nodiscard]] Real unless_zero(Real x) const { return {b, zero_at_zero(b, x.ir, ir)}; }
    Real operator-() const { return {b, b.CreateFNeg(ir)}; }

#define LATHE_REAL_OPERATOR(symbol, Create)                                                                  \
    friend Real operator symbol(Real x, Real y) { return {x.b, x.b.Create(x.ir, y.ir)}; }                    \
    [[maybe_unused]] friend Real operator symbol(double x, Real y) { return y.like(x) symbol y; }
    LATHE_REAL_OPERATOR(+, CreateFAdd)
    LATHE_REAL_OPERATOR(-, CreateFSub)
    LATHE_REAL_OPERATOR(*, CreateFMul)
    LATHE_REAL_OPERATOR(/, CreateFDiv)
#undef LATHE_REAL_OPERATOR
};

/// It reflects what is below a half, steps up by ten, and sums the asymptotic series there.
Real digamma(Real x) {
    llvm::IRBuilderBase& b = x.b;
    Value* reflects = b.CreateFCmpOLT(x.ir, x.like(0.5).ir);
    const Real z{b, b.CreateSelect(reflects, (1 - x).ir, x.ir)};
    const Real far = 10 + z;
    const Real small = 1 / (far * far);
    Value* series = x.like(0).ir;
    for (const double term :
         {1 / 12.0, -691 / 32760.0, 1 / 132.0, -1 / 240.0, 1 / 252.0, -1 / 120.0, 1 / 12.0})
        series = ((term + Real{b, series}) * small).ir;
    Value* sum = (far.apply("log") - 0.5 / far - Real{b, series}).ir;
    for (int step = 9; step >= 0; --step) sum = b.CreateFSub(sum, (1 / (step + z)).ir);
    const Real angle = constants::pi * (x - x.apply(llvm::Intrinsic::roundeven));
    return {b, b.CreateSelect(reflects, b.CreateFSub(sum, (constants::pi / angle.apply("tan")).ir), sum)};
}

Real of_one_operand(llvm::StringRef name, Real x, Real result) {
    if (name == "rsqrt") return -0.5 * result * (result * result);
    if (name == "cbrt") return (result / (3 * x)).unless_zero(x);
    if (name == "exp") return result;
    if (name == "exp2") return constants::ln2 * result;
    if (name == "exp10") return constants::ln10 * result;
    if (name == "expm1") return x.apply("exp");
    if (name == "log") return 1 / x;
    if (name == "log2") return constants::log2e / x;
    if (name == "log10") return constants::log10e / x;
    if (name == "log1p") return 1 / (1 + x);
    if (name == "sin") return x.apply("cos");
    if (name == "cos") return -x.apply("sin");
    if (name == "tan") return 1 + result * result;
    if (name == "asin") return ((1 - x) * (1 + x)).apply("rsqrt");
    if (name == "acos") return -((1 - x) * (1 + x)).apply("rsqrt");
    if (name == "atan") return 1 / (1 + x * x);
    if (name == "sinh") return x.apply("cosh");
    if (name == "cosh") return x.apply("sinh");
    if (name == "tanh") return (1 - result) * (1 + result);
    if (name == "asinh") return 1 / x.apply("hypot", x.like(1));
    if (name == "acosh") return (-1 + x).apply("rsqrt") * (1 + x).apply("rsqrt");
    if (name == "atanh") return 1 / ((1 - x) * (1 + x));
    if (name == "erf") return 2 * constants::inv_sqrtpi * (-x * x).apply("exp");
    if (name == "erfc") return -2 * constants::inv_sqrtpi * (-x * x).apply("exp");
    if (name == "lgamma") return digamma(x);
    if (name == "tgamma") return result * digamma(x);
    throw TraceError("internal error: " + name.str() + " has no derivative");
}

/// At a base of zero an exponent below 1 makes a cusp, as in `sqrt`.
Real power_by_base(Real x, Real y) {
    llvm::IRBuilderBase& b = x.b;
    Value* zero = x.like(0).ir;
    Value* is_shallow = b.CreateFCmpOLT(y.ir, y.like(1).ir);
    Value* is_cusp = b.CreateAnd(is_shallow, b.CreateFCmpOEQ(x.ir, zero));
    return {b, b.CreateSelect(is_cusp, zero, (y * x.apply("pow", -1 + y)).ir)};
}

} // namespace

Value* zero_at_zero(llvm::IRBuilderBase& builder, Value* x, Value* slope) {
    Value* zero = llvm::ConstantFP::getZero(x->getType());
    return builder.CreateSelect(builder.CreateFCmpOEQ(x, zero), zero, slope);
}

Value* math_partial(llvm::IRBuilderBase& builder, llvm::StringRef name, unsigned operand, MathCall call) {
    const Real x{builder, call.first};
    const Real y{builder, call.second};
    const Real result{builder, call.result};
    const bool by_first = operand == 0;
    if (name == "pow") return by_first ? power_by_base(x, y).ir : (result * x.apply("log")).unless_zero(x).ir;
    if (name == "hypot") return ((by_first ? x : y) / result).unless_zero(result).ir;
    if (name == "atan2") {
        const Real radius = x.apply("hypot", y);
        return ((by_first ? y : -x) / radius / radius).unless_zero(radius).ir;
    }
    if (name == "fmod" || name == "remainder")
        return by_first ? x.like(1).ir : ((result - x) / y).apply(llvm::Intrinsic::roundeven).ir;
    return of_one_operand(name, x, result).ir;
}

} // namespace lathe::detail::derivatives
