// The built-ins of matrix units. Each is traced where only a target that has it goes.
#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace lathe::detail {
namespace {

using llvm::Value;

/// The type of the operands' elements, and then each list of values.
llvm::SmallVector<Value*> operands_of(Tracer& tracer, Scalar type,
                                      std::initializer_list<std::span<const Handle>> lists) {
    llvm::SmallVector<Value*> values{tracer.builder.getInt32(static_cast<unsigned>(type))};
    for (const std::span<const Handle> list : lists)
        for (const Handle handle : list) values.push_back(tracer.value(handle));
    return values;
}

void take_members(Tracer& tracer, llvm::CallInst* call, Scalar type, std::span<Handle> results) {
    for (unsigned i = 0; i < results.size(); ++i)
        results[i] = tracer.handle(call->getType()->isVectorTy()
                                       ? tracer.builder.CreateExtractElement(call, tracer.builder.getInt32(i))
                                       : tracer.builder.CreateExtractValue(call, i),
                                   type);
}

unsigned space_of(Tracer& tracer, Place place) {
    return tracer.storage(place).pointer->getType()->getPointerAddressSpace();
}

} // namespace

int trace::matrix_subgroup_size(Where where) {
    Tracer& tracer = Tracer::current();
    const int size = tracer.signature.options.subgroup_size;
    if (tracer.is_function)
        tracer.fail("a Function cannot hold a subgroup's matrix; write a plain C++ function", where);
    if (!matrix_instruction_for(size))
        tracer.fail(fmt::format("a subgroup's matrix needs a subgroup_size of 8, 16 or 32, not {}", size),
                    where);
    return size;
}

void trace::mma(Scalar type, std::span<const Handle> operands, std::span<Handle, 4> sums) {
    Tracer& tracer = Tracer::current();
    llvm::CallInst* call =
        call_builtin(tracer.builder, Builtin::mma, operands_of(tracer, type, {operands, sums}));
    take_members(tracer, call, Scalar::f32, sums);
}

void trace::dpas(Scalar type, std::span<const Handle, 8> left, std::span<const Handle, 8> right,
                 std::span<Handle, 8> sums) {
    Tracer& tracer = Tracer::current();
    llvm::CallInst* call =
        call_builtin(tracer.builder, Builtin::dpas, operands_of(tracer, type, {left, right, sums}));
    take_members(tracer, call, Scalar::f32, sums);
}

Handle trace::is_shared_at_16(Place place) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    if (space_of(tracer, place) != shared_space) return tracer.handle(b.getFalse(), Scalar::boolean);
    // Not through the builder, which would fold the address of an array into a constant expression.
    Value* address = b.Insert(new llvm::PtrToIntInst(tracer.access(place).first, b.getInt64Ty()));
    return tracer.handle(b.CreateIsNull(b.CreateAnd(address, 15)), Scalar::boolean);
}

void trace::load_matrices(Place row, bool transposed, std::span<Handle, 4> words) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    // The caller has checked the whole tile, so that no lane can fail alone.
    Value* address = space_of(tracer, row) == shared_space ? tracer.storage(row).pointer
                                                           : llvm::PoisonValue::get(b.getPtrTy(shared_space));
    take_members(tracer, call_builtin(b, Builtin::load_matrices, {address, b.getInt1(transposed)}),
                 Scalar::u32, words);
}

} // namespace lathe::detail
