// Builds the gate.
//
//     if (gate.first is not zero && ledger[slots_set] != ledger[slots_cleared])
//         for (link = gate.first; ; link = board.links[link.next]) {
//             if (ledger[link.slot]) { mark the own slot as skipped; return; }
//             if (link.next == 0) break;
//         }
//
// The launches in the list have ended before this one starts, so every work-item decides alike, and no
// barrier is left waiting. The counts may change meanwhile, but they stay unequal while any such slot is set.
#include "compile/gate.hpp"

#include "compile/regions.hpp"

#include <llvm/IR/MDBuilder.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Value;

Value* load_word(llvm::IRBuilderBase& b, Value* table, Value* index) {
    Value* address = b.CreateInBoundsGEP(b.getInt32Ty(), table, b.CreateZExt(index, b.getInt64Ty()));
    return b.CreateAlignedLoad(b.getInt32Ty(), address, llvm::Align(4));
}

} // namespace

void pass_gate(llvm::IRBuilderBase& b, const LedgerArguments& arguments, Value* result) {
    static_assert(offsetof(Gate, first) == 4 && offsetof(Link, next) == 2 && sizeof(Link) == 4);
    llvm::LLVMContext& context = b.getContext();
    const auto new_block = [&](const char* name) {
        return BasicBlock::Create(context, name, b.GetInsertBlock()->getParent());
    };
    BasicBlock* counts = new_block("gate.counts");
    BasicBlock* look = new_block("gate.look");
    BasicBlock* clear = new_block("gate.clear");
    BasicBlock* next = new_block("gate.next");
    BasicBlock* closed = new_block("gate.closed");
    BasicBlock* open = new_block("gate.open");
    llvm::MDNode* seldom = llvm::MDBuilder(context).createUnlikelyBranchWeights();

    Value* first = b.CreateTrunc(b.CreateLShr(arguments.gate, 32), b.getInt32Ty());
    b.CreateCondBr(b.CreateIsNotNull(first), counts, open, seldom);

    b.SetInsertPoint(counts);
    Value* set = load_word(b, arguments.ledger, b.getInt32(slots_set_word));
    Value* cleared = load_word(b, arguments.ledger, b.getInt32(slots_cleared_word));
    b.CreateCondBr(b.CreateICmpNE(set, cleared), look, open, seldom);

    b.SetInsertPoint(look);
    llvm::PHINode* link = b.CreatePHI(b.getInt32Ty(), 2);
    link->addIncoming(first, counts);
    Value* mark = load_word(b, arguments.ledger, b.CreateAnd(link, 0xffff));
    b.CreateCondBr(b.CreateIsNotNull(mark), closed, clear);

    b.SetInsertPoint(clear);
    Value* following = b.CreateLShr(link, 16);
    b.CreateCondBr(b.CreateIsNotNull(following), next, open);

    b.SetInsertPoint(next);
    Value* links = b.CreateInBoundsPtrAdd(arguments.board, b.getInt64(offsetof(Board, links)));
    link->addIncoming(load_word(b, links, following), next);
    b.CreateBr(look);

    b.SetInsertPoint(closed);
    if_first(b, claim(b, slot_word(b, arguments)), [&] { announce(b, arguments, SlotMark::skipped); });
    llvm::ReturnInst::Create(context, result, b.GetInsertBlock());
    b.SetInsertPoint(open);
}

void add_gate(const Entry& entry) {
    if (!entry.variant.gated) return;
    BasicBlock* body = split_after_allocas(*entry.function);
    llvm::IRBuilder<> b(&entry.function->getEntryBlock());
    pass_gate(b, ledger_arguments(entry), nullptr);
    b.CreateBr(body);
    // SPIR-V wants each block to come after those that dominate it.
    entry.function->splice(body->getIterator(), entry.function,
                           entry.function->getEntryBlock().getTerminator()->getSuccessor(0)->getIterator(),
                           entry.function->end());
}

} // namespace lathe::detail
