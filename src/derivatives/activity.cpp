// Activity is reachability, both ways, in the graph of what flows into what.
#include "derivatives/activity.hpp"

#include "derivatives/refusal.hpp"
#include "derivatives/rules.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Instruction;
using llvm::Value;
using Update = llvm::AtomicRMWInst;
using Edges = llvm::DenseMap<Node, llvm::SmallVector<Node, 2>>;

/// Null for a load.
Value* written_value(Instruction& access) {
    if (llvm::isa<llvm::LoadInst>(access)) return nullptr;
    return access.getOperand(llvm::isa<llvm::StoreInst>(access) ? 0 : access.getNumOperands() - 1);
}

/// An atomic that only moves bits has an integer type, whatever they stand for.
Node cell_of(Instruction& access) {
    const Value* written = written_value(access);
    const llvm::Type* type = written ? written->getType() : access.getType();
    const auto* update = llvm::dyn_cast<Update>(&access);
    const bool moves_bits = access.isAtomic() && (!update || update->getOperation() == Update::Xchg);
    const Value* object = accessed_object(access);
    if (type->isBFloatTy() || (type->isIntegerTy(16) && !moves_bits)) return {object, Content::bfloats};
    return {object, type->isFloatingPointTy() || moves_bits ? Content::floats : Content::integers};
}

llvm::SetVector<Node> reached(llvm::ArrayRef<Node> starts, const Edges& edges) {
    llvm::SetVector<Node> nodes(starts.begin(), starts.end());
    for (std::size_t i = 0; i < nodes.size(); ++i)
        if (const auto next = edges.find(nodes[i]); next != edges.end()) nodes.insert_range(next->second);
    return nodes;
}

} // namespace

Value* object_of(Value* pointer) { return llvm::getUnderlyingObject(pointer, 0); }

Value* address_in(Instruction& instruction) {
    const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&instruction);
    return fill ? fill->getRawDest() : accessed_pointer(instruction);
}

Value* accessed_object(Instruction& instruction) {
    Value* pointer = address_in(instruction);
    return pointer ? object_of(pointer) : nullptr;
}

Value* rebased(llvm::IRBuilderBase& builder, Value* pointer, Value* base,
               llvm::function_ref<Value*(Value*)> index, unsigned scale) {
    auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
    if (!step) return base;
    Value* start = rebased(builder, step->getPointerOperand(), base, index, scale);
    llvm::SmallVector<Value*, 2> indices;
    for (Value* operand : step->indices()) indices.push_back(index(operand));
    llvm::Type* unit = step->getSourceElementType();
    if (scale > 1 && indices.size() > 1)
        throw std::logic_error("internal error: an address has several indices");
    return builder.CreateGEP(scale > 1 ? llvm::ArrayType::get(unit, scale) : unit, start, indices, "",
                             step->getNoWrapFlags());
}

Activity::Activity(llvm::ArrayRef<Instruction*> code, llvm::ArrayRef<Node> sources,
                   llvm::ArrayRef<Node> sinks) {
    Edges onward;
    Edges back;
    const auto link = [&](Node from, Node to) {
        onward[from].push_back(to);
        back[to].push_back(from);
    };
    for (Instruction* instruction : code) {
        const Node own{instruction, Content::value};
        if (!accessed_pointer(*instruction)) {
            for (const unsigned operand : flowing_operands(*instruction))
                link({instruction->getOperand(operand), Content::value}, own);
            continue;
        }
        link(cell_of(*instruction), own);
        if (const Value* written = written_value(*instruction))
            link({written, Content::value}, cell_of(*instruction));
    }
    useful_ = reached(sinks, back);
    varied_ = reached(sources, onward);
    for (const Node& node : varied_)
        if (useful_.contains(node)) active_.insert(node);
    for (Instruction* instruction : code) require_rule(*instruction);
}

void Activity::require_rule(Instruction& instruction) const {
    if (builtin_of(&instruction) == Builtin::tile)
        refuse(instruction, "it uses tiles; a Tape differentiates matmul itself");
    if (builtin_of(&instruction) == Builtin::recast)
        refuse(instruction, "as<T>() makes other numbers of floating-point bits here, which would lose their "
                            "derivative; take that view on the host");
    if (accessed_pointer(instruction) && instruction.isAtomic()) {
        const auto* update = llvm::dyn_cast<Update>(&instruction);
        const bool adds = update && update->getOperation() == Update::FAdd;
        if (of(&instruction) || (changes_shadow(instruction) && !adds))
            refuse(instruction,
                   "of the atomics only atomic_add and atomic_sub have derivatives, and not for the "
                   "old value that they give");
    } else if (of(&instruction) && !has_rule(instruction)) {
        refuse(instruction,
               "a result depends on the bits of a floating-point value, here or just after; state "
               "what is meant with with_derivative or stop_gradient");
    }
}

bool Activity::has_shadow(const Value* object) const {
    return active_.contains({object, Content::floats}) || active_.contains({object, Content::bfloats});
}

bool Activity::changes_shadow(Instruction& instruction) const {
    if (llvm::isa<llvm::MemSetInst>(instruction)) return has_shadow(accessed_object(instruction));
    return accessed_pointer(instruction) && written_value(instruction) &&
           active_.contains(cell_of(instruction));
}

} // namespace lathe::detail::derivatives
