// Adds to several neighbouring elements with one atomic instruction.
//
// The language adds a `Vec` component by component. A run of such additions becomes one `atomicrmw` of a
// vector, which the passes after it treat as any other atomic. LLVM's back end would make a loop of that, so
// in the end it is written as inline PTX. As in the language, each component is atomic by itself.
#include "targets/nvptx/lower.hpp"

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;
using Update = llvm::AtomicRMWInst;

unsigned element_bytes(const Update& update) { return update.getType()->getScalarSizeInBits() / 8; }

/// The most bytes that one instruction adds, where that is more than one element.
unsigned widest(const Update& update, const PtxLevel& level) {
    const llvm::Type* type = update.getType();
    if (update.getOperation() != Update::FAdd || type->isDoubleTy()) return 0;
    if (level.capability >= 90 && level.version >= 81 && update.getPointerAddressSpace() == global_space)
        return 16;
    return type->isHalfTy() || (type->isBFloatTy() && level.capability >= 90) ? 4 : 0;
}

/// Whether `next` does to the following element what `last` does.
bool continues(const Update& last, const Update& next) {
    return next.getOperation() == last.getOperation() && next.getType() == last.getType() &&
           next.getSyncScopeID() == last.getSyncScopeID() &&
           next.getPointerOperand()->getPointerOffsetFrom(last.getPointerOperand(), last.getDataLayout()) ==
               element_bytes(last);
}

/// The updates from `first` on that can be one. Only addresses are computed between them.
llvm::SmallVector<Update*> run_from(Update& first, unsigned most_bytes) {
    llvm::SmallVector<Update*> run{&first};
    const std::size_t most =
        std::min<std::size_t>(most_bytes, first.getAlign().value()) / element_bytes(first);
    for (llvm::Instruction* next = first.getNextNode(); run.size() < most; next = next->getNextNode()) {
        if (llvm::isa<llvm::GetElementPtrInst>(next)) continue;
        auto* update = llvm::dyn_cast<Update>(next);
        if (!update || !continues(*run.back(), *update) || llvm::is_contained(run, update->getValOperand()))
            break;
        run.push_back(update);
    }
    run.truncate(llvm::bit_floor(run.size()));
    return run;
}

/// Gives the new update.
Update* join(llvm::ArrayRef<Update*> run) {
    Update& first = *run.front();
    llvm::IRBuilder<> b(&first);
    Value* operands = llvm::PoisonValue::get(llvm::FixedVectorType::get(first.getType(), run.size()));
    for (const auto& [i, update] : llvm::enumerate(run))
        operands = b.CreateInsertElement(operands, update->getValOperand(), i);
    Update* joined = b.CreateAtomicRMW(Update::FAdd, first.getPointerOperand(), operands, first.getAlign(),
                                       first.getOrdering(), first.getSyncScopeID());
    for (const auto& [i, update] : llvm::enumerate(run))
        update->replaceAllUsesWith(b.CreateExtractElement(joined, i));
    for (Update* update : run) update->eraseFromParent();
    return joined;
}

} // namespace

void join_atomics(Entry& entry, const PtxLevel& level) {
    for (llvm::BasicBlock& block : *entry.function)
        for (llvm::Instruction* at = &block.front(); at; at = at->getNextNode()) {
            auto* first = llvm::dyn_cast<Update>(at);
            if (!first) continue;
            if (const auto run = run_from(*first, widest(*first, level)); run.size() > 1) at = join(run);
        }
}

} // namespace lathe::detail::nvptx
