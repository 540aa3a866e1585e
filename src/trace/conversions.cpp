// Constants, and conversions between scalar types.
#include "trace/tracer.hpp"

#include "ir/bfloat.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using llvm::Value;

/// Rounds to a `float` whose last bit is set if anything was lost, so that rounding again is harmless.
Value* to_odd_float(Tracer& tracer, Value* value, Scalar from) {
    auto& b = tracer.builder;
    Value* nearest = convert_value(tracer, value, from, Scalar::f32);
    if (from == Scalar::f32 || info_of(from).size < 4) return nearest;
    Value* back = convert_value(tracer, nearest, Scalar::f32, from);
    using Compare = llvm::CmpInst;
    const auto less = is_floating(from)         ? Compare::FCMP_OLT
                      : is_signed_integer(from) ? Compare::ICMP_SLT
                                                : Compare::ICMP_ULT;
    Value* rounded_up = b.CreateCmp(less, value, back);
    Value* rounded_down = b.CreateCmp(less, back, value);
    Value* bits = b.CreateBitCast(nearest, b.getInt32Ty());
    Value* grew = b.CreateSelect(b.CreateIsNeg(bits), rounded_down, rounded_up);
    bits = b.CreateSub(bits, b.CreateZExt(grew, b.getInt32Ty()));
    bits = b.CreateOr(bits, b.CreateZExt(b.CreateOr(rounded_up, rounded_down), b.getInt32Ty()));
    Value* odd = b.CreateBitCast(bits, b.getFloatTy());
    return is_floating(from) ? call_derived(b, odd, {nearest, llvm::ConstantFP::get(odd->getType(), 1)})
                             : odd;
}

} // namespace

Value* convert_value(Tracer& tracer, Value* value, Scalar from, Scalar to) {
    auto& b = tracer.builder;
    if (from == to) return value;
    if (from == Scalar::f16)
        return convert_value(tracer, b.CreateFPExt(value, b.getFloatTy()), Scalar::f32, to);
    if (from == Scalar::bf16) return convert_value(tracer, widen_bfloat(b, value), Scalar::f32, to);
    if (to == Scalar::f16) return b.CreateFPTrunc(to_odd_float(tracer, value, from), b.getHalfTy());
    if (to == Scalar::bf16) return round_to_bfloat(b, to_odd_float(tracer, value, from));

    llvm::Type* type = tracer.value_type(to);
    if (!is_floating(from)) {
        if (to == Scalar::boolean) return b.CreateIsNotNull(value);
        if (!is_floating(to)) return b.CreateIntCast(value, type, is_signed_integer(from));
        return is_signed_integer(from) ? b.CreateSIToFP(value, type) : b.CreateUIToFP(value, type);
    }
    if (to == Scalar::boolean) return b.CreateFCmpUNE(value, llvm::ConstantFP::getZero(value->getType()));
    if (is_floating(to)) return b.CreateFPCast(value, type);
    return b.CreateIntrinsic(
        type, is_signed_integer(to) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat, value);
}

Handle trace::constant(Number number) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(constant_from_bits(tracer.value_type(number.type), number.bits), number.type);
}

Handle trace::stored_constant(Number number, Scalar type, Where where) {
    const std::optional<Number> fitted = fit(number, type);
    if (!fitted)
        Tracer::current().fail(
            fmt::format("the constant {} does not fit in {}; write cast<T>(x) if it should change",
                        to_string(number), info_of(type).name),
            where);
    return constant(*fitted);
}

void trace::require_comparable(Op op, Scalar type, Number number) {
    if (is_floating(type) || is_floating(number.type) || type == Scalar::boolean) return;
    if (is_signed_integer(type) == is_signed_integer(number.type)) return;
    const std::uint32_t bytes = info_of(number.type).size;
    if ((number.bits >> (8 * bytes - 1) & 1) == 0) return;
    const bool is_equality = op == Op::equal || op == Op::not_equal;
    // C++ compares as unsigned if that side is at least as wide as the other, and as an int.
    const bool refused = is_signed_integer(type) ? is_equality && bytes >= std::max(info_of(type).size, 4U)
                                                 : is_equality || info_of(type).size >= std::max(bytes, 4U);
    if (!refused) return;
    const std::string problem = fmt::format(
        "a value of type {} is compared with {}, which it cannot hold, so the result is always the "
        "same; write cast<T>(constant) for those bits in the value's type",
        info_of(type).name, to_string(number));
    const Tracer* tracer = Tracer::current_if_any();
    if (!tracer) throw TraceError("in an expression of buffers, " + problem);
    tracer->fail("here or just after, " + problem, tracer->latest());
}

Handle trace::use(Handle value) { return convert(value, value.type); }

Handle trace::convert(Handle value, Scalar type) {
    Tracer& tracer = Tracer::current();
    return tracer.handle(tracer.value(value, type), type);
}

Handle trace::reinterpret(Handle value, Scalar type) {
    Tracer& tracer = Tracer::current();
    Value* bits = tracer.value(value);
    Value* result = tracer.builder.CreateZExtOrBitCast(bits, tracer.value_type(type));
    return tracer.handle(result == bits ? result : tracer.sign(result), type);
}

} // namespace lathe::detail
