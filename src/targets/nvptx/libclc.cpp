// Keeps libclc's functions away from the arguments that they get wrong.
#include "targets/nvptx/lower.hpp"

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;

class Mender {
public:
    Mender(llvm::IRBuilderBase& builder, llvm::Type* type) : b_{builder}, type_{type} {}

    Value* call(llvm::StringRef name, llvm::ArrayRef<Value*> x) {
        const bool is_float = type_->isFloatTy();
        if (is_float && name == "exp") return exp(x[0]);
        // In float, these flush subnormals or overflow early.
        if (is_float && llvm::is_contained({"erfc", "tgamma", "lgamma", "fmod", "remainder"}, name)) {
            llvm::SmallVector<Value*, 2> wide;
            for (Value* operand : x) wide.push_back(b_.CreateFPExt(operand, b_.getDoubleTy()));
            return b_.CreateFPTrunc(Mender(b_, b_.getDoubleTy()).call(name, wide), type_);
        }
        if (name == "tgamma") return tgamma(x[0]);
        if (!is_float && name == "pow") return pow(x[0], x[1]);
        Value* result = name == "sinh" || name == "cosh" ? hyperbolic(name, x[0]) : call_math(b_, name, x);
        // In double, some of those that pass through zero drop its sign.
        if (!is_float && llvm::is_contained({"sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh",
                                             "expm1", "log1p", "erf"},
                                            name))
            return b_.CreateSelect(b_.CreateFCmpOEQ(x[0], number(0)), x[0], result);
        return result;
    }

private:
    Value* number(double value) { return llvm::ConstantFP::get(type_, value); }

    /// A subnormal result is the square of a normal one.
    Value* exp(Value* x) {
        Value* tiny = b_.CreateFCmpOLT(x, number(-87.3));
        Value* result = call_math(b_, "exp", b_.CreateSelect(tiny, b_.CreateFMul(x, number(0.5)), x));
        return b_.CreateSelect(tiny, b_.CreateFMul(result, result), result);
    }

    /// The library would index a table with a NaN, which the card converts to the least integer.
    Value* hyperbolic(llvm::StringRef name, Value* x) {
        Value* is_nan = b_.CreateFCmpUNO(x, x);
        return b_.CreateSelect(is_nan, x, call_math(b_, name, b_.CreateSelect(is_nan, number(0), x)));
    }

    /// Every exponent past 2^70 gives the same result, and the largest overflow inside the library.
    Value* pow(Value* x, Value* y) {
        Value* huge = b_.CreateFCmpOGT(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, y), number(0x1p70));
        return call_math(b_, "pow", {x, b_.CreateSelect(huge, b_.CreateCopySign(number(0x1p70), y), y)});
    }

    /// The library is accurate only for small arguments, so the recurrence brings x to between 1 and 2.
    Value* tgamma(Value* x) {
        const auto apply = [&](llvm::Intrinsic::ID id, Value* value) {
            return b_.CreateUnaryIntrinsic(id, value);
        };
        // Past these the result overflows or vanishes, and a point an even distance away has the same sign.
        Value* pairs = apply(llvm::Intrinsic::ceil, b_.CreateFMul(x, number(0.5)));
        Value* start = b_.CreateSelect(b_.CreateFCmpOLT(x, number(-190)),
                                       b_.CreateFSub(b_.CreateFMA(pairs, number(-2), x), number(188)),
                                       b_.CreateSelect(b_.CreateFCmpOGT(x, number(173)), number(173), x));
        Value* rises = b_.CreateFCmpOLT(start, number(1));
        Value* scale = b_.CreateSelect(b_.CreateFCmpOGT(apply(llvm::Intrinsic::fabs, start), number(100)),
                                       number(0x1p-400), number(1));

        llvm::BasicBlock* before = b_.GetInsertBlock();
        llvm::BasicBlock* after = before->splitBasicBlock(b_.GetInsertPoint());
        auto* test = llvm::BasicBlock::Create(b_.getContext(), "gamma", before->getParent(), after);
        auto* step = llvm::BasicBlock::Create(b_.getContext(), "gamma.step", before->getParent(), after);
        before->getTerminator()->setSuccessor(0, test);
        b_.SetInsertPoint(test);
        // The product is `head + tail`, to twice the precision.
        llvm::PHINode* z = b_.CreatePHI(type_, 2);
        llvm::PHINode* head = b_.CreatePHI(type_, 2);
        llvm::PHINode* tail = b_.CreatePHI(type_, 2);
        b_.CreateCondBr(
            b_.CreateSelect(rises, b_.CreateFCmpOLT(z, number(1)), b_.CreateFCmpOGE(z, number(2))), step,
            after);
        b_.SetInsertPoint(step);
        Value* next = b_.CreateFAdd(z, b_.CreateSelect(rises, number(1), number(-1)));
        Value* factor = b_.CreateSelect(rises, z, next);
        Value* product = b_.CreateFMul(head, factor);
        Value* error = b_.CreateFMA(tail, factor, b_.CreateFMA(head, factor, b_.CreateFNeg(product)));
        b_.CreateBr(test);
        for (const auto& [phi, first, later] :
             {std::tuple{z, start, next}, {head, scale, product}, {tail, number(-0.0), error}}) {
            phi->addIncoming(first, before);
            phi->addIncoming(later, step);
        }

        b_.SetInsertPoint(after, after->begin());
        Value* near = call_math(b_, "tgamma", z);
        Value* whole = b_.CreateCopySign(b_.CreateFAdd(head, tail), head);
        Value* result = b_.CreateSelect(rises, b_.CreateFMul(b_.CreateFDiv(near, whole), scale),
                                        b_.CreateFDiv(b_.CreateFMul(near, whole), scale));
        Value* pole = b_.CreateAnd(b_.CreateFCmpOLT(x, number(0)),
                                   b_.CreateFCmpOEQ(x, apply(llvm::Intrinsic::floor, x)));
        return b_.CreateSelect(pole, llvm::ConstantFP::getQNaN(type_), result);
    }

    llvm::IRBuilderBase& b_;
    llvm::Type* type_;
};

} // namespace

void mend_libclc(Entry& entry) {
    lower_builtin(*entry.function, Builtin::math, [](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        return Mender(b, call.getType()).call(math_name(call), llvm::SmallVector<Value*, 2>(call.args()));
    });
}

} // namespace lathe::detail::nvptx
