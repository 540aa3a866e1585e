// The variables through which the adjoint's sweeps pass values to each other.
#pragma once

#include "ir/builtins.hpp"

#include <llvm/ADT/SetVector.h>

namespace lathe::detail::derivatives {

/// A builder with structured control flow. It builds at the end of an unfinished block.
class Builder : public llvm::IRBuilder<> {
public:
    using Value = llvm::Value;
    explicit Builder(llvm::BasicBlock* block) : IRBuilder{block} {}

    llvm::BasicBlock* new_block(const char* name) {
        return llvm::BasicBlock::Create(Context, name, BB->getParent());
    }
    /// Jumps to the block, and goes on there.
    void enter(llvm::BasicBlock* block);
    /// It has this value when the function starts.
    llvm::AllocaInst* variable(llvm::Constant* initial);
    /// Its contents are undefined.
    llvm::AllocaInst* array(std::uint64_t bytes);
    Value* get(llvm::AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }

    Value* word_at(Value* pointer, Value* number) { return CreateInBoundsGEP(getInt32Ty(), pointer, number); }

    void either(Value* condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise = {});
    void repeat_while(llvm::function_ref<Value*()> test, llvm::function_ref<void()> body);
    /// Over i64.
    void count(Value* first, Value* limit, Value* step, llvm::function_ref<void(Value*)> body);
};

/// Each instruction of the primal has a *slot*, which holds its latest result. Later `mem2reg` makes values
/// of them, so nothing here needs to know what dominates what.
class Slots {
public:
    using Value = llvm::Value;

    /// What a slot holds of its owner. The flags of a block follow these.
    enum Role : std::uint8_t { result, overwritten, trips, first_flag };

    struct Slot {
        llvm::AllocaInst* variable = nullptr;
        const llvm::BasicBlock* home = nullptr; ///< Of the primal.
    };

    explicit Slots(Builder& builder) : b_{builder} {}

    /// For arguments, and what the entry block computes.
    void fix(const Value* primal, Value* copy) { fixed_[primal] = copy; }

    Value* get(const Value* owner, unsigned role, llvm::Type* type);
    void set(const Value* owner, unsigned role, Value* value);

    /// Whether it is computed again at each use. The portable module has no phis of such types.
    static bool has_no_slot(const llvm::Instruction& instruction);

    /// The primal's value. Integers are computed again from `depth` instructions back, so that targets still
    /// see an address as a function of the ids.
    Value* read(Value* primal, int depth = 0);
    /// A copy of the instruction, on the values of its operands.
    llvm::Instruction* copy(llvm::Instruction& instruction, int depth = 0);

    std::vector<Slot> written;            ///< By every `set` so far.
    std::function<void(Slot)> on_reading; ///< It is told of each `get`.

private:
    using Known = llvm::SmallDenseMap<Value*, Value*, 16>;
    Slot slot(const Value* owner, unsigned role, llvm::Type* type);
    Value* read(Value* primal, int depth, Known& known);
    llvm::Instruction* copy(llvm::Instruction& instruction, int depth, Known& known);

    Builder& b_;
    llvm::DenseMap<const Value*, Value*> fixed_;
    llvm::DenseMap<std::pair<const Value*, unsigned>, Slot> slots_;
};

/// Packs variables in memory. All are in 32-bit words, since the CPU interleaves the lanes of an array only
/// if its accesses have one size.
class Record {
public:
    explicit Record(llvm::ArrayRef<llvm::AllocaInst*> variables) : variables_{variables} {}

    [[nodiscard]] std::uint64_t bytes() const;
    void save(Builder& builder, llvm::Value* to) const;
    void restore(Builder& builder, llvm::Value* from) const;

private:
    llvm::SmallVector<llvm::AllocaInst*> variables_;
};

/// A work-item's stack, for what cannot be computed again.
class Log {
public:
    Log(Builder& builder, std::uint64_t capacity, std::uint32_t site)
        : b_{builder}, capacity_{capacity}, site_{site} {}

    /// Each gives the address of the bytes. A check fails if there is no room.
    llvm::Value* push(llvm::Value* bytes);
    llvm::Value* pop(llvm::Value* bytes);

private:
    llvm::Value* top();

    Builder& b_;
    std::uint64_t capacity_;
    std::uint32_t site_;
    llvm::AllocaInst* memory_ = nullptr;
    llvm::AllocaInst* top_ = nullptr;
};

} // namespace lathe::detail::derivatives
