// Recognises linear tests, and solves them with no step that can wrap.
#include "compile/safe_iterations.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail {
namespace {

using llvm::CmpInst;
using llvm::ICmpInst;
using llvm::SCEV;
using llvm::Value;

std::optional<LinearTest> as_linear_test(const ICmpInst& compare, bool value, const llvm::Loop& loop,
                                         llvm::ScalarEvolution& evolution) {
    if (!compare.getOperand(0)->getType()->isIntegerTy() || compare.getOperand(0)->getType()->isIntegerTy(1))
        return {};
    CmpInst::Predicate predicate = value ? compare.getPredicate() : compare.getInversePredicate();
    const SCEV* moving = evolution.getSCEV(compare.getOperand(0));
    const SCEV* limit = evolution.getSCEV(compare.getOperand(1));
    if (!evolution.isLoopInvariant(limit, &loop)) {
        std::swap(moving, limit);
        predicate = CmpInst::getSwappedPredicate(predicate);
    }
    if (!evolution.isLoopInvariant(limit, &loop)) return {};
    if (evolution.isLoopInvariant(moving, &loop))
        return {{predicate, moving, evolution.getZero(moving->getType()), limit}};
    const auto* line = llvm::dyn_cast<llvm::SCEVAddRecExpr>(moving);
    if (!line || line->getLoop() != &loop || !line->isAffine()) return {};
    const SCEV* step = line->getStepRecurrence(evolution);
    if (predicate == CmpInst::ICMP_EQ ||
        (predicate == CmpInst::ICMP_NE && !step->isOne() && !step->isAllOnesValue()))
        return {};
    return {{predicate, line->getStart(), step, limit}};
}

/// The last value that passes, in the direction of the steps.
Value* last_passing(llvm::IRBuilderBase& b, CmpInst::Predicate predicate, Value* limit, bool upwards) {
    const bool is_below = ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
    if (is_below == upwards)
        return b.CreateAdd(
            limit, llvm::ConstantInt::getSigned(limit->getType(), !CmpInst::isStrictPredicate(predicate) ? 0
                                                                  : upwards ? -1
                                                                            : 1));
    const unsigned bits = limit->getType()->getIntegerBitWidth();
    const llvm::APInt highest =
        CmpInst::isSigned(predicate) ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits);
    return b.getInt(upwards ? highest : highest + 1);
}

} // namespace

std::optional<llvm::SmallVector<LinearTest, 2>>
as_linear_tests(Value* condition, bool value, const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
    using namespace llvm::PatternMatch;
    Value* first = nullptr;
    Value* second = nullptr;
    if (match(condition, m_Not(m_Value(first)))) return as_linear_tests(first, !value, loop, evolution);
    if (value ? match(condition, m_LogicalAnd(m_Value(first), m_Value(second)))
              : match(condition, m_LogicalOr(m_Value(first), m_Value(second)))) {
        auto tests = as_linear_tests(first, value, loop, evolution);
        const auto more = as_linear_tests(second, value, loop, evolution);
        if (!tests || !more) return {};
        tests->append(*more);
        return tests;
    }
    const auto* compare = llvm::dyn_cast<ICmpInst>(condition);
    const std::optional<LinearTest> test =
        compare ? as_linear_test(*compare, value, loop, evolution) : std::nullopt;
    if (!test) return {};
    return {{*test}};
}

Value* safe_iterations(llvm::IRBuilderBase& b, const LinearTest& test,
                       llvm::function_ref<Value*(const SCEV*)> expand) {
    // The loop might have ended before it computed these.
    const auto settled = [&](const SCEV* expression) {
        Value* value = expand(expression);
        return llvm::isa<llvm::ConstantInt>(value) ? value : b.CreateFreeze(value);
    };
    Value* start = settled(test.start);
    Value* limit = settled(test.limit);
    Value* step = settled(test.step);
    llvm::Type* type = start->getType();
    Value* zero = llvm::ConstantInt::get(type, 0);
    Value* one = llvm::ConstantInt::get(type, 1);
    Value* passes = b.CreateICmp(test.predicate, start, limit);
    if (test.step->isZero()) return b.CreateSelect(passes, b.getInt32(INT32_MAX), b.getInt32(0));

    // A step that is not constant is taken to go towards the limit, and is tested for that.
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(step);
    const bool upwards =
        constant ? !constant->isNegative() : ICmpInst::isLT(test.predicate) || ICmpInst::isLE(test.predicate);
    Value* stride = upwards ? step : b.CreateNeg(step);
    if (!constant) {
        passes = b.CreateAnd(passes, b.CreateICmpSGT(stride, zero));
        stride = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, stride, one);
    }
    Value* last = test.predicate == CmpInst::ICMP_NE ? b.CreateSub(limit, step)
                                                     : last_passing(b, test.predicate, limit, upwards);
    Value* further = b.CreateUDiv(upwards ? b.CreateSub(last, start) : b.CreateSub(start, last), stride);
    if (type->getIntegerBitWidth() > 32)
        further =
            b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, further, llvm::ConstantInt::get(type, INT32_MAX));
    // If this wraps, it gives no iterations, which is safe.
    Value* count = b.CreateAdd(b.CreateZExtOrTrunc(further, b.getInt32Ty()), b.getInt32(1));
    return b.CreateSelect(passes, count, b.getInt32(0));
}

} // namespace lathe::detail
