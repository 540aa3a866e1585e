// Operators, defined for every operand.
#include "trace/tracer.hpp"

#include "ir/expectations.hpp"

namespace lathe::detail {
namespace {

using llvm::CmpInst;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

CmpInst::Predicate predicate(Op op, Scalar type) {
    constexpr CmpInst::Predicate predicates[][3] = {
        {CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ},
        {CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE},
        {CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT},
        {CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE},
        {CmpInst::FCMP_OGT, CmpInst::ICMP_SGT, CmpInst::ICMP_UGT},
        {CmpInst::FCMP_OGE, CmpInst::ICMP_SGE, CmpInst::ICMP_UGE}};
    return predicates[static_cast<int>(op) - static_cast<int>(Op::equal)][is_floating(type)         ? 0
                                                                          : is_signed_integer(type) ? 1
                                                                                                    : 2];
}

/// `x` and `y` are `a` and `b` in `type`. A negative operand is below any unsigned one.
Value* compare(Tracer& tracer, Op op, Scalar type, Handle a, Handle b, Value* x, Value* y) {
    auto& builder = tracer.builder;
    Value* result = builder.CreateCmp(predicate(op, type), x, y);
    if (is_floating(type) || is_signed_integer(type) ||
        is_signed_integer(a.type) == is_signed_integer(b.type))
        return result;
    const bool left_signed = is_signed_integer(a.type);
    const bool if_negative =
        op == Op::not_equal || (op != Op::equal && (op <= Op::less_equal) == left_signed);
    return builder.CreateSelect(builder.CreateIsNeg(left_signed ? x : y), builder.getInt1(if_negative),
                                result);
}

Value* multiply_high(llvm::IRBuilderBase& b, Value* x, Value* y, bool is_signed) {
    const unsigned bits = x->getType()->getIntegerBitWidth();
    if (bits == 64)
        return call_builtin(b, is_signed ? Builtin::signed_mul_hi : Builtin::unsigned_mul_hi, {x, y});
    llvm::Type* wide = b.getIntNTy(2 * bits);
    Value* product = b.CreateMul(b.CreateIntCast(x, wide, is_signed), b.CreateIntCast(y, wide, is_signed));
    return b.CreateTrunc(b.CreateLShr(product, bits), x->getType());
}

Value* integer_binary(llvm::IRBuilderBase& b, Op op, Value* x, Value* y, bool is_signed) {
    const auto count = [&] { return b.CreateAnd(y, y->getType()->getIntegerBitWidth() - 1); };
    switch (op) {
    case Op::add: return b.CreateAdd(x, y);
    case Op::subtract: return b.CreateSub(x, y);
    case Op::multiply: return b.CreateMul(x, y);
    case Op::bit_and: return b.CreateAnd(x, y);
    case Op::bit_or: return b.CreateOr(x, y);
    case Op::bit_xor: return b.CreateXor(x, y);
    case Op::shift_left: return b.CreateShl(x, count());
    case Op::shift_right: return is_signed ? b.CreateAShr(x, count()) : b.CreateLShr(x, count());
    case Op::min: return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x, y);
    case Op::max: return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x, y);
    case Op::rotate_left: return b.CreateIntrinsic(x->getType(), Intrinsic::fshl, {x, x, y});
    case Op::rotate_right: return b.CreateIntrinsic(x->getType(), Intrinsic::fshr, {x, x, y});
    default: return multiply_high(b, x, y, is_signed);
    }
}

Value* floating_binary(llvm::IRBuilderBase& b, Op op, Value* x, Value* y) {
    switch (op) {
    case Op::add: return b.CreateFAdd(x, y);
    case Op::subtract: return b.CreateFSub(x, y);
    case Op::multiply: return b.CreateFMul(x, y);
    case Op::divide: return b.CreateFDiv(x, y);
    case Op::min: return b.CreateMinimumNum(x, y);
    default: return b.CreateMaximumNum(x, y);
    }
}

/// The operand rounded to `type`, as a value of its working type.
Value* operand(Tracer& tracer, Handle handle, Scalar type) {
    return convert_value(tracer, tracer.value(handle, type), type, working_type(type));
}

Handle result(Tracer& tracer, Value* value, Scalar type) {
    return tracer.handle(convert_value(tracer, value, working_type(type), type), type);
}

} // namespace

Handle trace::unary(Op op, Scalar type, Handle a) {
    if (op == Op::identity) return convert(a, type);
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Value* x = operand(tracer, a, type);
    if (is_floating(type))
        return result(tracer, op == Op::negate ? b.CreateFNeg(x) : b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                      type);
    switch (op) {
    case Op::negate: x = b.CreateNeg(x); break;
    case Op::abs:
        x = is_signed_integer(type) ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
        break;
    case Op::popcount: x = b.CreateUnaryIntrinsic(Intrinsic::ctpop, x); break;
    case Op::leading_zeros: x = b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse()); break;
    case Op::trailing_zeros: x = b.CreateBinaryIntrinsic(Intrinsic::cttz, x, b.getFalse()); break;
    case Op::reverse_bits: x = b.CreateUnaryIntrinsic(Intrinsic::bitreverse, x); break;
    default: x = b.CreateNot(x); break;
    }
    return tracer.handle(x, type);
}

Handle trace::binary(Op op, Scalar type, Handle a, Handle b) {
    if (type == Scalar::boolean && (op == Op::min || op == Op::max))
        op = op == Op::min ? Op::bit_and : Op::bit_or;
    Tracer& tracer = Tracer::current();
    Value* x = operand(tracer, a, type);
    Value* y = operand(tracer, b, type);
    if (op >= Op::equal) return tracer.handle(compare(tracer, op, type, a, b, x, y), Scalar::boolean);
    return result(tracer,
                  is_floating(type) ? floating_binary(tracer.builder, op, x, y)
                                    : integer_binary(tracer.builder, op, x, y, is_signed_integer(type)),
                  type);
}

Handle trace::divide(Op op, Scalar type, Handle a, Handle b, Where where) {
    Tracer& tracer = Tracer::current();
    tracer.reach(where);
    if (is_floating(type)) return binary(op, type, a, b);
    auto& builder = tracer.builder;
    Value* x = tracer.value(a, type);
    Value* y = tracer.value(b, type);
    tracer.check(builder.CreateIsNotNull(y), "integer division by zero", where);
    Value* one = llvm::ConstantInt::get(y->getType(), 1);
    if (!is_signed_integer(type)) {
        y = builder.CreateBinaryIntrinsic(Intrinsic::umax, y, one);
        return tracer.handle(op == Op::divide ? builder.CreateUDiv(x, y) : builder.CreateURem(x, y), type);
    }
    // The divisor is made safe without a look at the dividend, so a uniform one stays uniform.
    Value* negates = expect(builder.CreateICmpEQ(y, llvm::ConstantInt::getAllOnesValue(y->getType())), false);
    y = builder.CreateSelect(builder.CreateOr(expect(builder.CreateIsNull(y), false), negates), one, y);
    if (op == Op::remainder) return tracer.handle(builder.CreateSRem(x, y), type);
    Value* quotient = builder.CreateSDiv(x, y);
    return tracer.handle(builder.CreateSelect(negates, builder.CreateNeg(x), quotient), type);
}

Handle trace::multiply_add(Scalar type, Handle a, Handle b, Handle c) {
    if (working_type(type) != type) return binary(Op::add, type, binary(Op::multiply, type, a, b), c);
    Tracer& tracer = Tracer::current();
    return tracer.handle(
        tracer.builder.CreateIntrinsic(tracer.value_type(type), Intrinsic::fmuladd,
                                       {tracer.value(a, type), tracer.value(b, type), tracer.value(c, type)}),
        type);
}

Handle trace::choose(Scalar type, Handle condition, Handle a, Handle b) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(tracer.builder.CreateSelect(tracer.value(condition, Scalar::boolean),
                                                     tracer.value(a), tracer.value(b)),
                         type);
}

} // namespace lathe::detail
