// Adds to several neighbouring elements with one atomic instruction.
//
// The language adds a `Vec` component by component. A run of such additions becomes one `atomicrmw` of a
// vector, which the passes after it treat as any other atomic. LLVM's back end would make a loop of that, so
// in the end it is written as inline PTX. As in the language, each component is atomic by itself.
#include "targets/nvptx/lower.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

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

/// "atom.relaxed.gpu.global.add.v4.f32", for an update whose operand fills this many 32-bit registers.
std::string opcode_of(const Update& update, unsigned registers) {
    const auto within = [&](Scope scope) {
        return update.getSyncScopeID() == sync_scope(update.getContext(), scope);
    };
    const llvm::Type* element = update.getType()->getScalarType();
    const char* scope = within(Scope::system) ? "sys" : within(Scope::device) ? "gpu" : "cta";
    const char* type = element->isFloatTy() ? "f32" : element->isHalfTy() ? "f16x2" : "bf16x2";
    return fmt::format("atom.relaxed.{}.{}.add{}{}.{}", scope,
                       update.getPointerAddressSpace() == global_space ? "global" : "shared",
                       element->isFloatTy() ? "" : ".noftz",
                       registers > 1 ? fmt::format(".v{}", registers) : "", type);
}

/// "{$2, $3}", or "$2" for one.
std::string operand_list(unsigned first, unsigned count) {
    const std::string list = fmt::format("${}", fmt::join(llvm::seq(first, first + count), ", $"));
    return count > 1 ? '{' + list + '}' : list;
}

void lower(Update& update) {
    llvm::IRBuilder<> b(&update);
    const auto registers =
        static_cast<unsigned>(update.getType()->getPrimitiveSizeInBits().getFixedValue() / 32);
    auto* words = llvm::FixedVectorType::get(b.getInt32Ty(), registers);
    Value* given = b.CreateBitCast(update.getValOperand(), words);
    llvm::SmallVector<Value*> operands{update.getPointerOperand()};
    llvm::SmallVector<llvm::Type*> types{update.getPointerOperand()->getType()};
    std::string constraints = "l";
    for (unsigned i = 0; i < registers; ++i) {
        operands.push_back(b.CreateExtractElement(given, i));
        types.push_back(b.getInt32Ty());
        constraints = fmt::format("=r,{},r", constraints);
    }
    llvm::Type* result = b.getInt32Ty();
    if (registers > 1) result = llvm::StructType::get(b.getContext(), llvm::ArrayRef(types).drop_front());
    const std::string text =
        fmt::format("{} {}, [${}], {};", opcode_of(update, registers), operand_list(0, registers), registers,
                    operand_list(registers + 1, registers));
    Value* call = b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                                                    constraints + ",~{memory}", true),
                               operands);
    Value* old = llvm::PoisonValue::get(words);
    for (unsigned i = 0; i < registers; ++i)
        old = b.CreateInsertElement(old, registers > 1 ? b.CreateExtractValue(call, i) : call, i);
    update.replaceAllUsesWith(b.CreateBitCast(old, update.getType()));
    update.eraseFromParent();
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

void lower_vector_atomics(Entry& entry) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*entry.function)))
        if (auto* update = llvm::dyn_cast<Update>(&instruction); update && update->getType()->isVectorTy())
            lower(*update);
}

} // namespace lathe::detail::nvptx
