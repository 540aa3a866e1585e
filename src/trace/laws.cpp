// The sanitizer's comparison of two ways to combine the same totals.
#include "trace/tracer.hpp"

#include <lathe/algorithms/laws.hpp>

namespace lathe::detail {

using llvm::Value;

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
