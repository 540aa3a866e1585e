// Writes as inline PTX the atomic updates that LLVM's back end cannot.
//
// It would make a loop of an update of a vector. And where an update is one instruction, it leaves the scope
// out, which PTX takes to mean the device. Its compare-exchange loops, loads, stores and fences keep theirs.
#include "targets/nvptx/lower.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;
using Update = llvm::AtomicRMWInst;

unsigned bits_of(const Update& update) { return update.getType()->getPrimitiveSizeInBits().getFixedValue(); }

unsigned registers_of(const Update& update) {
    return update.getType()->isVectorTy() ? bits_of(update) / 32 : 1;
}

bool is_within(const Update& update, Scope scope) {
    return update.getSyncScopeID() == sync_scope(update.getContext(), scope);
}

std::string float_addition(const Update& update, const PtxLevel& level) {
    const llvm::Type* element = update.getType()->getScalarType();
    const unsigned registers = registers_of(update);
    const std::string vector = registers > 1 ? fmt::format(".v{}", registers) : "";
    if (element->getScalarSizeInBits() > 16)
        return fmt::format("add{}.f{}", vector, element->getScalarSizeInBits());
    if (element->isBFloatTy() && level.capability < 90) return {};
    return fmt::format("add.noftz{}.{}{}", vector, element->isHalfTy() ? "f16" : "bf16",
                       update.getType()->isVectorTy() ? "x2" : "");
}

/// "max.s32" or "add.v4.f32". Empty if the architecture has no such instruction.
std::string operation_of(const Update& update, const PtxLevel& level) {
    if (update.getOperation() == Update::FAdd) return float_addition(update, level);
    constexpr std::pair<Update::BinOp, const char*> names[] = {
        {Update::Xchg, "exch.b"}, {Update::Add, "add.u"},  {Update::And, "and.b"},
        {Update::Or, "or.b"},     {Update::Xor, "xor.b"},  {Update::Min, "min.s"},
        {Update::Max, "max.s"},   {Update::UMin, "min.u"}, {Update::UMax, "max.u"}};
    for (const auto& [operation, name] : names)
        if (operation == update.getOperation() && bits_of(update) >= 32)
            return name + std::to_string(bits_of(update));
    return {};
}

/// "{$2, $3}", or "$2" for one.
std::string operand_list(unsigned first, unsigned count) {
    const std::string list = fmt::format("${}", fmt::join(llvm::seq(first, first + count), ", $"));
    return count > 1 ? '{' + list + '}' : list;
}

std::string text_of(const Update& update, const std::string& operation) {
    const unsigned registers = registers_of(update);
    const char* scope = is_within(update, Scope::system)   ? "sys"
                        : is_within(update, Scope::device) ? "gpu"
                                                           : "cta";
    return fmt::format("atom.relaxed.{}.{}.{} {}, [${}], {};", scope,
                       update.getPointerAddressSpace() == global_space ? "global" : "shared", operation,
                       operand_list(0, registers), registers, operand_list(registers + 1, registers));
}

void lower(Update& update, const std::string& operation) {
    llvm::IRBuilder<> b(&update);
    const unsigned registers = registers_of(update);
    const unsigned word_bits = bits_of(update) / registers;
    const char letter = word_bits == 16 ? 'h' : word_bits == 32 ? 'r' : 'l';
    llvm::Type* word = b.getIntNTy(word_bits);
    llvm::Type* words = registers > 1 ? llvm::FixedVectorType::get(word, registers) : word;
    Value* given = b.CreateBitCast(update.getValOperand(), words);
    llvm::SmallVector<Value*> operands{update.getPointerOperand()};
    llvm::SmallVector<llvm::Type*> types{update.getPointerOperand()->getType()};
    std::string constraints = "l";
    for (unsigned i = 0; i < registers; ++i) {
        operands.push_back(registers > 1 ? b.CreateExtractElement(given, i) : given);
        types.push_back(word);
        constraints = fmt::format("={0},{1},{0}", letter, constraints);
    }
    llvm::Type* result = word;
    if (registers > 1) result = llvm::StructType::get(b.getContext(), llvm::ArrayRef(types).drop_front());
    Value* call =
        b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false),
                                          text_of(update, operation), constraints + ",~{memory}", true),
                     operands);
    Value* old = call;
    if (registers > 1) {
        old = llvm::PoisonValue::get(words);
        for (unsigned i = 0; i < registers; ++i)
            old = b.CreateInsertElement(old, b.CreateExtractValue(call, i), i);
    }
    update.replaceAllUsesWith(b.CreateBitCast(old, update.getType()));
    update.eraseFromParent();
}

} // namespace

void write_atomics_inline(Entry& entry, const PtxLevel& level) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*entry.function))) {
        auto* update = llvm::dyn_cast<Update>(&instruction);
        if (!update || !(update->getType()->isVectorTy() || is_within(*update, Scope::system))) continue;
        if (const std::string operation = operation_of(*update, level); !operation.empty())
            lower(*update, operation);
    }
}

} // namespace lathe::detail::nvptx
