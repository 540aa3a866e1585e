// Turns a branch round a load into a predicate on it.
//
// ptxas would do the same, but only after LLVM has moved the address into the branch. Each such address then
// loads its base afresh, under the predicate, which adds a third to a loop of gathers.
#include "targets/nvptx/lower.hpp"

#include "ir/memory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// Zero unless it loads 4, 8 or 16 aligned bytes of an argument that nothing writes.
unsigned words_loaded(const llvm::Instruction& instruction) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (!load || !load->isSimple() || load->getPointerAddressSpace() != global_space) return 0;
    const std::uint64_t bytes = load->getDataLayout().getTypeStoreSize(load->getType());
    return is_never_written(load->getPointerOperand()) && llvm::is_contained({4U, 8U, 16U}, bytes) &&
                   load->getAlign() >= bytes
               ? bytes / 4
               : 0;
}

Value* load_if(llvm::IRBuilderBase& b, Value* condition, llvm::LoadInst& load, Value* otherwise) {
    const unsigned words = words_loaded(load);
    llvm::Type* as_words = llvm::FixedVectorType::get(b.getInt32Ty(), words);
    llvm::SmallVector<Value*> operands{condition, load.getPointerOperand()};
    llvm::SmallVector<std::string> results;
    std::string outputs;
    std::string ties;
    for (unsigned word = 0; word < words; ++word) {
        operands.push_back(words == 1 ? b.CreateBitCast(otherwise, b.getInt32Ty())
                                      : b.CreateExtractElement(b.CreateBitCast(otherwise, as_words), word));
        results.push_back(fmt::format("${}", word));
        outputs += "=r,";
        ties += fmt::format(",{}", word);
    }
    const std::string text = words == 1 ? "@$1 ld.global.nc.b32 $0, [$2];"
                                        : fmt::format("@${} ld.global.nc.v{}.b32 {{{}}}, [${}];", words,
                                                      words, fmt::join(results, ", "), words + 1);
    llvm::SmallVector<llvm::Type*> types;
    for (const Value* operand : operands) types.push_back(operand->getType());
    llvm::Type* result_type = b.getInt32Ty();
    if (words > 1) result_type = llvm::StructType::get(b.getContext(), llvm::ArrayRef(types).drop_front(2));
    llvm::CallInst* call =
        b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result_type, types, false), text,
                                          outputs + "b,l" + ties, false),
                     operands);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    if (words == 1) return b.CreateBitCast(call, load.getType());
    Value* loaded = llvm::PoisonValue::get(as_words);
    for (unsigned word = 0; word < words; ++word)
        loaded = b.CreateInsertElement(loaded, b.CreateExtractValue(call, word), word);
    return b.CreateBitCast(loaded, load.getType());
}

/// If the block only computes addresses, and makes such loads, whose results go straight to the phis after
/// it.
void predicate(BasicBlock& guarded) {
    constexpr std::size_t longest = 8;
    BasicBlock* before = guarded.getSinglePredecessor();
    BasicBlock* after = guarded.getSingleSuccessor();
    auto* branch = before ? llvm::dyn_cast<llvm::BranchInst>(before->getTerminator()) : nullptr;
    if (!branch || !after || !llvm::is_contained(branch->successors(), after) ||
        !after->hasNPredecessors(2) || after->phis().empty() || guarded.size() > longest)
        return;
    const auto can_go = [&](const llvm::Instruction& instruction) {
        if (words_loaded(instruction) > 0)
            return instruction.hasOneUse() && llvm::isa<llvm::PHINode>(instruction.user_back());
        const bool is_index_step =
            instruction.isBinaryOp() && instruction.getType()->isIntegerTy() && !instruction.isIntDivRem();
        return is_index_step || llvm::isa<llvm::GetElementPtrInst, llvm::CastInst>(instruction);
    };
    const auto is_loaded = [&](const llvm::PHINode& phi) {
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(phi.getIncomingValueForBlock(&guarded));
        return load && load->getParent() == &guarded;
    };
    if (!llvm::all_of(llvm::drop_end(guarded), can_go) || !llvm::all_of(after->phis(), is_loaded)) return;

    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::drop_end(guarded)))
        if (!llvm::isa<llvm::LoadInst>(instruction)) instruction.moveBefore(branch->getIterator());
    llvm::IRBuilder<> b(branch);
    Value* condition =
        branch->getSuccessor(0) == &guarded ? branch->getCondition() : b.CreateNot(branch->getCondition());
    for (llvm::PHINode& phi : llvm::make_early_inc_range(after->phis())) {
        auto& load = *llvm::cast<llvm::LoadInst>(phi.getIncomingValueForBlock(&guarded));
        b.SetCurrentDebugLocation(load.getDebugLoc());
        phi.replaceAllUsesWith(load_if(b, condition, load, phi.getIncomingValueForBlock(before)));
        phi.eraseFromParent();
    }
    b.CreateBr(after);
    branch->eraseFromParent();
    guarded.eraseFromParent();
    llvm::MergeBlockIntoPredecessor(after);
}

} // namespace

void predicate_loads(Entry& entry) {
    llvm::SmallVector<llvm::WeakVH> blocks;
    for (BasicBlock& block : *entry.function) blocks.emplace_back(&block);
    for (Value* block : blocks)
        if (block) predicate(*llvm::cast<BasicBlock>(block));
}

} // namespace lathe::detail::nvptx
