// Widens atomic adds of floating-point numbers whose old values are not used.
//
// A processor does those by a loop of compare-exchanges, one lane at a time. But launches that write the same
// memory do not overlap, so if a kernel has no other atomics its threads can agree on something cheaper: a
// lock for each stripe of addresses. Under one lock a whole vector is added at once. A thread holds one lock
// at most, for one instruction.
//
//     in each lane: atomic_add(y[i], v)    ->    lock(&y[i]); y[i .. i + lanes] += v; unlock(&y[i])
#include "targets/cpu/widener.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace lathe::detail {
namespace {

using llvm::Value;

constexpr unsigned stripe_bits = 15;
constexpr std::uint64_t lock_count = 256;
constexpr std::uint64_t line_bytes = 64;

bool is_plain_sum(const llvm::Instruction& instruction) {
    const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
    return update && update->use_empty() && update->getOperation() == llvm::AtomicRMWInst::FAdd &&
           update->getType()->getScalarSizeInBits() >= 32 &&
           update->getSyncScopeID() != llvm::SyncScope::System;
}

/// A group's shared memory, and a replica of a gradient, belong to one thread.
bool meets_other_threads(llvm::Instruction& instruction) {
    const Value* pointer = instruction.isAtomic() ? accessed_pointer(instruction) : nullptr;
    return pointer && pointer->getType()->getPointerAddressSpace() == global_space &&
           llvm::getAtomicSyncScopeID(&instruction) != llvm::SyncScope::SingleThread;
}

class Lock {
public:
    Lock(VectorBuilder& builder, llvm::AtomicRMWInst& update)
        : b_{builder}, is_needed_{meets_other_threads(update)} {}

    [[nodiscard]] bool is_needed() const { return is_needed_; }

    /// Runs `body` with the lock of that address.
    void around(Value* address, llvm::function_ref<void()> body) {
        if (!is_needed_) return body();
        Value* lock = lock_of(address);
        acquire(lock);
        body();
        release(lock);
    }

    /// Runs `body`, which calls `move_to` before each access. A lock is kept while the stripe stays the same.
    void moving(Value* first, llvm::function_ref<void()> body) {
        if (!is_needed_) return body();
        held_ = b_.variable(b_.getPtrTy());
        Value* lock = lock_of(first);
        acquire(lock);
        b_.CreateStore(lock, held_);
        body();
        release(b_.CreateLoad(b_.getPtrTy(), held_));
    }

    void move_to(Value* address) {
        if (!is_needed_) return;
        Value* held = b_.CreateLoad(b_.getPtrTy(), held_);
        Value* lock = lock_of(address);
        b_.either(b_.CreateICmpEQ(held, lock), [] { return nullptr; }, [&] {
            release(held);
            acquire(lock);
            b_.CreateStore(lock, held_);
            return nullptr;
        });
    }

private:
    Value* lock_of(Value* address) {
        llvm::Module& module = *b_.GetInsertBlock()->getModule();
        llvm::ArrayType* line = llvm::ArrayType::get(b_.getInt8Ty(), line_bytes);
        llvm::ArrayType* type = llvm::ArrayType::get(line, lock_count);
        llvm::GlobalVariable* locks = module.getOrInsertGlobal("stripe_locks", type);
        locks->setLinkage(llvm::GlobalValue::InternalLinkage);
        locks->setInitializer(llvm::Constant::getNullValue(type));
        locks->setAlignment(llvm::Align(line_bytes));
        Value* stripe = b_.CreateLShr(b_.CreatePtrToInt(address, b_.getInt64Ty()), stripe_bits);
        // Threads often work a power of two apart.
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        Value* mixed =
            b_.CreateLShr(b_.CreateMul(stripe, b_.getInt64(golden_ratio)), 64 - llvm::Log2_64(lock_count));
        return b_.CreateInBoundsGEP(line, locks, mixed);
    }

    void acquire(Value* lock) {
        llvm::BasicBlock* attempt = b_.new_block("lock");
        llvm::BasicBlock* wait = b_.new_block("lock.wait");
        b_.CreateBr(attempt);
        b_.SetInsertPoint(wait);
        constexpr int yield = 1;
        if (b_.host.is_arm())
            b_.CreateIntrinsic(llvm::Intrinsic::aarch64_hint, {b_.getInt32(yield)});
        else
            b_.CreateIntrinsic(llvm::Intrinsic::x86_sse2_pause, {});
        llvm::LoadInst* seen = b_.CreateAlignedLoad(b_.getInt32Ty(), lock, llvm::Align(4));
        seen->setAtomic(llvm::AtomicOrdering::Monotonic);
        b_.CreateCondBr(b_.CreateIsNull(seen), attempt, wait);
        b_.SetInsertPoint(attempt);
        Value* was_held = b_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, lock, b_.getInt32(1), llvm::Align(4),
                                             llvm::AtomicOrdering::Acquire);
        b_.leave_unless(b_.CreateIsNull(was_held), wait);
    }

    void release(Value* lock) {
        b_.CreateAlignedStore(b_.getInt32(0), lock, llvm::Align(4))->setAtomic(llvm::AtomicOrdering::Release);
    }

    VectorBuilder& b_;
    bool is_needed_;
    llvm::AllocaInst* held_ = nullptr;
};

void add_one(VectorBuilder& b, Value* address, Value* term) {
    b.CreateStore(b.CreateFAdd(b.CreateLoad(term->getType(), address), term), address);
}

} // namespace

/// Scattered lanes would change locks each time, which is slower than a compare-exchange. All of a kernel's
/// sums must go one way, so the more common kind decides.
bool Widener::takes_locks(llvm::Instruction& instruction) {
    if (!is_plain_sum(instruction)) return false;
    if (!meets_other_threads(instruction)) return true;
    if (locks_pay_) return *locks_pay_;
    int lead = 0;
    for (llvm::Instruction& other : llvm::instructions(*entry_.function)) {
        if (!meets_other_threads(other)) continue;
        if (!is_plain_sum(other)) return locks_pay_.emplace(false);
        lead += shapes_.of(accessed_pointer(other)).linear ? 1 : -1;
    }
    return locks_pay_.emplace(lead >= 0);
}

void Widener::add_under_lock(llvm::AtomicRMWInst& update) {
    Value* pointer = update.getPointerOperand();
    Lock lock(b_, update);
    if (b_.width == 1)
        return lock.around(scalar(pointer),
                           [&] { add_one(b_, scalar(pointer), scalar(update.getValOperand())); });

    llvm::Type* type = update.getType();
    const std::int64_t size = type->getScalarSizeInBits() / 8;
    Value* terms = vector(update.getValOperand());
    const Lanes address = lanes(pointer);
    const auto summed = [&] {
        Value* zero = llvm::ConstantFP::getNegativeZero(type);
        llvm::CallInst* total = b_.CreateFAddReduce(zero, b_.blend(mask_, terms, b_.splat(zero)));
        total->setHasAllowReassoc(true);
        lock.around(address.base, [&] { add_one(b_, address.base, total); });
        return nullptr;
    };
    const auto side_by_side = [&] {
        const auto add_lanes = [&](Value* in_stripe, Value* mask) {
            lock.around(in_stripe, [&] {
                Value* old = consecutive(type, llvm::Align(size), address.base, nullptr, mask);
                consecutive(type, llvm::Align(size), address.base, b_.CreateFAdd(old, terms), mask);
            });
            return nullptr;
        };
        if (!lock.is_needed()) return static_cast<Value*>(add_lanes(address.base, mask_));
        constexpr std::uint64_t stripe = std::uint64_t{1} << stripe_bits;
        Value* offset = b_.CreateAnd(b_.CreatePtrToInt(address.base, b_.getInt64Ty()), stripe - 1);
        Value* room = b_.CreateTrunc(b_.CreateSub(b_.getInt64(stripe), offset), b_.getInt32Ty());
        return b_.either(b_.CreateICmpUGE(room, b_.getInt32(size * b_.width)),
                         [&] { return add_lanes(address.base, mask_); }, [&] {
            Value* is_first = b_.CreateICmpULT(b_.steps(b_.getInt32Ty(), size), b_.splat(room));
            add_lanes(address.base, b_.where(mask_, is_first));
            return add_lanes(b_.CreatePtrAdd(address.base, b_.getInt64(stripe)),
                             b_.where(mask_, b_.CreateNot(is_first)));
        });
    };
    const auto one_by_one = [&] {
        const Addresses where = addresses(pointer, 0);
        const auto in_lanes = [&](Value* mask) {
            return b_.for_each_lane(mask, {where.index, terms}, [&](llvm::ArrayRef<Value*> lane) {
                Value* own = where.at(b_, lane[0]);
                lock.move_to(own);
                add_one(b_, own, lane[1]);
                return nullptr;
            });
        };
        // With no lock to take, finding the lanes would be much of the work.
        lock.moving(where.at(b_, b_.CreateExtractElement(where.index, b_.first_lane(mask_))), [&] {
            b_.either(lock.is_needed() ? b_.getFalse() : b_.all(mask_),
                      [&] { return in_lanes(b_.all_lanes()); }, [&] { return in_lanes(mask_); });
        });
        return nullptr;
    };
    const LaneShape shape = shapes_.of(pointer);
    if (shape.linear && shape.stride == 0)
        b_.either(address.guard, summed, one_by_one);
    else if (shape.linear && shape.stride == size && has_masked_access(size))
        b_.either(address.guard, side_by_side, one_by_one);
    else
        one_by_one();
}

} // namespace lathe::detail
