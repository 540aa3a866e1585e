// Makes escapes of checks and polls, and records the fault that one of them finds.
#include "compile/gpu_checks.hpp"

#include "compile/in_step.hpp"
#include "compile/positions.hpp"
#include "compile/steering.hpp"

#include <llvm/ADT/SmallVectorExtras.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// Widens an index again, in a way that is not merged with the usual path's, which then need not keep 64
/// bits.
Value* own_copy(llvm::IRBuilderBase& b, Value* index) {
    auto* widened = llvm::dyn_cast<llvm::CastInst>(index);
    if (!widened || !llvm::isa<llvm::SExtInst, llvm::ZExtInst>(widened)) return index;
    return b.CreateIntCast(b.CreateFreeze(widened->getOperand(0)), index->getType(),
                           llvm::isa<llvm::SExtInst>(widened));
}

/// The first of the checks that fails. It compares afresh, in 64 bits, so that the usual path keeps no
/// predicates.
Fault first_failure(llvm::IRBuilderBase& b, llvm::ArrayRef<llvm::CallInst*> checks) {
    // After a poll the earlier fault keeps its record, so these values go nowhere.
    Fault fault{b.getInt32(0), b.getInt64(0), b.getInt64(0)};
    for (llvm::CallInst* check : llvm::reverse(checks)) {
        Value* index = own_copy(b, bound_of(*check).index);
        Value* extent = bound_of(*check).extent;
        const Fault own{check->getArgOperand(0), index, extent};
        if (check == checks.back()) {
            fault = own;
            continue;
        }
        Value* passed =
            builtin_of(check) == Builtin::check ? check->getArgOperand(1) : b.CreateICmpULT(index, extent);
        for (const auto part : {&Fault::site, &Fault::index, &Fault::extent})
            if (fault.*part != own.*part) fault.*part = b.CreateSelect(passed, fault.*part, own.*part);
    }
    return fault;
}

} // namespace

/// Intel's CPU runtime can lose a ballot that meets `undef` in a phi, and loads early through a pointer that
/// may be null.
llvm::Constant* filler(llvm::Type* type) {
    return type->isPointerTy() ? llvm::UndefValue::get(type) : llvm::Constant::getNullValue(type);
}

Escape escape_after_any_fault(const Entry& entry, llvm::Instruction* place) {
    llvm::IRBuilder<> b(place);
    return {branch_before(place, b.CreateNot(fault_recorded(b, entry))), {}};
}

llvm::SmallVector<Escape> lower_checks(const Entry& entry) {
    llvm::Function& function = *entry.function;
    if (checks_in(function).empty()) return {};
    llvm::SmallVector<Escape> escapes;
    for (llvm::Instruction* place : places_to_poll(entry))
        escapes.push_back(escape_after_any_fault(entry, place));
    for (BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function)))
        escapes.append(predicate_checks(entry, *block));
    if (keep_in_step(entry, escapes)) return {};
    return escapes;
}

BasicBlock* join_escapes(const Entry& entry, llvm::ArrayRef<Escape> escapes, Claim claim) {
    llvm::IRBuilder<> b(BasicBlock::Create(*entry.context, "fault", entry.function));
    const auto phi = [&](llvm::Type* type) { return b.CreatePHI(type, escapes.size()); };
    llvm::PHINode* earlier = phi(b.getInt32Ty());
    llvm::PHINode* site = phi(b.getInt32Ty());
    llvm::PHINode* index = phi(b.getInt64Ty());
    llvm::PHINode* extent = phi(b.getInt64Ty());
    // Each escape makes its claim in a block of its own, which keeps the phis' copies off the usual path.
    for (const Escape& escape : escapes) {
        auto* failed = BasicBlock::Create(*entry.context, "failed", entry.function, b.GetInsertBlock());
        llvm::IRBuilder<> own(failed);
        Value* claimed = detail::claim(own, fault_word(own, entry));
        llvm::cast<llvm::Instruction>(claimed)->setMetadata(claim_mark,
                                                            llvm::MDNode::get(*entry.context, {}));
        const Fault fault = first_failure(own, escape.checks);
        for (llvm::CallInst* check : escape.checks) check->eraseFromParent();
        earlier->addIncoming(claimed, failed);
        site->addIncoming(fault.site, failed);
        index->addIncoming(fault.index, failed);
        extent->addIncoming(fault.extent, failed);
        // A way back, which is never taken, makes a compiler run this block before what follows the check.
        if (claim == Claim::before_others_go_on)
            own.CreateCondBr(own.CreateIsNeg(claimed), escape.branch->getSuccessor(0), b.GetInsertBlock());
        else
            own.CreateBr(b.GetInsertBlock());
        escape.branch->setSuccessor(1, failed);
    }
    Fault fault{site, index, extent};
    for (unsigned d = 0; d < 3; ++d) fault.work_item[d] = position(b, entry, Builtin::global_id, d);
    record_fault(b, entry, earlier, fault);
    return b.GetInsertBlock();
}

} // namespace lathe::detail
