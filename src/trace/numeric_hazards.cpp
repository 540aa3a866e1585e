// Traces checks that only a sanitized kernel has.
#include "trace/numeric_hazards.hpp"

#include <lathe/algorithms/laws.hpp>

namespace lathe::detail {

using llvm::Value;

void watch_for_flush(Tracer& tracer, Place place, Value* old, Value* added) {
    if (!tracer.sanitized || !old->getType()->isFloatTy()) return;
    const Storage& storage = tracer.storage(place);
    const unsigned space = storage.pointer->getType()->getPointerAddressSpace();
    if (space == shared_space || space == private_space) return;
    auto& b = tracer.builder;
    const auto flushed = [&](Value* x) {
        Value* least = llvm::ConstantFP::get(x->getType(), std::numeric_limits<float>::min());
        Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x), least);
        return b.CreateSelect(is_tiny, llvm::ConstantFP::getZero(x->getType()), x);
    };
    Value* sum = b.CreateFAdd(old, added);
    Value* flushed_old = flushed(old);
    Value* flushed_sum = flushed(b.CreateFAdd(flushed_old, flushed(added)));
    tracer.check(
        b.CreateFCmpUEQ(sum, flushed_sum),
        "an NVIDIA GPU would flush a subnormal in this atomic sum to zero; scale the terms, or use double",
        storage.where);
}

bool trace::is_sanitized() { return Tracer::current().sanitized; }

void trace::require_alike(std::array<Place, 4> variables, std::span<const Field> fields,
                          const char* problem) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const auto magnitude = [&](Value* x) { return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); };
    Value* integers_agree = b.getTrue();
    Value* size = llvm::ConstantFP::getZero(b.getDoubleTy());
    Value* difference = size;
    for (const Field field : fields) {
        llvm::SmallVector<Value*, 4> x;
        for (const Place variable : variables)
            x.push_back(tracer.value(load(variable.member(field.offset), field.type),
                                     is_floating(field.type) ? Scalar::f64 : field.type));
        if (!is_floating(field.type)) {
            integers_agree = b.CreateAnd(integers_agree, b.CreateICmpEQ(x[0], x[1]));
            continue;
        }
        difference = b.CreateFAdd(difference, magnitude(b.CreateFSub(x[0], x[1])));
        for (Value* each : x) size = b.CreateFAdd(size, magnitude(each));
    }
    // Several roundings of the shortest type stay well within this.
    Value* allowed = b.CreateFMul(size, llvm::ConstantFP::get(b.getDoubleTy(), 1. / 32));
    tracer.check(b.CreateAnd(integers_agree, b.CreateFCmpULE(difference, allowed)), problem,
                 Where::current());
}

} // namespace lathe::detail
