// Computes 16-bit numbers two at a time.
//
// A register holds two `Half`s or `BFloat16`s, and one instruction adds, multiplies or rounds both. The pass
// starts from two neighbours that are put into a vector, as for a store, and works back through their
// operands for as long as both come from the same operation:
//
//     a0 = extract a, 0     a1 = extract a, 1
//     s0 = fadd a0, 1.0     s1 = fadd a1, 2.0         becomes     s = fadd a, <1.0, 2.0>
//     insert s0 at 0        insert s1 at 1
//
// Where they differ, the two scalars are packed. The scalar operations stay for any other user. Each half of
// a paired instruction rounds as the scalar one does, so results do not change.
#include "compile/passes.hpp"
#include "targets/nvptx/lower.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

llvm::Type* pair_type(const Value* scalar) { return llvm::FixedVectorType::get(scalar->getType(), 2); }

bool has_paired_form(const Instruction& instruction) {
    switch (instruction.getOpcode()) {
    case Instruction::FAdd:
    case Instruction::FSub:
    case Instruction::FMul:
    case Instruction::FNeg:
    case Instruction::FPTrunc: return instruction.getType()->is16bitFPTy();
    case Instruction::Call:
        return instruction.getType()->is16bitFPTy() &&
               match(&instruction, m_Intrinsic<llvm::Intrinsic::fma>());
    case Instruction::BitCast:
        return !instruction.getOperand(0)->getType()->isVectorTy() &&
               instruction.getType()->getScalarSizeInBits() == 16;
    case Instruction::PHI: return instruction.getType()->getScalarSizeInBits() == 16;
    default: return false;
    }
}

class Pairer {
public:
    explicit Pairer(llvm::Function& function) : function_{function}, dominators_{function} {}

    /// A vector of the two, which is defined wherever both are.
    Value* pair(Value* low, Value* high, int depth = 0) {
        constexpr int deepest = 256;
        if (Value* known = pairs_.lookup({low, high})) return known;
        auto* first = llvm::dyn_cast<Instruction>(low);
        auto* second = llvm::dyn_cast<Instruction>(high);
        const bool alike = first && second && first != second && first->getParent() == second->getParent() &&
                           first->isSameOperationAs(second) && has_paired_form(*first) &&
                           has_paired_form(*second) && depth < deepest;
        if (alike && llvm::isa<llvm::PHINode>(first))
            return pair_phis(*llvm::cast<llvm::PHINode>(first), *llvm::cast<llvm::PHINode>(second), depth);
        llvm::SmallVector<Value*, 2> operands;
        if (alike)
            for (const auto& [a, b] : llvm::zip(first->operand_values(), second->operand_values()))
                if (!llvm::isa<llvm::Function>(a)) operands.push_back(pair(a, b, depth + 1));
        // A cycle through a phi may have come back to these two.
        if (Value* known = pairs_.lookup({low, high})) return known;
        Value* made = alike ? pair_operations(*first, *second, operands) : pack(low, high);
        return pairs_[{low, high}] = made;
    }

private:
    /// The first place where both are defined. One dominates the other, since they have a user in common.
    llvm::BasicBlock::iterator after(Value* low, Value* high) {
        auto* later = llvm::dyn_cast<Instruction>(low);
        if (auto* other = llvm::dyn_cast<Instruction>(high); other && (!later || precedes(*later, *other)))
            later = other;
        if (!later) return function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
        return llvm::isa<llvm::PHINode>(later) ? later->getParent()->getFirstInsertionPt()
                                               : std::next(later->getIterator());
    }

    [[nodiscard]] bool precedes(const Instruction& a, const Instruction& b) const {
        return a.getParent() == b.getParent() ? a.comesBefore(&b)
                                              : dominators_.dominates(a.getParent(), b.getParent());
    }

    Value* pack(Value* low, Value* high) {
        llvm::IRBuilder<> b(&*after(low, high));
        Value* vector = nullptr;
        std::uint64_t at = 0;
        if (match(low, m_ExtractElt(m_Value(vector), m_ConstantInt(at))) && at % 2 == 0 &&
            match(high, m_ExtractElt(m_Specific(vector), m_SpecificInt(at + 1))))
            return b.CreateShuffleVector(vector, {static_cast<int>(at), static_cast<int>(at + 1)});
        return b.CreateInsertElement(b.CreateInsertElement(pair_type(low), low, std::uint64_t{0}), high, 1);
    }

    Value* pair_operations(Instruction& low, Instruction& high, llvm::ArrayRef<Value*> operands) {
        if (llvm::isa<llvm::CallInst>(low))
            return llvm::IRBuilder<>(&*after(&low, &high)).CreateFMA(operands[0], operands[1], operands[2]);
        Instruction* both = low.clone();
        both->mutateType(pair_type(&low));
        for (const auto& [i, operand] : llvm::enumerate(operands)) both->setOperand(i, operand);
        both->andIRFlags(&high);
        both->insertBefore(after(&low, &high));
        return both;
    }

    Value* pair_phis(llvm::PHINode& low, llvm::PHINode& high, int depth) {
        auto* both =
            llvm::PHINode::Create(pair_type(&low), low.getNumIncomingValues(), "", low.getIterator());
        pairs_[{&low, &high}] = both;
        for (llvm::BasicBlock* from : low.blocks())
            both->addIncoming(
                pair(low.getIncomingValueForBlock(from), high.getIncomingValueForBlock(from), depth + 1),
                from);
        return both;
    }

    llvm::Function& function_;
    llvm::DominatorTree dominators_;
    llvm::DenseMap<std::pair<Value*, Value*>, Value*> pairs_;
};

/// The insertions of an odd 16-bit element that come just after that of its even neighbour.
llvm::SmallVector<Instruction*> find_seeds(llvm::Function& function) {
    llvm::SmallVector<Instruction*> seeds;
    for (Instruction& instruction : llvm::instructions(function)) {
        std::uint64_t low = 0;
        std::uint64_t high = 0;
        if (match(&instruction, m_InsertElt(m_OneUse(m_InsertElt(m_Value(), m_Value(), m_ConstantInt(low))),
                                            m_Value(), m_ConstantInt(high))) &&
            low % 2 == 0 && high == low + 1 && instruction.getType()->getScalarSizeInBits() == 16)
            seeds.push_back(&instruction);
    }
    return seeds;
}

} // namespace

void pair_16_bit_operations(Entry& entry) {
    const bool computes_in_16_bits =
        llvm::any_of(llvm::instructions(*entry.function), [](const Instruction& instruction) {
        return instruction.getType()->is16bitFPTy() && has_paired_form(instruction);
    });
    if (!computes_in_16_bits) return;
    Pairer pairer(*entry.function);
    for (Instruction* high : find_seeds(*entry.function)) {
        auto* low = llvm::cast<Instruction>(high->getOperand(0));
        Value* both = pairer.pair(low->getOperand(1), high->getOperand(1));
        // The high element may be computed after the low one is inserted.
        low->moveBefore(high->getIterator());
        llvm::IRBuilder<> b(low);
        low->setOperand(1, b.CreateExtractElement(both, std::uint64_t{0}));
        high->setOperand(1, b.CreateExtractElement(both, 1));
    }
    // The scalar phis of a loop keep each other alive.
    run_passes(*entry.module, nullptr, "function(adce)");
}

} // namespace lathe::detail::nvptx
