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
        const unsigned scale = scale_of(&array);
        if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&array)) {
            shadows_[&array] = zeroed_private_array(
                b_, scale * array.getDataLayout().getTypeAllocSize(variable->getAllocatedType()));
            continue;
        }
        const auto& declaration = llvm::cast<llvm::CallInst>(array);
        if (builtin_of(&array) == Builtin::declare_private) {
            Instruction* shadow = slots_.copy(array);
            shadow->setOperand(element_size_operand,
                               b_.getInt32(scale * constant_operand(declaration, element_size_operand)));
            shadows_[&array] = shadow;
            continue;
        }
        Value* bytes = declared_bytes(b_, declaration, [&](Value* primal) { return slots_.read(primal); });
        Value* words = words_in(b_, b_.CreateMul(bytes, b_.getInt64(scale)));
        shared_site = array.getOperand(0);
        shadows_[&array] = declare_shared_words(b_, shared_site, words);
        clear_together(b_, shadows_[&array], words);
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

void Sweeps::keep_overwritten(Instruction& write) {
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&write)) {
        slots_.set(store, Slots::overwritten,
                   b_.CreateAlignedLoad(llvm::getLoadStoreType(store),
                                        slots_.read(store->getPointerOperand()), store->getAlign()));
    } else if (!needs_.begins_array(write)) {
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
    } else if (!needs_.begins_array(write)) {
        const auto& fill = llvm::cast<llvm::MemSetInst>(write);
        Value* bytes = slots_.read(fill.getLength(), recomputed);
        Value* kept = log_.pop(padded(b_, bytes));
        copy_words(slots_.read(fill.getRawDest()), kept, bytes);
    }
}

Sweeps::Shadow Sweeps::shadow_of(Instruction& access, llvm::Type* type) {
    const Value* object = accessed_object(access);
    Value* address = rebased(b_, address_in(access), shadows_.lookup(object),
                             [&](Value* index) { return slots_.read(index, recomputed); }, scale_of(object));
    if (needs_.wide.contains(object)) type = derivative_type(type);
    if (type->isBFloatTy()) type = b_.getInt16Ty();
    const bool is_plain = llvm::isa<llvm::LoadInst, llvm::StoreInst>(access);
    const llvm::Align own(type->getScalarSizeInBits() / 8);
    return {address, type, is_plain ? std::max(own, llvm::getLoadStoreAlignment(&access)) : own};
}

void Sweeps::add_to_shadow(llvm::LoadInst& load, Value* seed) {
    const Shadow to = shadow_of(load, load.getType());
    const Value* object = accessed_object(load);
    const unsigned space = load.getPointerAddressSpace();
    Value* is_private = space == global_space ? slots_.read(needs_.is_private.lookup(object))
                                              : b_.getInt1(space == private_space);
    const llvm::SyncScope::ID scope =
        needs_.is_threads_own(object)
            ? llvm::SyncScope::ID{llvm::SyncScope::SingleThread}
            : sync_scope(b_.getContext(), space == shared_space ? Scope::group : Scope::device);
    b_.either(is_private, [&] {
        Value* old = converted(b_, b_.CreateAlignedLoad(to.type, to.address, to.alignment), seed->getType());
        b_.CreateAlignedStore(converted(b_, b_.CreateFAdd(old, seed), to.type), to.address, to.alignment);
    }, [&] {
        Value* term = converted(b_, seed, to.type);
        if (term->getType()->isIntegerTy()) term = b_.CreateBitCast(term, b_.getBFloatTy());
        b_.CreateAtomicRMW(llvm::AtomicRMWInst::FAdd, to.address, term, to.alignment,
                           llvm::AtomicOrdering::Monotonic, scope);
    });
}

/// What a store replaced had no effect, so its derivative is zero. An atomic add replaces nothing.
void Sweeps::reverse_write(Instruction& write) {
    const Value* object = accessed_object(write);
    if (needs_.undone.contains(object) && needs_.first_sweep.contains(&write)) undo(write);
    if (!needs_.activity.changes_shadow(write) || needs_.begins_array(write)) return;
    if (const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&write)) {
        Value* bytes =
            b_.CreateMul(slots_.read(fill->getLength(), recomputed), b_.getInt64(scale_of(object)));
        return clear(shadow_of(write, b_.getFloatTy()).address, bytes);
    }
    Value* written = write.getOperand(write.isAtomic() ? 1 : 0);
    const Shadow from = shadow_of(write, written->getType());
    add_to_adjoint(written, converted(b_, b_.CreateAlignedLoad(from.type, from.address, from.alignment),
                                      derivative_type(from.type)));
    if (!write.isAtomic())
        b_.CreateAlignedStore(llvm::Constant::getNullValue(from.type), from.address, from.alignment);
}

} // namespace lathe::detail::derivatives
