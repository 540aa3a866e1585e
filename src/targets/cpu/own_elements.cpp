// Takes an element's number apart.
#include "targets/cpu/own_elements.hpp"

#include "compile/positions.hpp"

#include <llvm/IR/PatternMatch.h>

namespace lathe::detail {
namespace {

using namespace llvm::PatternMatch;
using llvm::Value;

std::optional<OwnElement::Digit> digit_of(Value* index, llvm::Argument* radix) {
    std::int64_t shift = 0;
    const llvm::APInt* constant = nullptr;
    if (Value* id = nullptr;
        !global_id_dimension(index) && match(index, m_Add(m_Value(id), m_APInt(constant)))) {
        index = id;
        shift = constant->getSExtValue();
    }
    const std::optional<unsigned> dimension = global_id_dimension(index);
    if (!dimension) return {};
    return OwnElement::Digit{*dimension, shift, radix};
}

} // namespace

std::optional<OwnElement> OwnElement::of(const Entry& entry, Value* pointer, std::uint64_t bytes) {
    const llvm::DataLayout& layout = entry.module->getDataLayout();
    llvm::APInt member(64, 0);
    auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(
        pointer->stripAndAccumulateConstantOffsets(layout, member, true));
    if (!step || step->getNumIndices() != 1 || !llvm::isa<llvm::Argument>(step->getPointerOperand()))
        return {};
    OwnElement own{{}, layout.getTypeAllocSize(step->getSourceElementType())};
    if (member.uge(own.element_bytes) || member.getZExtValue() + bytes > own.element_bytes) return {};

    unsigned dimensions = 0;
    for (Value* rest = step->getOperand(1); rest;) {
        Value* last = rest;
        Value* radix = nullptr;
        if (!match(last, m_Add(m_Mul(m_Value(rest), m_Value(radix)), m_Value(last))) ||
            !llvm::isa<llvm::Argument>(radix)) {
            if (radix) return {};
            rest = nullptr;
        }
        const std::optional<Digit> digit = digit_of(last, llvm::cast_if_present<llvm::Argument>(radix));
        if (!digit || (dimensions >> digit->dimension & 1) != 0) return {};
        dimensions |= 1U << digit->dimension;
        own.digits.push_back(*digit);
    }
    if (dimensions + 1 != 1U << entry.variant.rank) return {};
    return own;
}

Value* OwnElement::wraps(llvm::IRBuilderBase& builder, const Entry& entry) const {
    Value* any = builder.getFalse();
    for (const Digit& digit : digits)
        if (digit.radix)
            any = builder.CreateOr(
                builder.CreateICmpSGT(position(builder, entry, Builtin::global_size, digit.dimension),
                                      digit.radix),
                any);
    return any;
}

} // namespace lathe::detail
