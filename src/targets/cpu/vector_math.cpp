// Chooses how each of <cmath>'s functions is computed: in line if it is common, and otherwise by the library.
#include "targets/cpu/vector_math.hpp"

#include "targets/cpu/elementary.hpp"
#include "targets/cpu/host.hpp"
#include "targets/cpu/math_library.hpp"

#include <llvm/IR/IntrinsicsX86.h>

#include <cmath>
#include <numbers>

namespace lathe::detail {
namespace {

using llvm::Value;
using Operands = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

class Math {
public:
    Math(VectorBuilder& builder, llvm::StringRef name, Operands operands, Value* mask)
        : b_{builder}, name_{name}, operands_{operands}, mask_{mask}, x_{operands.front()},
          type_{x_->getType()}, inline_{builder, type_} {}

    Value* compute(bool fast) {
        const bool is_float = type_->getScalarType()->isFloatTy();
        if (name_ == "rsqrt")
            return is_float && b_.host.has_masks() ? refined_rsqrt()
                                                   : b_.CreateFDiv(number(1), apply(Intrinsic::sqrt, x_));
        if (name_ == "cbrt") return refined_cbrt();
        if (name_ == "exp") return inline_.exp(x_);
        if (name_ == "exp2") return inline_.exp2(x_);
        if (name_ == "tanh") return inline_.tanh(x_);
        if (name_ == "log") return inline_.log(x_);
        if (name_ == "log2") return inline_.log2(x_);
        if (name_ == "log10") return inline_.log10(x_);
        if ((name_ == "sin" || name_ == "cos") && b_.host.has_fma()) return sine();
        if (name_ == "pow" && is_float) return power(fast ? type_ : b_.wide(b_.getDoubleTy()));
        if (name_ == "tgamma" && is_float) return gamma();
        if ((name_ == "fmod" || name_ == "remainder") && b_.host.has_fma()) return exact_remainder();
        return call_library(b_, name_, operands_, mask_);
    }

private:
    Value* number(double value) { return llvm::ConstantFP::get(type_, value); }
    Value* apply(Intrinsic::ID id, Value* value) { return b_.CreateUnaryIntrinsic(id, value); }
    Value* library(llvm::StringRef name, Value* operand) { return call_library(b_, name, operand, mask_); }
    Value* unless_nan(Value* better, Value* otherwise) {
        return b_.CreateSelect(b_.CreateFCmpORD(better, better), better, otherwise);
    }

    /// `usual`, except in the lanes where `hard` holds, which go to the library's own function.
    Value* except(Value* hard, Value* usual) {
        hard = b_.where(mask_, hard);
        return b_.either(b_.CreateNot(b_.any(hard)), [&] { return usual; },
                         [&] { return b_.blend(hard, call_library(b_, name_, operands_, hard), usual); });
    }

    /// The processor's 14-bit estimate and one step of Newton's method, which gives NaN for zero and
    /// infinity.
    Value* refined_rsqrt() {
        Value* y = b_.in_pieces(16, x_, [&](Operands x) {
            return b_.CreateIntrinsic(Intrinsic::x86_avx512_rsqrt14_ps_512,
                                      {x[0], x[0], b_.getInt16(0xFFFF)});
        });
        Value* error = b_.CreateFMA(b_.CreateFNeg(b_.CreateFMul(x_, y)), y, number(1));
        return b_.CreateSelect(b_.CreateFCmpORD(error, error),
                               b_.CreateFMA(b_.CreateFMul(y, number(0.5)), error, y), y);
    }

    /// One step of Newton's method, since the library's cube root can be nearly 3 ULP out.
    Value* refined_cbrt() {
        Value* y = library("cbrt", x_);
        Value* excess = b_.CreateFSub(y, b_.CreateFDiv(x_, b_.CreateFMul(y, y)));
        return unless_nan(b_.CreateFSub(y, b_.CreateFMul(excess, number(1.0 / 3))), y);
    }

    Value* sine() {
        Value* is_huge = b_.CreateFCmpOGE(apply(Intrinsic::fabs, x_), number(Elementary::sine_limit));
        return except(is_huge, name_ == "sin" ? inline_.sin(x_) : inline_.cos(x_));
    }

    /// Of `float`s, with the logarithm taken in `working`.
    Value* power(llvm::Type* working) {
        Value* log2 = Elementary(b_, working).log2(b_.CreateFPExt(x_, working));
        Value* exponent = b_.CreateFMul(log2, b_.CreateFPExt(operands_[1], working));
        Value* head = b_.CreateFPTrunc(exponent, type_);
        Value* usual = inline_.exp2(head);
        if (working != type_) {
            Value* tail = b_.CreateFPTrunc(b_.CreateFSub(exponent, b_.CreateFPExt(head, working)), type_);
            Value* excess = b_.CreateFMul(usual, b_.CreateFMul(tail, number(std::numbers::ln2)));
            usual = unless_nan(b_.CreateFAdd(usual, excess), usual);
        }
        return except(b_.CreateOr(b_.CreateFCmpULE(x_, number(0)), b_.CreateFCmpUGE(head, number(127))),
                      usual);
    }

    /// `double` has digits to spare, and libm's own `tgammaf` is several times slower.
    Value* gamma() {
        Value* wide = b_.CreateFPExt(x_, b_.wide(b_.getDoubleTy()));
        return except(b_.CreateFCmpULE(x_, number(0)),
                      b_.CreateFPTrunc(Elementary(b_, wide->getType()).exp(library("lgamma", wide)), type_));
    }

    /// While the quotient is a whole number that the type holds with room to spare, one fused multiply-add
    /// gives the remainder exactly.
    Value* exact_remainder() {
        Value* x = apply(Intrinsic::fabs, x_);
        Value* y = apply(Intrinsic::fabs, operands_[1]);
        const auto rest_after = [&](Value* times) { return b_.CreateFMA(b_.CreateFNeg(times), y, x); };
        // The division may round up to the next whole number.
        Value* quotient = apply(Intrinsic::trunc, b_.CreateFDiv(x, y));
        quotient = b_.CreateSelect(b_.CreateFCmpOLT(rest_after(quotient), number(0)),
                                   b_.CreateFSub(quotient, number(1)), quotient);
        Value* rest = rest_after(quotient);
        if (name_ == "remainder") {
            Value* half = b_.CreateFMul(quotient, number(0.5));
            Value* other = b_.CreateFSub(y, rest);
            Value* odd_tie = b_.CreateAnd(b_.CreateFCmpOEQ(other, rest),
                                          b_.CreateFCmpONE(half, apply(Intrinsic::trunc, half)));
            rest = b_.CreateSelect(b_.CreateOr(b_.CreateFCmpOLT(other, rest), odd_tie), b_.CreateFNeg(other),
                                   rest);
        }
        Value* too_large = b_.CreateFCmpUGE(quotient, number(std::ldexp(1, type_->getFPMantissaWidth() - 2)));
        return except(b_.CreateOr(too_large, b_.CreateFCmpUNO(rest, rest)),
                      b_.CreateFMul(rest, b_.CreateCopySign(number(1), x_)));
    }

    VectorBuilder& b_;
    llvm::StringRef name_;
    Operands operands_;
    Value* mask_;
    Value* x_;
    llvm::Type* type_;
    Elementary inline_;
};

} // namespace

Value* vector_math(VectorBuilder& builder, llvm::StringRef name, Operands operands, Value* mask, bool fast) {
    return Math(builder, name, operands, mask).compute(fast);
}

} // namespace lathe::detail
