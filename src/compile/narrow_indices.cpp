// Rebuilds the low halves of 64-bit integers.
//
// Each i64 gets a twin that holds its low 32 bits. For sums, products and logic the twin is the same
// operation on the operands' twins, whatever their size; for the rest that is so only if the operands fit. A
// value that itself fits then becomes its twin, widened, and comparisons and addresses read the twins. What
// stays unused is dead.
//
//     i64 at = row * width + column;        i32 at = row32 * width32 + column32;
//     load x[at]                       ->   load x[widened(at)]
#include "compile/narrow_indices.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;

bool is_wide(const Value* value) { return value->getType()->isIntegerTy(64); }

class Narrower {
public:
    Narrower(const Entry& entry, const NarrowValues& proved_narrow)
        : entry_{entry}, b_{*entry.context}, proved_{proved_narrow},
          narrows_all_{entry.target.indices == Indices::narrow} {}

    void run() {
        std::vector<Instruction*> order;
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(entry_.function))
            for (Instruction& instruction : *block) order.push_back(&instruction);
        for (Instruction* instruction : order)
            if (is_wide(instruction)) low_[instruction] = low_half(*instruction);
        for (const auto& [wide, twin] : phis_)
            for (const auto& [from, value] : llvm::zip(wide->blocks(), wide->incoming_values())) {
                b_.SetInsertPoint(from->getTerminator());
                twin->addIncoming(low(value), from);
            }
        for (Instruction* instruction : order) use_low_halves(*instruction);
        for (Instruction* instruction : order) replace_by_twin(*instruction);
    }

private:
    bool fits(const Value* value) {
        const auto [entry, added] = fits_.try_emplace(value);
        if (added)
            entry->second = proved_.contains(value) ||
                            llvm::ComputeMaxSignificantBits(value, entry_.module->getDataLayout()) <= 32;
        return entry->second;
    }

    bool operands_fit(const Instruction& user) {
        return llvm::all_of(user.operand_values(),
                            [&](const Value* value) { return !is_wide(value) || fits(value); });
    }

    Value* low(Value* value) {
        Value* known = low_.lookup(value);
        return known ? known : b_.CreateTrunc(value, b_.getInt32Ty());
    }

    /// Whether the same operation on the operands' low halves gives the result's.
    bool commutes_with_truncation(const llvm::BinaryOperator& wide) {
        const auto* count = llvm::dyn_cast<llvm::ConstantInt>(wide.getOperand(1));
        if (wide.isShift() && (!count || count->uge(32))) return false;
        switch (wide.getOpcode()) {
        case Instruction::AShr:
        case Instruction::SDiv:
        case Instruction::SRem: return operands_fit(wide);
        case Instruction::LShr:
        case Instruction::UDiv:
        case Instruction::URem:
            return proved_.contains(&wide) ||
                   (operands_fit(wide) && llvm::all_of(wide.operand_values(), [&](const Value* operand) {
                return llvm::isKnownNonNegative(operand, entry_.module->getDataLayout());
            }));
        default: return true;
        }
    }

    Value* low_half(Instruction& wide) {
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&wide)) {
            b_.SetInsertPoint(wide.getParent()->getFirstNonPHIIt());
            if (!fits(phi) || !narrows_all_) return b_.CreateTrunc(phi, b_.getInt32Ty());
            b_.SetInsertPoint(phi);
            return phis_.emplace_back(phi, b_.CreatePHI(b_.getInt32Ty(), phi->getNumIncomingValues())).second;
        }
        b_.SetInsertPoint(wide.getNextNode());
        const auto operand = [&](unsigned number) { return low(wide.getOperand(number)); };
        if (const auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(&wide);
            binary && commutes_with_truncation(*binary)) {
            Value* left = operand(0);
            Value* twin = b_.CreateBinOp(binary->getOpcode(), left, operand(1));
            if (proved_.contains(&wide) && operands_fit(wide) && !wide.isShift()) forbid_wrapping(twin);
            return twin;
        }
        if (llvm::isa<llvm::ZExtInst, llvm::SExtInst>(wide))
            return b_.CreateIntCast(wide.getOperand(0), b_.getInt32Ty(), llvm::isa<llvm::SExtInst>(wide));
        if (llvm::isa<llvm::SelectInst>(wide) && fits(&wide)) {
            Value* chosen = operand(1);
            return b_.CreateSelect(wide.getOperand(0), chosen, operand(2));
        }
        if (const auto* extreme = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&wide);
            extreme && operands_fit(wide)) {
            Value* left = operand(0);
            return b_.CreateBinaryIntrinsic(extreme->getIntrinsicID(), left, operand(1));
        }
        if (Value* twin = llvm::isa<llvm::MinMaxIntrinsic>(wide) && fits(&wide) ? saturated(&wide) : nullptr)
            return twin;
        return b_.CreateTrunc(&wide, b_.getInt32Ty());
    }

    /// The nearest i32, or null. With it, a float that is cast to an index and clamped never needs 64 bits.
    Value* saturated(Value* wide, int depth = 0) {
        if (depth > 0 && fits(wide)) return low(wide);
        const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(wide);
        const llvm::Intrinsic::ID id = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
        if (id == llvm::Intrinsic::fptosi_sat)
            return b_.CreateIntrinsic(b_.getInt32Ty(), id, {call->getArgOperand(0)});
        if ((id != llvm::Intrinsic::smin && id != llvm::Intrinsic::smax) || depth == 3) return nullptr;
        Value* left = saturated(call->getArgOperand(0), depth + 1);
        Value* right = saturated(call->getArgOperand(1), depth + 1);
        return left && right ? b_.CreateBinaryIntrinsic(id, left, right) : nullptr;
    }

    static void forbid_wrapping(Value* twin) {
        if (llvm::isa<llvm::BinaryOperator>(twin) && llvm::isa<llvm::OverflowingBinaryOperator>(twin))
            llvm::cast<Instruction>(twin)->setHasNoSignedWrap();
    }

    /// Each step from a row and a column to a flat index is no larger than that index.
    void forbid_wrapping_in_index(Value* index) {
        const auto* step = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(index);
        if (!step || !step->hasNoSignedWrap() || !step->hasNoUnsignedWrap()) return;
        forbid_wrapping(low(index));
        forbid_wrapping_in_index(step->getOperand(0));
    }

    void use_low_halves(Instruction& user) {
        if (llvm::isa<llvm::PHINode>(user) || !(narrows_all_ || llvm::isa<llvm::SIToFPInst>(user))) return;
        b_.SetInsertPoint(&user);
        if (llvm::isa<llvm::ICmpInst, llvm::SIToFPInst>(user) && is_wide(user.getOperand(0)) &&
            operands_fit(user))
            for (llvm::Use& operand : user.operands()) operand = low(operand);
        auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&user);
        if (!step || step->getNumIndices() != 1 ||
            !llvm::isa<llvm::BinaryOperator, llvm::PHINode>(step->getOperand(1)))
            return;
        Value* index = step->getOperand(1);
        const std::uint64_t scale = step->getDataLayout().getTypeAllocSize(step->getSourceElementType());
        if (!is_wide(index) || !step->isInBounds() ||
            !has_small_indices(entry_, step->getPointerOperand(), scale))
            return;
        forbid_wrapping_in_index(index);
        step->setOperand(1, b_.CreateSExt(low(index), b_.getInt64Ty()));
    }

    void replace_by_twin(Instruction& wide) {
        if (!is_wide(&wide) || llvm::isa<llvm::CastInst>(wide) || !fits(&wide)) return;
        if (!narrows_all_ && !wide.isIntDivRem()) return;
        auto* twin = llvm::dyn_cast<Instruction>(low(&wide));
        if (!twin || llvm::isa<llvm::TruncInst>(twin)) return;
        b_.SetInsertPoint(llvm::isa<llvm::PHINode>(twin) ? twin->getParent()->getFirstNonPHIIt()
                                                         : twin->getNextNode()->getIterator());
        wide.replaceAllUsesWith(b_.CreateSExt(twin, b_.getInt64Ty()));
    }

    const Entry& entry_;
    llvm::IRBuilder<> b_;
    const NarrowValues& proved_;
    bool narrows_all_; ///< If not, only divisions and conversions, which are slow in 64 bits everywhere.
    llvm::DenseMap<const Value*, bool> fits_;
    llvm::DenseMap<const Value*, Value*> low_;
    llvm::SmallVector<std::pair<llvm::PHINode*, llvm::PHINode*>> phis_;
};

} // namespace

bool has_small_indices(const Entry& entry, const Value* pointer, std::uint64_t scale) {
    if (pointer->getType()->getPointerAddressSpace() != global_space) return true;
    const auto* argument = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer));
    if (!argument || !entry.variant.narrow) return false;
    const Slot slot = entry.arguments.rows[argument->getArgNo()].slot;
    return slot.role == Slot::Role::pointer &&
           scale >= entry.kernel.signature.parameters[slot.owner].type.size;
}

void narrow_indices(const Entry& entry, const NarrowValues& proved_narrow) {
    if (entry.variant.narrow) Narrower(entry, proved_narrow).run();
}

} // namespace lathe::detail
