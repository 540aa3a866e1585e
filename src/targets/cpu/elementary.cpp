// Each polynomial is close to the best of its degree on its interval, and errs by under a quarter of a unit
// in the last place.
#include "targets/cpu/elementary.hpp"

#include <llvm/IR/IntrinsicsX86.h>

#include <cmath>
#include <numbers>

namespace lathe::detail {
namespace {

using llvm::Value;
using Operands = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

constexpr long double ln2 = std::numbers::ln2_v<long double>;

/// An instruction of AVX-512 that takes the operands, then a mask and a rounding mode.
Value* masked_instruction(VectorBuilder& b, Intrinsic::ID id, Operands operands, Value* immediate = nullptr) {
    const unsigned lanes = 512 / operands[0]->getType()->getScalarSizeInBits();
    return b.in_pieces(lanes, operands, [&](Operands piece) {
        constexpr int current_rounding = 4;
        llvm::SmallVector<Value*> all(piece);
        if (immediate) all.push_back(immediate);
        all.append({piece[0], b.getIntN(lanes, (1U << lanes) - 1), b.getInt32(current_rounding)});
        return b.CreateIntrinsic(id, all);
    });
}

} // namespace

Value* Elementary::multiply_add(Value* a, Value* b, Value* c) {
    return b_.host.has_fma() ? b_.CreateFMA(a, b, c) : b_.CreateFAdd(b_.CreateFMul(a, b), c);
}

Value* Elementary::polynomial(Value* x, llvm::ArrayRef<double> for_float, llvm::ArrayRef<double> for_double) {
    Value* total = nullptr;
    for (const double coefficient : llvm::reverse(is_float_ ? for_float : for_double))
        total = total ? multiply_add(total, x, number(coefficient)) : number(coefficient);
    return total;
}

/// A NaN stays.
Value* Elementary::clamp(Value* x, double low, double high) {
    x = b_.CreateSelect(b_.CreateFCmpOLT(x, number(low)), number(low), x);
    return b_.CreateSelect(b_.CreateFCmpOGT(x, number(high)), number(high), x);
}

Value* Elementary::bits_of(Value* x) {
    return b_.CreateBitCast(x, b_.wide(b_.getIntNTy(is_float_ ? 32 : 64)));
}

/// For a normal result. Adding `rounder` leaves a whole number in the low bits.
Value* Elementary::power_of_two(Value* whole) {
    Value* biased = b_.CreateFAdd(whole, b_.CreateFAdd(rounder(), number(is_float_ ? 127 : 1023)));
    return b_.CreateBitCast(b_.CreateShl(bits_of(biased), is_float_ ? 23 : 52), type_);
}

/// `x * 2 ^ whole`, which may overflow or be subnormal.
Value* Elementary::scale(Value* x, Value* whole) {
    if (b_.host.has_masks())
        return masked_instruction(b_,
                                  is_float_ ? Intrinsic::x86_avx512_mask_scalef_ps_512
                                            : Intrinsic::x86_avx512_mask_scalef_pd_512,
                                  {x, whole});
    Value* half = b_.CreateFSub(multiply_add(whole, number(0.5), rounder()), rounder());
    Value* partly = b_.CreateFMul(x, power_of_two(half));
    return b_.CreateFMul(partly, power_of_two(b_.CreateFSub(whole, half)));
}

/// Cody and Waite's reduction: the head of ln 2 is so short that its multiples are exact.
Elementary::Parts Elementary::in_multiples_of_ln2(Value* x) {
    const double head = is_float_ ? 0x1.62e4p-1 : 0x1.62e42fefa2p-1;
    const double tail = is_float_ ? 1.4286068203094173e-06 : 7.371002565167799e-13;
    Value* whole = b_.CreateFSub(multiply_add(x, number(std::numbers::log2e), rounder()), rounder());
    return {whole, multiply_add(whole, number(-tail), multiply_add(whole, number(-head), x))};
}

/// Within ln 2 / 2 of zero.
Value* Elementary::small_expm1(Value* x) {
    Value* series = polynomial(x, {0.499999981, 0.166665432, 0.0416672025, 0.00836658098, 0.00138824453},
                               {0.5, 0.16666666666666677, 0.041666666666666505, 0.008333333333321606,
                                0.0013888888888962975, 0.00019841269886209555, 2.4801587171683886e-05,
                                2.7557244102795492e-06, 2.7557403087696633e-07, 2.5109081822435193e-08,
                                2.0875279572713852e-09});
    return multiply_add(b_.CreateFMul(x, x), series, x);
}

Value* Elementary::exp(Value* x) {
    const auto [whole, rest] = in_multiples_of_ln2(is_float_ ? clamp(x, -105, 89) : clamp(x, -747, 710));
    return scale(b_.CreateFAdd(small_expm1(rest), number(1)), whole);
}

Value* Elementary::exp2(Value* x) {
    x = is_float_ ? clamp(x, -151, 128) : clamp(x, -1076, 1024);
    Value* whole = b_.CreateFSub(b_.CreateFAdd(x, rounder()), rounder());
    Value* rest = b_.CreateFMul(b_.CreateFSub(x, whole), number(std::numbers::ln2));
    return scale(b_.CreateFAdd(small_expm1(rest), number(1)), whole);
}

/// `e / (e + 2)`, where `e` is `expm1(2 |x|)`.
Value* Elementary::tanh(Value* x) {
    constexpr double rounds_to_one = 20;
    Value* size = clamp(b_.CreateUnaryIntrinsic(Intrinsic::fabs, x), -1, rounds_to_one);
    const auto [whole, rest] = in_multiples_of_ln2(b_.CreateFAdd(size, size));
    Value* power = power_of_two(whole);
    Value* excess = multiply_add(small_expm1(rest), power, b_.CreateFSub(power, number(1)));
    return b_.CreateCopySign(b_.CreateFDiv(excess, b_.CreateFAdd(excess, number(2))), x);
}

/// `rest` is from -1/4 up to 1/2. Where the logarithm is not finite, it is `whole + rest`.
Elementary::Parts Elementary::split(Value* x) {
    if (!b_.host.has_masks()) return split_by_bits(x);
    const auto exponent = [&](Value* of) {
        return masked_instruction(b_,
                                  is_float_ ? Intrinsic::x86_avx512_mask_getexp_ps_512
                                            : Intrinsic::x86_avx512_mask_getexp_pd_512,
                                  of);
    };
    constexpr int from_three_quarters = 0b0011;
    constexpr int nan_if_negative = 0b1100;
    Value* mantissa = masked_instruction(
        b_, is_float_ ? Intrinsic::x86_avx512_mask_getmant_ps_512 : Intrinsic::x86_avx512_mask_getmant_pd_512,
        x, b_.getInt32(from_three_quarters | nan_if_negative));
    Value* of_x = exponent(x);
    return {b_.CreateFSub(of_x, exponent(mantissa)), b_.CreateFSub(mantissa, number(1))};
}

Elementary::Parts Elementary::split_by_bits(Value* x) {
    const unsigned fraction_bits = is_float_ ? 23 : 52;
    Value* is_subnormal = b_.CreateFCmpOLT(x, number(is_float_ ? 0x1p-126 : 0x1p-1022));
    Value* bits = bits_of(b_.CreateFMul(x, b_.CreateSelect(is_subnormal, number(0x1p64), number(1))));
    Value* octaves = b_.CreateAShr(b_.CreateSub(bits, bits_of(number(0.75))), fraction_bits);
    Value* mantissa = b_.CreateBitCast(b_.CreateSub(bits, b_.CreateShl(octaves, fraction_bits)), type_);
    Value* whole = b_.CreateSIToFP(b_.CreateTrunc(octaves, b_.wide(b_.getInt32Ty())), type_);
    whole = b_.CreateFSub(whole, b_.CreateSelect(is_subnormal, number(64), number(0)));
    whole = b_.CreateSelect(b_.CreateFCmpOLT(x, number(HUGE_VAL)), whole, x);
    whole = b_.CreateSelect(b_.CreateFCmpOEQ(x, number(0)), number(-HUGE_VAL), whole);
    whole = b_.CreateSelect(b_.CreateFCmpOLT(x, number(0)), llvm::ConstantFP::getQNaN(type_), whole);
    return {whole, b_.CreateFSub(mantissa, number(1))};
}

/// `2 atanh(s)` for `s = x / (2 + x)`. Its first term is written `x - s * x`, as `x` is exact.
Value* Elementary::small_log1p(Value* x) {
    Value* s = b_.CreateFDiv(x, b_.CreateFAdd(x, number(2)));
    Value* square = b_.CreateFMul(s, s);
    Value* series =
        polynomial(square, {0.666669474, 0.399578249, 0.303605731},
                   {0.666666666666666, 0.40000000000055946, 0.2857142855600691, 0.22222224276214242,
                    0.18181667088533135, 0.15391072410281534, 0.13174262376780832, 0.13838562145186276});
    return multiply_add(s, multiply_add(square, series, b_.CreateFNeg(x)), x);
}

/// The logarithm that is `per_octave` at 2.
Value* Elementary::scaled_log(Value* x, long double per_octave) {
    auto [whole, rest] = split(x);
    Value* octave = number(static_cast<double>(per_octave));
    if (per_octave == ln2) return multiply_add(whole, octave, small_log1p(rest));
    // The other bases round once more, and cannot spare the bit that cancels when `rest` is large.
    Value* is_large = b_.CreateFCmpOGT(rest, number(std::numbers::sqrt2 - 1));
    whole = b_.CreateSelect(is_large, b_.CreateFAdd(whole, number(1)), whole);
    rest = b_.CreateSelect(is_large, multiply_add(rest, number(0.5), number(-0.5)), rest);
    Value* natural = small_log1p(rest);
    const long double factor = per_octave / ln2;
    const double head = is_float_ ? static_cast<float>(factor) : static_cast<double>(factor);
    Value* lost = b_.CreateFMul(natural, number(static_cast<double>(factor - head)));
    return multiply_add(whole, octave, multiply_add(natural, number(head), lost));
}

Value* Elementary::log(Value* x) { return scaled_log(x, ln2); }
Value* Elementary::log2(Value* x) { return scaled_log(x, 1); }
Value* Elementary::log10(Value* x) { return scaled_log(x, ln2 * std::numbers::log10e_v<long double>); }

/// `sin(size + quarters * pi / 2)`, from the sine or the cosine of what is left of `size` within an eighth of
/// a turn. So both reach 1 exactly, and a kernel that takes both shares nearly all the work. Pi is the sum of
/// three numbers.
Value* Elementary::turned_sine(Value* size, int quarters) {
    constexpr std::array for_float{0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49};
    constexpr std::array for_double{0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109};
    Value* rounded = multiply_add(size, number(2 * std::numbers::inv_pi), rounder());
    Value* whole = b_.CreateFSub(rounded, rounder());
    Value* rest = size;
    for (const double part : is_float_ ? for_float : for_double)
        rest = multiply_add(whole, number(-part / 2), rest);
    Value* square = b_.CreateFMul(rest, rest);
    Value* odd = polynomial(square, {-0.166666644, 0.00833270073, -0.000195778221},
                            {-0.16666666666666663, 0.0083333333333304328, -0.00019841269835993691,
                             2.7557315713678389e-06, -2.5051052396924239e-08, 1.5912517607074253e-10});
    Value* even = polynomial(square, {-0.5, 0.0416666487, -0.00138874836, 2.44503665e-05},
                             {-0.5, 0.04166666666666663, -0.0013888888888879019, 2.4801587292355103e-05,
                              -2.7557315110678615e-07, 2.0875815939440813e-09, -1.1363907062675671e-11});
    Value* sine = multiply_add(b_.CreateFMul(odd, square), rest, rest);
    Value* cosine = multiply_add(even, square, number(1));

    Value* quadrant = bits_of(rounded);
    quadrant = b_.CreateAdd(quadrant, llvm::ConstantInt::get(quadrant->getType(), quarters));
    Value* result = b_.CreateSelect(b_.CreateIsNull(b_.CreateAnd(quadrant, 1)), sine, cosine);
    Value* sign = b_.CreateShl(b_.CreateAnd(quadrant, 2), type_->getScalarSizeInBits() - 2);
    return b_.CreateBitCast(b_.CreateXor(bits_of(result), sign), type_);
}

Value* Elementary::sin(Value* x) {
    Value* sine = turned_sine(b_.CreateUnaryIntrinsic(Intrinsic::fabs, x), 0);
    Value* sign = b_.CreateAnd(bits_of(x), bits_of(number(-0.0)));
    return b_.CreateBitCast(b_.CreateXor(bits_of(sine), sign), type_);
}

Value* Elementary::cos(Value* x) { return turned_sine(b_.CreateUnaryIntrinsic(Intrinsic::fabs, x), 1); }

} // namespace lathe::detail
