// Removes the pointers that `swap` and `select` choose at run time.
//
// Every later pass knows which argument or array an access belongs to, and its address space. To keep that
// true, a chosen pointer becomes the number of its *origin* and an offset from it, and each access branches
// on the number:
//
//     p = phi(a, b + 8)                which = phi(0, 1), offset = phi(0, 8)
//     x = load p[i]            ->      x = which == 0 ? load (a + offset)[i] : load (b + offset)[i]
#include "trace/tracer.hpp"

#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;

bool passes_pointer_on(const Value* value) {
    return value->getType()->isPointerTy() &&
           llvm::isa<llvm::PHINode, llvm::AddrSpaceCastInst, llvm::GEPOperator>(value);
}

/// The arguments, arrays, variables and tables that `pointer` may point into.
llvm::SmallVector<Value*> origins_of(Value* pointer) {
    llvm::SmallVector<Value*> origins;
    llvm::SmallSetVector<Value*, 8> seen;
    seen.insert(pointer);
    for (std::size_t i = 0; i < seen.size(); ++i) {
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(seen[i]))
            seen.insert_range(phi->incoming_values());
        else if (passes_pointer_on(seen[i]))
            seen.insert(llvm::cast<llvm::User>(seen[i])->getOperand(0));
        else if (!llvm::isa<llvm::UndefValue>(seen[i]))
            origins.push_back(seen[i]);
    }
    return origins;
}

class Splitter {
public:
    Splitter(Tracer& tracer, Where where) : tracer_{tracer}, where_{where} {}

    void run() {
        find_chosen();
        llvm::SmallVector<Instruction*> accesses;
        const llvm::DominatorTree dominators(*tracer_.function);
        for (Instruction& instruction : llvm::instructions(*tracer_.function))
            if (!chosen_.contains(&instruction) && chosen_operand(instruction)) {
                require_usable(instruction, dominators);
                accesses.push_back(&instruction);
            }
        take_phis_apart();
        // From the last, so that each split moves few instructions.
        while (!accesses.empty()) split(*accesses.pop_back_val(), accesses);
        for (Instruction* pointer : chosen_) pointer->dropAllReferences();
        for (Instruction* pointer : chosen_) pointer->eraseFromParent();
    }

private:
    struct Parts {
        Value* which;
        Value* offset;
    };

    void find_chosen() {
        for (Instruction& instruction : llvm::instructions(*tracer_.function))
            if (passes_pointer_on(&instruction) && !llvm::isa<llvm::GEPOperator>(instruction))
                chosen_.insert(&instruction);
        for (std::size_t i = 0; i < chosen_.size(); ++i)
            for (llvm::User* user : chosen_[i]->users())
                if (passes_pointer_on(user)) chosen_.insert(llvm::cast<Instruction>(user));
    }

    [[nodiscard]] bool is_chosen(Value* value) const {
        auto* instruction = llvm::dyn_cast<Instruction>(value);
        return instruction && chosen_.contains(instruction);
    }

    llvm::Use* chosen_operand(Instruction& instruction) const {
        auto* found =
            llvm::find_if(instruction.operands(), [&](Value* operand) { return is_chosen(operand); });
        return found == instruction.op_end() ? nullptr : found;
    }

    [[nodiscard]] std::string name_of(const Value* origin) const {
        for (const SpanState& span : tracer_.spans)
            if (span.memory.pointer == origin) return span.memory.name;
        return "an array";
    }

    void require_usable(Instruction& access, const llvm::DominatorTree& dominators) const {
        for (Value* pointer : access.operand_values()) {
            if (!is_chosen(pointer)) continue;
            for (const Value* origin : origins_of(pointer)) {
                if (!dominators.dominates(origin, &access))
                    tracer_.fail(
                        fmt::format("swap or select takes {} out of the branch or loop that declares "
                                    "it; declare it before that",
                                    name_of(origin)),
                        where_);
                // A target's own instruction has been chosen for one address space.
                if (llvm::isa<llvm::IntrinsicInst>(access) && origin->getType() != pointer->getType())
                    tracer_.fail(
                        fmt::format("a subgroup's matrix is loaded from a span that is at times a "
                                    "shared array, and at times {}; load from each in its own branch",
                                    name_of(origin)),
                        where_);
            }
        }
    }

    Value* number_of(Value* origin) {
        return tracer_.builder.getInt32(numbers_.try_emplace(origin, numbers_.size()).first->second);
    }

    /// Any arithmetic goes where the builder is.
    Parts parts_of(Value* pointer, llvm::IRBuilderBase& b) {
        if (llvm::isa<llvm::PHINode>(pointer)) return phis_.at(pointer);
        if (!passes_pointer_on(pointer)) return {number_of(pointer), b.getInt64(0)};
        auto* step = llvm::cast<llvm::User>(pointer);
        Parts parts = parts_of(step->getOperand(0), b);
        if (llvm::isa<llvm::GEPOperator>(step))
            parts.offset = b.CreateAdd(parts.offset,
                                       llvm::emitGEPOffset(&b, tracer_.module.getDataLayout(), step, true));
        return parts;
    }

    void take_phis_apart() {
        const auto phis = llvm::to_vector(llvm::make_filter_range(chosen_, llvm::IsaPred<llvm::PHINode>));
        for (Instruction* phi : phis) {
            llvm::IRBuilder<> b(phi);
            phis_[phi] = {b.CreatePHI(b.getInt32Ty(), 2, "which"), b.CreatePHI(b.getInt64Ty(), 2, "offset")};
        }
        for (Instruction* instruction : phis) {
            auto* phi = llvm::cast<llvm::PHINode>(instruction);
            for (const auto& [pointer, block] : llvm::zip(phi->incoming_values(), phi->blocks())) {
                llvm::IRBuilder<> b(block->getTerminator());
                const Parts parts = parts_of(pointer, b);
                llvm::cast<llvm::PHINode>(phis_[phi].which)->addIncoming(parts.which, block);
                llvm::cast<llvm::PHINode>(phis_[phi].offset)->addIncoming(parts.offset, block);
            }
        }
    }

    [[nodiscard]] Value* which_of(Value* pointer) const {
        while (!llvm::isa<llvm::PHINode>(pointer)) pointer = llvm::cast<llvm::User>(pointer)->getOperand(0);
        return phis_.at(pointer).which;
    }

    /// The same address, where it is known to lie in `origin`.
    Value* rebased(Value* pointer, Value* origin, llvm::IRBuilderBase& b) const {
        if (!is_chosen(pointer)) return pointer;
        if (llvm::isa<llvm::PHINode>(pointer))
            return b.CreateInBoundsPtrAdd(origin, phis_.at(pointer).offset);
        Value* base = rebased(llvm::cast<Instruction>(pointer)->getOperand(0), origin, b);
        auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
        if (!step) return base;
        return b.CreateGEP(step->getSourceElementType(), base, llvm::SmallVector<Value*>(step->indices()), "",
                           step->getNoWrapFlags());
    }

    void aim(Instruction& access, unsigned operand, Value* origin) const {
        llvm::IRBuilder<> b(&access);
        access.setOperand(operand, rebased(access.getOperand(operand), origin, b));
        if (std::optional<Line> line = line_of(access)) {
            const std::string name = name_of(origin);
            line->subject = name;
            access.setMetadata(line_metadata, to_metadata(tracer_.context, *line));
        }
    }

    /// Peels one origin after another off the access. A copy has a second pointer, and goes back on the list.
    void split(Instruction& access, llvm::SmallVectorImpl<Instruction*>& pending) {
        const llvm::Use* use = chosen_operand(access);
        if (!use) return;
        if (builtin_of(&access) == Builtin::tile) refuse_window(tracer_, tracer_.latest());
        const unsigned operand = use->getOperandNo();
        Value* pointer = use->get();
        const llvm::SmallVector<Value*> origins = origins_of(pointer);
        for (Value* origin : llvm::drop_end(origins)) {
            llvm::IRBuilder<> b(&access);
            Instruction* copy = duplicate(access, b.CreateICmpEQ(which_of(pointer), number_of(origin)));
            aim(*copy, operand, origin);
            pending.push_back(copy);
        }
        aim(access, operand, origins.back());
        pending.push_back(&access);
    }

    /// Gives a copy of `access` that runs in its place when the condition holds.
    static Instruction* duplicate(Instruction& access, Value* condition) {
        // The module has no phis of structs, and only the old value of a compare-exchange is ever read.
        Instruction* result = llvm::isa<llvm::AtomicCmpXchgInst>(access) ? access.user_back() : &access;
        Instruction* then = nullptr;
        Instruction* otherwise = nullptr;
        llvm::SplitBlockAndInsertIfThenElse(condition, &access, &then, &otherwise);
        llvm::BasicBlock* after = access.getParent();
        access.moveBefore(otherwise->getIterator());
        Instruction* copy = access.clone();
        copy->insertBefore(then->getIterator());
        Value* other_result = copy;
        if (result != &access) {
            result->moveBefore(otherwise->getIterator());
            other_result = llvm::IRBuilder<>(then).CreateExtractValue(copy, 0);
        }
        if (!result->use_empty()) {
            llvm::PHINode* phi = llvm::PHINode::Create(result->getType(), 2, "", after->begin());
            result->replaceAllUsesWith(phi);
            phi->addIncoming(other_result, then->getParent());
            phi->addIncoming(result, otherwise->getParent());
        }
        return copy;
    }

    Tracer& tracer_;
    Where where_;
    llvm::SetVector<Instruction*>
        chosen_; ///< Phis and casts of pointers, and all that is computed from them.
    llvm::DenseMap<Value*, Parts> phis_;
    llvm::DenseMap<Value*, unsigned> numbers_;
};

} // namespace

void split_chosen_accesses(Tracer& tracer, Where where) { Splitter(tracer, where).run(); }

} // namespace lathe::detail
