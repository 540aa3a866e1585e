// Atomics, as relaxed operations between fences: NVPTX drops the ordering of an `atomicrmw`.
#include "trace/tracer.hpp"

namespace lathe::detail {
namespace {

using llvm::AtomicOrdering;
using Update = llvm::AtomicRMWInst;

Update::BinOp update_for(Atomic op, Scalar type) {
    const bool is_signed = is_signed_integer(type);
    switch (op) {
    case Atomic::add:
    case Atomic::subtract: return is_floating(type) ? Update::FAdd : Update::Add;
    case Atomic::min: return is_floating(type) ? Update::FMin : is_signed ? Update::Min : Update::UMin;
    case Atomic::max: return is_floating(type) ? Update::FMax : is_signed ? Update::Max : Update::UMax;
    case Atomic::bit_and: return Update::And;
    case Atomic::bit_or: return Update::Or;
    case Atomic::bit_xor: return Update::Xor;
    default: return Update::Xchg;
    }
}

/// The operand of an `atomicrmw` that does arithmetic.
llvm::Value* as_number(Tracer& tracer, Handle operand) {
    llvm::Value* value = tracer.value(operand);
    return operand.type == Scalar::bf16 ? tracer.builder.CreateBitCast(value, tracer.builder.getBFloatTy())
                                        : value;
}

Handle old_value(Tracer& tracer, llvm::Value* old, Scalar type) {
    return tracer.handle(tracer.builder.CreateBitCast(old, tracer.value_type(type)), type);
}

void fence_before(Order order, Scope scope) {
    trace::fence(order == Order::acq_rel   ? Order::release
                 : order == Order::acquire ? Order::relaxed
                                           : order,
                 scope);
}

void fence_after(Order order, Scope scope) {
    trace::fence(order == Order::acq_rel   ? Order::acquire
                 : order == Order::release ? Order::relaxed
                                           : order,
                 scope);
}

} // namespace

void trace::fence(Order order, Scope scope) {
    constexpr AtomicOrdering orderings[] = {AtomicOrdering::Monotonic, AtomicOrdering::Acquire,
                                            AtomicOrdering::Release, AtomicOrdering::AcquireRelease,
                                            AtomicOrdering::SequentiallyConsistent};
    Tracer& tracer = Tracer::current();
    tracer.signature.features.atomics = true;
    if (order != Order::relaxed)
        tracer.builder.CreateFence(orderings[static_cast<int>(order)], sync_scope(tracer.context, scope));
}

Handle trace::atomic(Atomic op, Place place, Scalar type, std::initializer_list<Handle> operands, Order order,
                     Scope scope) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const auto [address, alignment] = tracer.access(place);
    const llvm::SyncScope::ID sync = sync_scope(tracer.context, scope);
    constexpr AtomicOrdering relaxed = AtomicOrdering::Monotonic;
    // Whatever only moves bits works on integers.
    llvm::Type* bits = b.getIntNTy(8 * info_of(type).size);
    const auto operand_bits = [&](int i) { return b.CreateBitCast(tracer.value(operands.begin()[i]), bits); };

    fence_before(order, scope);
    llvm::Value* old = llvm::Constant::getNullValue(bits);
    if (op == Atomic::load) {
        llvm::LoadInst* load = b.CreateAlignedLoad(bits, address, alignment);
        load->setAtomic(relaxed, sync);
        old = tracer.sign(load);
    } else if (op == Atomic::store) {
        llvm::StoreInst* store = b.CreateAlignedStore(operand_bits(0), address, alignment);
        store->setAtomic(relaxed, sync);
        tracer.sign(store);
    } else if (op == Atomic::compare_exchange) {
        old =
            b.CreateExtractValue(tracer.sign(b.CreateAtomicCmpXchg(address, operand_bits(0), operand_bits(1),
                                                                   alignment, relaxed, relaxed, sync)),
                                 0);
    } else {
        llvm::Value* value = op == Atomic::exchange
                                 ? operand_bits(0)
                                 : as_number(tracer, unary(op == Atomic::subtract ? Op::negate : Op::identity,
                                                           type, *operands.begin()));
        old = tracer.sign(b.CreateAtomicRMW(update_for(op, type), address, value, alignment, relaxed, sync));
    }
    fence_after(order, scope);
    return old_value(tracer, old, type);
}

// The bounds are checked once, and nothing but addresses comes between the updates, so a target can join
// them.
void trace::atomic_add_components(Place place, std::span<Handle> operands, Order order, Scope scope) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const Scalar type = operands.front().type;
    const auto [address, alignment] = tracer.access(place);
    llvm::SmallVector<llvm::Value*> values;
    for (const Handle operand : operands) values.push_back(as_number(tracer, operand));
    fence_before(order, scope);
    for (std::uint64_t offset = 0; llvm::Value*& value : values) {
        value = b.CreateAtomicRMW(update_for(Atomic::add, type),
                                  b.CreateInBoundsPtrAdd(address, b.getInt64(offset)), value,
                                  llvm::commonAlignment(alignment, offset), AtomicOrdering::Monotonic,
                                  sync_scope(tracer.context, scope));
        tracer.sign(value);
        offset += info_of(type).size;
    }
    fence_after(order, scope);
    for (const auto& [operand, old] : llvm::zip(operands, values)) operand = old_value(tracer, old, type);
}

} // namespace lathe::detail
