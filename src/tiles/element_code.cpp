// Cuts out the code for an element, and copies it.
#include "tiles/element_code.hpp"

#include "ir/checks.hpp"

#include <lathe/error.hpp>

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace lathe::detail::tiles {

using llvm::BasicBlock;
using llvm::CallInst;
using llvm::Instruction;

namespace {

int input_of(const Instruction& instruction) {
    return static_cast<int>(constant_operand(llvm::cast<CallInst>(instruction), 1));
}

} // namespace

ElementCode::ElementCode(Group& group, Failures& failures, CallInst& begin, CallInst& end)
    : group_{group}, b_{group.b}, failures_{failures} {
    BasicBlock* before = begin.getParent();
    blocks_.insert(before->splitBasicBlock(begin.getNextNode()));
    last_ = end.getParent();
    BasicBlock* after = last_->splitBasicBlock(&end);
    last_->getTerminator()->eraseFromParent();
    new llvm::UnreachableInst(b_.getContext(), last_);
    before->getTerminator()->setSuccessor(0, after);
    for (std::size_t n = 0; n < blocks_.size(); ++n) blocks_.insert_range(llvm::successors(blocks_[n]));
    hoist(&begin);
    require_sealed();
}

ElementCode::~ElementCode() {
    for (BasicBlock* block : blocks_) block->dropAllReferences();
    for (BasicBlock* block : blocks_) block->eraseFromParent();
}

bool ElementCode::is_outside(const Value* value) const {
    const auto* instruction = llvm::dyn_cast<Instruction>(value);
    return !instruction || !blocks_.contains(const_cast<BasicBlock*>(instruction->getParent()));
}

void ElementCode::hoist(Instruction* place) {
    for (BasicBlock* block : blocks_)
        for (Instruction& instruction : llvm::make_early_inc_range(*block))
            if (!instruction.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&instruction) &&
                llvm::all_of(instruction.operand_values(),
                             [&](const Value* operand) { return is_outside(operand); }))
                instruction.moveBefore(place->getIterator());
}

void ElementCode::require_sealed() const {
    for (const BasicBlock* block : blocks_)
        for (const Instruction& instruction : *block)
            if (llvm::any_of(instruction.users(), [&](const Value* user) { return is_outside(user); }))
                throw CompileError(
                    "in kernel '" + group_.entry.kernel.signature.name +
                    "', the code for one element of a tile assigns to a variable outside it; return "
                    "a value, or reduce the tile");
}

Value* ElementCode::check_places_at_once(const Window& window) {
    std::array<Value*, 2> last{};
    Value* can_run = b_.getTrue();
    for (const int axis : {0, 1}) {
        const Int end = b_.integer(b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, window.extents[axis],
                                                            window.corner[axis] + window.shape.along(axis)));
        last[axis] = end - 1;
        can_run = b_.CreateAnd(can_run, b_.CreateAnd(b_.CreateICmpSGT(end, window.corner[axis]),
                                                     b_.CreateICmpSGT(end, end.like(0))));
    }
    for (Instruction& instruction : llvm::make_early_inc_range(*blocks_.front())) {
        if (builtin_of(&instruction) != Builtin::check_index) continue;
        const auto& check = llvm::cast<CallInst>(instruction);
        const auto [index, extent] = bound_of(check);
        if (builtin_of(index) != Builtin::tile_value || !is_outside(extent)) continue;
        const int axis = static_cast<int>(TileInput::view_row) - input_of(*llvm::cast<Instruction>(index));
        if (axis != 0 && axis != 1) continue;
        Value* fails = b_.CreateICmpUGE(last[axis], extent);
        failures_.note(check, b_.CreateAnd(can_run, fails), last[axis], extent);
        can_run = b_.CreateAnd(can_run, b_.CreateNot(fails));
        instruction.eraseFromParent();
    }
    return can_run;
}

bool ElementCode::must_be_guarded() const {
    // A loop might not end, a print is atomic, and a load may take an element for its index.
    if (blocks_.size() > 1) return true;
    llvm::SmallPtrSet<const Value*, 16> from_elements;
    for (const Instruction& each : *blocks_.front()) {
        const bool depends = llvm::any_of(
            each.operand_values(), [&](const Value* operand) { return from_elements.contains(operand); });
        if (each.isAtomic() || (depends && llvm::isa<llvm::LoadInst>(each))) return true;
        if (depends || (builtin_of(&each) == Builtin::tile_value && input_of(each) >= 0))
            from_elements.insert(&each);
    }
    return false;
}

bool ElementCode::is_pure() const {
    return blocks_.size() == 1 && llvm::all_of(*blocks_.front(), [](const Instruction& each) {
        const std::optional<Builtin> builtin = builtin_of(&each);
        if (each.isTerminator() || builtin == Builtin::tile_value || builtin == Builtin::tile_result)
            return true;
        // A math function is a call that touches no memory.
        return !is_check(&each) && !each.mayReadOrWriteMemory() &&
               (llvm::isa<CallInst>(each) || llvm::isSafeToSpeculativelyExecute(&each));
    });
}

llvm::SmallVector<int> ElementCode::operands() const {
    llvm::SmallVector<int> tiles;
    for (const BasicBlock* block : blocks_)
        for (const Instruction& instruction : *block)
            if (builtin_of(&instruction) == Builtin::tile_value && input_of(instruction) >= 0)
                tiles.push_back(input_of(instruction));
    return tiles;
}

llvm::SmallVector<int> ElementCode::results() const {
    llvm::SmallVector<int> tiles;
    for (const BasicBlock* block : blocks_)
        for (const Instruction& instruction : *block)
            if (builtin_of(&instruction) == Builtin::tile_result)
                tiles.push_back(static_cast<int>(constant_operand(llvm::cast<CallInst>(instruction))));
    return tiles;
}

void ElementCode::emit(llvm::function_ref<Value*(int)> input, llvm::function_ref<void(int, Value*)> output,
                       Value* counts) {
    llvm::ValueToValueMapTy copies;
    llvm::SmallVector<CallInst*> checks;
    // Straight code goes on in the same block.
    const bool is_straight = blocks_.size() == 1;
    for (BasicBlock* block : blocks_)
        if (!is_straight) copies[block] = b_.new_block("element");
    if (!is_straight) b_.CreateBr(llvm::cast<BasicBlock>(copies[blocks_.front()]));
    llvm::SmallVector<Instruction*> made;
    llvm::SmallVector<std::pair<int, Value*>> results;
    for (BasicBlock* block : blocks_) {
        if (!is_straight) b_.SetInsertPoint(llvm::cast<BasicBlock>(copies[block]));
        for (Instruction& instruction : *block) {
            const std::optional<Builtin> builtin = builtin_of(&instruction);
            if (builtin == Builtin::tile_value) {
                Value* value = input(input_of(instruction));
                copies[&instruction] =
                    instruction.getType()->isIntegerTy(1) ? b_.CreateIsNotNull(value) : value;
            } else if (builtin == Builtin::tile_result) {
                results.emplace_back(constant_operand(llvm::cast<CallInst>(instruction)),
                                     instruction.getOperand(1));
            } else if (&instruction != last_->getTerminator()) {
                Instruction* copy = made.emplace_back(instruction.clone());
                copy->insertInto(b_.GetInsertBlock(), b_.GetInsertBlock()->end());
                copies[&instruction] = copy;
                if (is_check(copy)) checks.push_back(llvm::cast<CallInst>(copy));
            }
        }
    }
    for (Instruction* copy : made)
        llvm::RemapInstruction(copy, copies, llvm::RF_IgnoreMissingLocals | llvm::RF_NoModuleLevelChanges);
    if (!is_straight) b_.SetInsertPoint(llvm::cast<BasicBlock>(copies[last_]));
    for (auto [tile, value] : results) {
        if (!is_outside(value)) value = copies[value];
        output(tile, value->getType()->isIntegerTy(1) ? b_.CreateZExt(value, b_.getInt8Ty()) : value);
    }
    if (checks.empty()) return;
    BasicBlock* next = b_.new_block("next");
    b_.CreateBr(next);
    b_.SetInsertPoint(next);
    for (CallInst* check : checks) failures_.divert(*check, counts, next);
}

} // namespace lathe::detail::tiles
