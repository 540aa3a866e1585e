// The <cmath> functions: LLVM's intrinsics where those are exact, and otherwise each target's library.
#include "trace/tracer.hpp"

#include "support/floating_point.hpp"

#include <llvm/ADT/StringSwitch.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using Builder = llvm::IRBuilderBase;
using Operands = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

Intrinsic::ID exact_intrinsic(llvm::StringRef name) {
    return llvm::StringSwitch<Intrinsic::ID>(name)
        .Case("sqrt", Intrinsic::sqrt)
        .Case("fabs", Intrinsic::fabs)
        .Case("copysign", Intrinsic::copysign)
        .Case("fma", Intrinsic::fma)
        .Case("floor", Intrinsic::floor)
        .Case("ceil", Intrinsic::ceil)
        .Case("trunc", Intrinsic::trunc)
        .Case("round", Intrinsic::round)
        .Cases({"rint", "nearbyint"}, Intrinsic::roundeven)
        .Case("fmin", Intrinsic::minimumnum)
        .Case("fmax", Intrinsic::maximumnum)
        .Case("fminimum", Intrinsic::minimum)
        .Case("fmaximum", Intrinsic::maximum)
        .Default(Intrinsic::not_intrinsic);
}

Value* number(const Value* like, double value) { return llvm::ConstantFP::get(like->getType(), value); }

Value* bits_of(Builder& b, Value* value) {
    return b.CreateBitCast(value, b.getIntNTy(value->getType()->getScalarSizeInBits()));
}

/// A result that was made from bits, with the derivative of a number that is close to it.
Value* sloped_like(Builder& b, Value* result, Value* close) {
    return call_derived(b, result, {close, number(close, 1)});
}

/// A step in the bits of `from`, which works for every format. `x` and `y` are the operands, widened.
Value* next_after(Builder& b, Value* from, Value* to, Value* x, Value* y) {
    llvm::IntegerType* type = b.getIntNTy(from->getType()->getScalarSizeInBits());
    Value* zero = llvm::ConstantFP::getZero(x->getType());
    Value* bits = b.CreateBitCast(from, type);
    Value* away_from_zero = b.CreateICmpEQ(b.CreateFCmpOLT(x, y), b.CreateFCmpOGT(x, zero));
    Value* stepped = b.CreateAdd(bits, b.CreateSelect(away_from_zero, llvm::ConstantInt::get(type, 1),
                                                      llvm::ConstantInt::getAllOnesValue(type)));
    Value* smallest = b.CreateOr(b.CreateAnd(b.CreateBitCast(to, type), type->getSignBit()), 1);
    Value* next =
        b.CreateBitCast(b.CreateSelect(b.CreateFCmpOEQ(x, zero), smallest, stepped), from->getType());
    Value* unmoved = b.CreateSelect(b.CreateFCmpUNO(x, x), from, to);
    return b.CreateSelect(b.CreateFCmpONE(x, y), next, unmoved);
}

/// A few multiplications are faster than `pow`, and well within its limit of error.
Value* small_power(Builder& b, Value* base, const Value* exponent) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(exponent);
    Value* power = base;
    for (int n = 1; constant && n <= 5; ++n, power = b.CreateFMul(power, base))
        if (constant->isExactlyValue(n)) return power;
    return nullptr;
}

/// Whether the operand is an integer that `type` may not hold.
bool may_round(Tracer& tracer, Handle operand, Scalar type) {
    if (is_floating(operand.type) || info_of(operand.type).size < info_of(type).size) return false;
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(tracer.value(operand));
    if (!constant) return true;
    llvm::APFloat rounded(type == Scalar::bf16 ? llvm::APFloat::BFloat()
                                               : tracer.value_type(type)->getFltSemantics());
    return rounded.convertFromAPInt(constant->getValue(), is_signed_integer(operand.type),
                                    llvm::APFloat::rmNearestTiesToEven) != llvm::APFloat::opOK;
}

/// `pow`, where the exponent is an integer that may lose its low bits in `type`. Its parity gives the sign.
/// The rest of what was lost matters only for a base so near 1 that `base ^ lost` is `1 + lost * (base - 1)`;
/// for any other the power is zero or infinite, and the factor need only stay positive and finite.
Value* integer_power(Tracer& tracer, Value* base, Handle exponent, Scalar type) {
    auto& b = tracer.builder;
    Value* whole = tracer.value(exponent);
    Value* rounded = tracer.value(exponent, type);
    Value* lost = b.CreateSub(whole, convert_value(tracer, rounded, type, exponent.type));
    Value* size = b.CreateUnaryIntrinsic(Intrinsic::fabs, base);
    Value* excess = b.CreateFSub(b.CreateMinimumNum(size, number(base, 2)), number(base, 1));
    Value* factor = b.CreateFMA(b.CreateSIToFP(lost, base->getType()), excess, number(base, 1));
    Value* power = call_math(b, "pow", {size, rounded});
    power = b.CreateFMul(power, b.CreateMaximumNum(factor, number(base, 0.5)));
    power = b.CreateSelect(b.CreateIsNotNull(b.CreateAnd(whole, 1)), b.CreateCopySign(power, base), power);
    // The steps above have a kink at a base of zero, which the power lacks.
    return sloped_like(b, power, call_math(b, "pow", {base, rounded}));
}

/// Far below zero the result vanishes, with a sign that alternates, and which some libraries drop.
Value* gamma(Builder& b, Value* x) {
    const auto floor = [&](Value* value) { return b.CreateUnaryIntrinsic(Intrinsic::floor, value); };
    Value* result = call_math(b, "tgamma", x);
    Value* pairs = b.CreateFMul(floor(x), number(x, 0.5));
    Value* zero = b.CreateSelect(b.CreateFCmpOEQ(pairs, floor(pairs)), number(x, 0), number(x, -0.0));
    return b.CreateSelect(b.CreateFCmpOEQ(result, number(x, 0)), zero, result);
}

/// `bound` if `x` is past it, and otherwise `x`, even a NaN or the other zero.
Value* limit(Builder& b, Value* x, Value* bound, bool is_lower) {
    // NVIDIA has one instruction for these two, which differ from the comparison only at such bounds.
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(bound);
        constant && !constant->isZero() && !constant->isNaN())
        return is_lower ? b.CreateMaximum(x, bound) : b.CreateMinimum(x, bound);
    return b.CreateSelect(is_lower ? b.CreateFCmpOLT(x, bound) : b.CreateFCmpOGT(x, bound), bound, x);
}

/// What `std::lerp` promises: exact at both ends, monotonic, constant between equal ends, and finite between
/// finite ones. The difference of ends with opposite signs may overflow, so those are weighted. For others
/// the sum may round past the far end, and is held to the side of it that `t` is on.
Value* interpolate(Builder& b, Value* from, Value* to, Value* t) {
    Value* zero = number(t, 0);
    Value* one = number(t, 1);
    const auto spans_zero = [&](Value* low, Value* high) {
        Value* below = b.CreateFCmpOLE(low, zero);
        return b.CreateAnd(below, b.CreateFCmpOGE(high, zero));
    };
    Value* rises_through_zero = spans_zero(from, to);
    Value* weighted = b.CreateOr(rises_through_zero, spans_zero(to, from));
    Value* start = b.CreateSelect(weighted, b.CreateFMul(b.CreateFSub(one, t), from), from);
    Value* distance = b.CreateSelect(weighted, to, b.CreateFSub(to, from));
    Value* sum = b.CreateFAdd(start, b.CreateFMul(t, distance));

    Value* is_beyond = b.CreateFCmpOGT(t, one);
    Value* belongs_above = b.CreateICmpEQ(is_beyond, b.CreateFCmpOGT(to, from));
    Value* is_below = b.CreateFCmpOLT(sum, to);
    Value* is_end = b.CreateSelect(belongs_above, is_below, b.CreateFCmpOGT(sum, to));
    is_end = b.CreateOr(is_end, b.CreateFCmpOEQ(t, one));
    is_end = b.CreateOr(is_end, b.CreateFCmpOEQ(from, to));
    Value* result = b.CreateSelect(b.CreateAnd(is_end, b.CreateNot(weighted)), to, sum);
    return call_derived(b, result, {from, b.CreateFSub(one, t), to, t, t, b.CreateFSub(to, from)});
}

/// `fma` of 16-bit numbers that have been widened, rounded to odd so that rounding to 16 bits is harmless.
/// Their product is exact in a `float`, so Knuth's two-sum gives what the sum has lost.
Value* fma_to_odd(Builder& b, Operands x) {
    Value* product = b.CreateFMul(x[0], x[1]);
    Value* sum = b.CreateFMA(x[0], x[1], x[2]);
    Value* addend = b.CreateFSub(sum, product);
    Value* lost = b.CreateFSub(product, b.CreateFSub(sum, addend));
    lost = b.CreateFAdd(lost, b.CreateFSub(x[2], addend));
    Value* bits = bits_of(b, sum);
    Value* grew = b.CreateLShr(b.CreateXor(bits, bits_of(b, lost)), 31);
    Value* odd = b.CreateBitCast(b.CreateOr(b.CreateSub(bits, grew), 1), sum->getType());
    // Where the product overflows, `lost` is a NaN, and the sum is exact or far too large.
    return b.CreateSelect(b.CreateFCmpONE(lost, number(sum, 0)), odd, sum);
}

/// A target that has no instruction for it works in `float`.
Value* fma_in_16_bits(Tracer& tracer, Operands narrow, Operands wide, Scalar type) {
    auto& b = tracer.builder;
    const bool is_half = type == Scalar::f16;
    llvm::SmallVector<Value*, 3> x;
    for (Value* operand : narrow) x.push_back(is_half ? operand : b.CreateBitCast(operand, b.getBFloatTy()));
    Value* native = b.CreateBitCast(b.CreateFMA(x[0], x[1], x[2]), tracer.value_type(type));
    Value* portable = convert_value(tracer, fma_to_odd(b, wide), Scalar::f32, type);
    const Handle is_native = trace::target_has(is_half ? Capability::fma_f16 : Capability::fma_bf16);
    Value* result = b.CreateSelect(tracer.value(is_native), native, portable);
    return sloped_like(b, result, b.CreateFMA(wide[0], wide[1], wide[2]));
}

/// On their bits, since widening a NaN may lose its sign.
Value* copysign_in_16_bits(Builder& b, Value* size, Value* sign) {
    Value* magnitude = b.CreateAnd(bits_of(b, size), 0x7FFF);
    return b.CreateBitCast(b.CreateOr(magnitude, b.CreateAnd(bits_of(b, sign), 0x8000)), size->getType());
}

Value* apply(Builder& b, llvm::StringRef name, Operands x) {
    if (const Intrinsic::ID intrinsic = exact_intrinsic(name))
        return b.CreateIntrinsic(x[0]->getType(), intrinsic, x);
    if (name == "clamp") return limit(b, limit(b, x[0], x[1], true), x[2], false);
    if (name == "lerp") return interpolate(b, x[0], x[1], x[2]);
    if (name == "tgamma") return gamma(b, x[0]);
    if (name == "fdim") {
        Value* difference = b.CreateFSub(x[0], x[1]);
        return b.CreateSelect(b.CreateFCmpOLE(x[0], x[1]), number(difference, 0), difference);
    }
    if (Value* power = name == "pow" ? small_power(b, x[0], x[1]) : nullptr) return power;
    return call_math(b, name, x);
}

/// In these functions an operand's last bit can decide the whole result. So an integer that may round
/// makes them work in `double`, as the standard library's do.
Scalar type_to_work_in(Tracer& tracer, llvm::StringRef name, Scalar type, llvm::ArrayRef<Handle> operands) {
    const Scalar taken_as = name == "fma" ? type : working_type(type);
    const auto rounds = [&](Handle operand) { return may_round(tracer, operand, taken_as); };
    const bool is_exact = llvm::is_contained({"fmod", "remainder", "fdim", "fma", "nextafter"}, name);
    return is_exact && llvm::any_of(operands, rounds) ? Scalar::f64 : working_type(type);
}

Value* compute(Tracer& tracer, llvm::StringRef name, Scalar type, llvm::ArrayRef<Handle> operands) {
    auto& b = tracer.builder;
    const Scalar working = type_to_work_in(tracer, name, type, operands);
    const auto converted = [&](Scalar to) {
        llvm::SmallVector<Value*, 3> values;
        for (const Handle operand : operands) values.push_back(tracer.value(operand, to));
        return values;
    };
    const auto wide = converted(working);
    const bool is_short = info_of(type).size == 2;
    if (name == "nextafter" || (is_short && name == "copysign")) {
        const auto x = converted(type);
        if (name == "nextafter") return sloped_like(b, next_after(b, x[0], x[1], wide[0], wide[1]), wide[0]);
        return sloped_like(b, copysign_in_16_bits(b, x[0], x[1]), b.CreateCopySign(wide[0], wide[1]));
    }
    if (is_short && name == "fma" && working == Scalar::f32)
        return fma_in_16_bits(tracer, converted(type), wide, type);
    Value* result = name == "pow" && may_round(tracer, operands[1], working)
                        ? integer_power(tracer, wide[0], operands[1], working)
                        : apply(b, name, wide);
    return convert_value(tracer, result, working, type);
}

} // namespace

Handle trace::math(std::string_view name, Scalar type, std::initializer_list<Handle> operands) {
    const DefaultFloatingPoint environment;
    Tracer& tracer = Tracer::current();
    return tracer.handle(compute(tracer, name, type, operands), type);
}

} // namespace lathe::detail
