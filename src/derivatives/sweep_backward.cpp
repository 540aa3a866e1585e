// Mirrors the primal's blocks, and passes adjoints from results to operands.
#include "derivatives/sweeps.hpp"

#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

namespace lathe::detail::derivatives {

/// The block that reverses this one. `finish` fills it.
llvm::BasicBlock* Sweeps::reversed(Reversal& reversal, BasicBlock& block) {
    BasicBlock*& mirror = reversal.blocks[&block];
    if (!mirror) mirror = b_.new_block("backward");
    return mirror;
}

void Sweeps::finish(Reversal& reversal) {
    const llvm::SaveAndRestore within(current_, &reversal);
    for (std::size_t i = 0; i < reversal.blocks.size(); ++i) {
        const auto [block, mirror] = *(reversal.blocks.begin() + static_cast<std::ptrdiff_t>(i));
        b_.SetInsertPoint(mirror);
        for (Instruction& instruction : llvm::reverse(*block)) reverse(instruction);
        leave(reversal, *block);
    }
}

/// Goes from the start of a block to the end of the one that ran before it.
void Sweeps::leave(Reversal& reversal, BasicBlock& block) {
    const auto go_to = [&](BasicBlock& from) {
        cross_back(from, block);
        b_.CreateBr(reversed(reversal, from));
    };
    if (block.isEntryBlock()) {
        b_.CreateRetVoid();
    } else if (reversal.loop && reversal.loop->getHeader() == &block) {
        b_.CreateBr(reversal.done);
    } else if (loops_.isLoopHeader(&block)) {
        const llvm::Loop& loop = *loops_.getLoopFor(&block);
        reverse_iterations(loop, reversal);
        go_to(*loop.getLoopPreheader());
    } else {
        const auto ways = ways_into(block);
        for (unsigned n = 0; n + 1 < ways.size(); ++n) {
            BasicBlock* taken = b_.new_block("way");
            BasicBlock* other = b_.new_block("other_way");
            b_.CreateCondBr(slots_.get(&block, Slots::first_flag + n, b_.getInt1Ty()), taken, other);
            b_.SetInsertPoint(taken);
            go_to(*ways[n]);
            b_.SetInsertPoint(other);
        }
        go_to(*ways.back());
    }
}

/// All are taken before any is added to, since one phi may feed another.
void Sweeps::cross_back(BasicBlock& from, BasicBlock& to) {
    llvm::SmallVector<std::pair<Value*, Value*>> seeds;
    for (const llvm::PHINode& phi : to.phis())
        if (needs_.activity.of(&phi))
            seeds.emplace_back(phi.getIncomingValueForBlock(&from), take_adjoint(&phi));
    for (const auto& [value, seed] : seeds) add_to_adjoint(value, seed);
}

void Sweeps::reverse(Instruction& instruction) {
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    if (builtin == Builtin::barrier || builtin == Builtin::subgroup_barrier) slots_.copy(instruction);
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (!load && accessed_object(instruction)) return reverse_write(instruction);
    if (!needs_.activity.of(&instruction) || llvm::isa<llvm::PHINode>(instruction)) return;

    Value* seed = take_adjoint(&instruction);
    if (load && needs_.summed_loads.contains(load)) {
        llvm::AllocaInst*& sum = sums_[load];
        if (!sum) sum = b_.variable(empty_sum(seed->getType()));
        b_.CreateStore(b_.CreateFAdd(b_.get(sum), seed), sum);
    } else if (load) {
        add_to_shadow(*load, seed);
    } else if (builtin == Builtin::shuffle_float) {
        add_to_adjoint(instruction.getOperand(0),
                       reverse_shuffle(llvm::cast<llvm::CallInst>(instruction), seed));
    } else {
        const auto primal = [&](Value* value) { return slots_.read(value, recomputed); };
        for (const unsigned operand : flowing_operands(instruction))
            if (Value* input = instruction.getOperand(operand); needs_.activity.of(input))
                add_to_adjoint(input, seed, partial_by(b_, instruction, operand, primal));
    }
}

/// The sum of the seeds of the lanes that read this one. In a butterfly that is only the partner's.
llvm::Value* Sweeps::reverse_shuffle(llvm::CallInst& shuffle, Value* seed) {
    using namespace llvm::PatternMatch;
    Value* own = call_builtin(b_, Builtin::lane_id);
    Value* present = call_builtin(b_, Builtin::ballot, b_.getTrue());
    const auto is_present = [&](Value* lane) {
        return b_.CreateTrunc(b_.CreateLShr(present, b_.CreateZExt(lane, b_.getInt64Ty())), b_.getInt1Ty());
    };
    Value* source = slots_.read(shuffle.getOperand(1), recomputed);
    Value* lane = nullptr;
    const bool keeps_own = shuffle.hasMetadata(any_lane_metadata);
    if (match(shuffle.getOperand(1), m_And(m_c_Xor(m_Value(lane), m_ConstantInt()), m_Value())) &&
        builtin_of(lane) == Builtin::lane_id) {
        Value* partners = call_builtin(b_, Builtin::shuffle_float, {seed, source});
        return b_.CreateSelect(is_present(source), partners, keeps_own ? seed : empty_sum(seed->getType()));
    }
    if (keeps_own) source = b_.CreateSelect(is_present(source), source, own);
    llvm::AllocaInst* sum = b_.variable(empty_sum(seed->getType()));
    b_.CreateStore(empty_sum(seed->getType()), sum);
    b_.count(b_.getInt64(0), call_builtin(b_, Builtin::subgroup_size), b_.getInt64(1), [&](Value* number) {
        Value* reader = b_.CreateTrunc(number, b_.getInt32Ty());
        Value* reads_this = b_.CreateICmpEQ(call_builtin(b_, Builtin::shuffle, {source, reader}), own);
        Value* theirs = call_builtin(b_, Builtin::shuffle_float, {seed, reader});
        const Partial gate{.gate = b_.CreateAnd(is_present(reader), reads_this)};
        b_.CreateStore(add_product(b_, b_.get(sum), theirs, gate, Reuse::never), sum);
    });
    return b_.get(sum);
}

llvm::AllocaInst* Sweeps::adjoint(const Value* primal) {
    llvm::AllocaInst*& variable = adjoints_[primal];
    if (!variable) variable = b_.variable(empty_sum(primal->getType()));
    return variable;
}

/// It leaves zero, for the instruction's earlier iteration.
llvm::Value* Sweeps::take_adjoint(const Value* primal) {
    Value* seed = b_.get(adjoint(primal));
    b_.CreateStore(empty_sum(primal->getType()), adjoint(primal));
    return seed;
}

void Sweeps::add_to_adjoint(Value* primal, Value* seed, Partial partial) {
    if (!needs_.activity.of(primal)) return;
    llvm::AllocaInst* variable = adjoint(primal);
    b_.CreateStore(add_product(b_, b_.get(variable), seed, partial, Reuse::never), variable);
}

} // namespace lathe::detail::derivatives
