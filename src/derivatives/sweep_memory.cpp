// The adjoint's accesses: to shadows, and to undo the primal's stores.
#include "derivatives/sweeps.hpp"

#include "derivatives/primal.hpp"

namespace lathe::detail::derivatives {
namespace {

using llvm::Value;

Value* words_in(Builder& b, Value* bytes) { return b.CreateLShr(b.CreateAdd(bytes, b.getInt64(3)), 2); }

/// What an array takes in the log.
Value* padded(Builder& b, Value* bytes) { return b.CreateShl(words_in(b, bytes), 2); }

void clear_together(Builder& b, Value* shared, Value* words) {
    Value* id = b.getInt64(0);
    Value* items = b.getInt64(1);
    for (const int dimension : {2, 1, 0}) {
        Value* size = call_builtin(b, Builtin::local_size, b.getInt32(dimension));
        id = b.CreateAdd(b.CreateMul(id, size), call_builtin(b, Builtin::local_id, b.getInt32(dimension)));
        items = b.CreateMul(items, size);
    }
    b.count(id, words, items, [&](Value* word) { b.CreateStore(b.getInt32(0), b.word_at(shared, word)); });
}

} // namespace

void Sweeps::make_shadows() {
    Value* shared_site = nullptr;
    for (Instruction& array : needs_.primal.getEntryBlock()) {
        if (!needs_.activity.has_shadow(&array)) continue;
        if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&array)) {
            shadows_[&array] = zeroed_private_array(
                b_, array.getDataLayout().getTypeAllocSize(variable->getAllocatedType()));
        } else if (builtin_of(&array) == Builtin::declare_private) {
            shadows_[&array] = slots_.copy(array);
        } else {
            const auto extent = [&](Value* primal) { return slots_.read(primal); };
            Value* words = words_in(b_, declared_bytes(b_, llvm::cast<llvm::CallInst>(array), extent));
            shared_site = array.getOperand(0);
            shadows_[&array] = declare_shared_words(b_, shared_site, words);
            clear_together(b_, shadows_[&array], words);
        }
    }
    if (shared_site) call_builtin(b_, Builtin::barrier, shared_site);
}

void Sweeps::clear(Value* pointer, Value* bytes) {
    if (llvm::isa<llvm::Constant>(bytes)) {
        b_.CreateMemSet(pointer, b_.getInt8(0), bytes,
                        pointer->getPointerAlignment(needs_.primal.getDataLayout()));
        return;
    }
    b_.count(b_.getInt64(0), words_in(b_, bytes), b_.getInt64(1),
             [&](Value* word) { b_.CreateStore(b_.getInt32(0), b_.word_at(pointer, word)); });
}

void Sweeps::copy_words(Value* to, Value* from, Value* bytes) {
    b_.count(b_.getInt64(0), words_in(b_, bytes), b_.getInt64(1), [&](Value* word) {
        Value* moved = b_.CreateLoad(b_.getInt32Ty(), b_.word_at(from, word));
        b_.CreateStore(moved, b_.word_at(to, word));
    });
}

// Outside every loop, a `memset` is the start of its array's life.

void Sweeps::keep_overwritten(Instruction& write) {
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&write)) {
        slots_.set(store, Slots::overwritten,
                   b_.CreateAlignedLoad(llvm::getLoadStoreType(store),
                                        slots_.read(store->getPointerOperand()), store->getAlign()));
    } else if (loops_.getLoopFor(write.getParent())) {
        const auto& fill = llvm::cast<llvm::MemSetInst>(write);
        Value* bytes = slots_.read(fill.getLength());
        Value* kept = log_.push(padded(b_, bytes));
        copy_words(kept, slots_.read(fill.getRawDest()), bytes);
    }
}

void Sweeps::undo(Instruction& write) {
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&write)) {
        Value* old = slots_.get(store, Slots::overwritten, llvm::getLoadStoreType(store));
        b_.CreateAlignedStore(old, slots_.read(store->getPointerOperand(), recomputed), store->getAlign());
    } else if (loops_.getLoopFor(write.getParent())) {
        const auto& fill = llvm::cast<llvm::MemSetInst>(write);
        Value* bytes = slots_.read(fill.getLength(), recomputed);
        Value* kept = log_.pop(padded(b_, bytes));
        copy_words(slots_.read(fill.getRawDest()), kept, bytes);
    }
}

llvm::Value* Sweeps::shadow_address(Instruction& access) {
    Value* pointer = llvm::isa<llvm::MemSetInst>(access) ? access.getOperand(0) : accessed_pointer(access);
    return rebased(b_, pointer, shadows_.lookup(object_of(pointer)),
                   [&](Value* index) { return slots_.read(index, recomputed); });
}

void Sweeps::add_to_shadow(llvm::LoadInst& load, Value* seed) {
    Value* address = shadow_address(load);
    const unsigned space = load.getPointerAddressSpace();
    Value* is_private = space == global_space ? slots_.read(needs_.is_private.lookup(accessed_object(load)))
                                              : b_.getInt1(space == private_space);
    const bool is_replica =
        space == global_space && needs_.uses[needs_.parameter_of(accessed_object(load))].has_replicas;
    const llvm::SyncScope::ID scope =
        is_replica ? llvm::SyncScope::ID{llvm::SyncScope::SingleThread}
                   : sync_scope(b_.getContext(), space == shared_space ? Scope::group : Scope::device);
    b_.either(is_private, [&] {
        Value* old =
            converted(b_, b_.CreateAlignedLoad(load.getType(), address, load.getAlign()), seed->getType());
        b_.CreateAlignedStore(converted(b_, b_.CreateFAdd(old, seed), load.getType()), address,
                              load.getAlign());
    }, [&] {
        Value* term = converted(b_, seed, load.getType());
        if (term->getType()->isIntegerTy()) term = b_.CreateBitCast(term, b_.getBFloatTy());
        b_.CreateAtomicRMW(llvm::AtomicRMWInst::FAdd, address, term, load.getAlign(),
                           llvm::AtomicOrdering::Monotonic, scope);
    });
}

/// What a store replaced had no effect, so its derivative is zero. An atomic add replaces nothing.
void Sweeps::reverse_write(Instruction& write) {
    if (needs_.undone.contains(accessed_object(write)) && needs_.first_sweep.contains(&write)) undo(write);
    if (!needs_.activity.changes_shadow(write)) return;
    Value* address = shadow_address(write);
    if (const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&write)) {
        if (loops_.getLoopFor(write.getParent())) clear(address, slots_.read(fill->getLength(), recomputed));
        return;
    }
    const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&write);
    Value* written = write.getOperand(update ? 1 : 0);
    llvm::Type* type = written->getType()->isBFloatTy() ? b_.getInt16Ty() : written->getType();
    const llvm::Align alignment = update ? update->getAlign() : llvm::getLoadStoreAlignment(&write);
    add_to_adjoint(written,
                   converted(b_, b_.CreateAlignedLoad(type, address, alignment), derivative_type(type)));
    if (!update) b_.CreateAlignedStore(llvm::Constant::getNullValue(type), address, alignment);
}

} // namespace lathe::detail::derivatives
