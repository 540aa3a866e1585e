// Writes the tangents of a region.
#include "derivatives/forward.hpp"

#include "compile/passes.hpp"
#include "derivatives/activity.hpp"
#include "derivatives/refusal.hpp"
#include "derivatives/rules.hpp"
#include "ir/memory.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::CallInst;
using llvm::Instruction;
using llvm::Value;

// The operands of the markers.
constexpr unsigned first_direction_operand = 2;
constexpr unsigned direction_operand = 2;

llvm::SmallVector<CallInst*> markers_of(CallInst& start, Builtin kind) {
    llvm::SmallVector<CallInst*> markers;
    for (llvm::User* user : start.users())
        if (builtin_of(user) == kind) markers.push_back(llvm::cast<CallInst>(user));
    return markers;
}

/// The instructions from `start` to the region's end, each after those that it uses but for phis.
std::vector<Instruction*> region_of(CallInst& start) {
    std::vector<Instruction*> code;
    llvm::SmallPtrSet<llvm::BasicBlock*, 16> entered{start.getParent()};
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(start.getFunction())) {
        if (!entered.contains(block)) continue;
        const auto first = block == start.getParent() ? start.getIterator() : block->begin();
        for (Instruction& instruction : llvm::make_range(first, block->end())) {
            if (builtin_of(&instruction) == Builtin::derivative_end && instruction.getOperand(0) == &start)
                break;
            code.push_back(&instruction);
            if (instruction.isTerminator()) entered.insert_range(llvm::successors(block));
        }
    }
    return code;
}

/// A target's own instructions have no rules, and their portable forms do.
void take_portable_paths(CallInst& start) {
    llvm::Function& function = *start.getFunction();
    bool has_choices = false;
    for (Instruction* instruction : region_of(start)) {
        if (builtin_of(instruction) != Builtin::target_has) continue;
        instruction->replaceAllUsesWith(llvm::ConstantInt::getFalse(function.getContext()));
        has_choices = true;
    }
    if (!has_choices) return;
    run_passes(*function.getParent(), nullptr, "function(instsimplify)");
    llvm::removeUnreachableBlocks(function);
}

/// The tangents along one direction.
class Tangents {
public:
    Tangents(CallInst& start, llvm::ArrayRef<Instruction*> code, unsigned direction)
        : start_{start}, code_{code}, direction_{direction}, activity_{code, sources(), sinks()},
          b_{start.getContext()} {}

    void write() {
        require_no_way_through_spans();
        for (Instruction* instruction : code_) {
            if (instruction->isTerminator()) continue;
            b_.SetInsertPoint(instruction->getNextNode());
            if (activity_.changes_shadow(*instruction)) write_to_shadow(*instruction);
            if (activity_.of(instruction)) tangents_[instruction] = tangent_of(*instruction);
        }
        for (Instruction* instruction : code_)
            if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction); phi && activity_.of(phi))
                for (const auto& [from, value] : llvm::zip(phi->blocks(), phi->incoming_values()))
                    llvm::cast<llvm::PHINode>(tangents_[phi])->addIncoming(tangent(value), from);
        for (CallInst* result : results()) {
            b_.SetInsertPoint(result);
            // A sum with no terms is a negative zero, which a user would not expect.
            Value* slope = tangent(result->getOperand(0));
            if (slope == empty_sum(slope->getType())) slope = llvm::ConstantFP::getZero(slope->getType());
            result->replaceAllUsesWith(converted(b_, slope, result->getType()));
        }
    }

private:
    [[nodiscard]] llvm::SmallVector<CallInst*> results() const {
        llvm::SmallVector<CallInst*> all = markers_of(start_, Builtin::tangent);
        llvm::erase_if(
            all, [&](CallInst* call) { return constant_operand(*call, direction_operand) != direction_; });
        return all;
    }

    [[nodiscard]] llvm::SmallVector<Node> sources() const {
        using namespace llvm::PatternMatch;
        llvm::SmallVector<Node> nodes;
        for (CallInst* seed : markers_of(start_, Builtin::seed))
            if (!match(seed->getOperand(first_direction_operand + direction_), m_Zero()))
                nodes.emplace_back(seed, Content::value);
        return nodes;
    }

    [[nodiscard]] llvm::SmallVector<Node> sinks() const {
        llvm::SmallVector<Node> nodes;
        for (CallInst* result : results()) nodes.emplace_back(result->getOperand(0), Content::value);
        return nodes;
    }

    /// Any two spans may turn out to be the same memory.
    void require_no_way_through_spans() const {
        bool stores = false;
        bool loads = false;
        for (Instruction* instruction : code_) {
            const Value* pointer = accessed_pointer(*instruction);
            if (!pointer || pointer->getType()->getPointerAddressSpace() != global_space) continue;
            if (builtin_of(accessed_object(*instruction)) == Builtin::status) continue;
            loads |= activity_.is_useful(instruction);
            stores |= llvm::any_of(instruction->operand_values(),
                                   [&](const Value* operand) { return activity_.is_varied(operand); });
        }
        if (stores && loads)
            refuse(start_, "the function stores what depends on its argument in a span, and may read that "
                           "again; store it "
                           "outside the function, or store its stop_gradient");
    }

    Value* tangent(Value* value) const { return tangents_.lookup_or(value, empty_sum(value->getType())); }

    Value* tangent_of(Instruction& instruction) {
        llvm::Type* type = derivative_type(instruction.getType());
        if (llvm::isa<llvm::PHINode>(instruction)) return b_.CreatePHI(type, instruction.getNumOperands());
        if (llvm::isa<llvm::LoadInst>(instruction)) return converted(b_, in_shadow(instruction), type);
        if (builtin_of(&instruction) == Builtin::seed)
            return converted(b_, instruction.getOperand(first_direction_operand + direction_), type);
        if (builtin_of(&instruction) == Builtin::shuffle_float) {
            CallInst* moved = call_builtin(b_, Builtin::shuffle_float,
                                           {tangent(instruction.getOperand(0)), instruction.getOperand(1)});
            moved->copyMetadata(instruction);
            return moved;
        }
        Value* sum = empty_sum(type);
        for (const unsigned operand : flowing_operands(instruction)) {
            Value* input = instruction.getOperand(operand);
            if (!activity_.of(input)) continue;
            const Partial partial = partial_by(b_, instruction, operand, [](Value* value) { return value; });
            const bool can_level_off =
                instruction.getOpcode() == Instruction::FDiv || builtin_of(&instruction) == Builtin::math;
            Value* seed = can_level_off ? unless_level(tangent(input), partial) : tangent(input);
            sum = add_product(b_, sum, seed, partial, Reuse::differentiated_again);
        }
        return sum;
    }

    /// In `1 / (1 + exp(x))` a tangent overflows where the next function is level. That gives zero, as it
    /// does in reverse mode.
    Value* unless_level(Value* seed, const Partial& partial) {
        if (!partial.factor) return seed;
        llvm::Type* type = seed->getType();
        Value* is_infinite = b_.CreateFCmpOEQ(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, seed),
                                              llvm::ConstantFP::getInfinity(type));
        Value* is_level =
            b_.CreateFCmpOEQ(partial.factor, llvm::ConstantFP::getZero(partial.factor->getType()));
        return b_.CreateSelect(b_.CreateAnd(is_infinite, is_level), llvm::ConstantFP::getZero(type), seed);
    }

    void write_to_shadow(Instruction& access) {
        if (llvm::isa<llvm::MemSetInst>(access)) {
            in_shadow(access);
            return;
        }
        const unsigned operand = llvm::isa<llvm::StoreInst>(access) ? 0 : 1;
        Value* written = access.getOperand(operand);
        Value* slope = converted(b_, tangent(written), written->getType());
        in_shadow(access)->setOperand(operand, slope);
    }

    /// The same access, to the shadow.
    Instruction* in_shadow(Instruction& access) {
        Value* pointer =
            rebased(b_, address_in(access), shadow_for(access), [](Value* index) { return index; });
        Instruction* copy = b_.Insert(access.clone());
        set_accessed_pointer(*copy, pointer);
        return copy;
    }

    /// A private array from before the region gets a shadow of zeros. No barrier can be added to do the same
    /// for a shared one.
    Value* shadow_for(Instruction& access) {
        Value* object = accessed_object(access);
        Value*& shadow = shadows_[object];
        if (shadow) return shadow;
        auto* array = llvm::dyn_cast<Instruction>(object);
        const bool is_inside = llvm::is_contained(code_, object);
        if (!array || (builtin_of(array) == Builtin::declare_shared && !is_inside))
            refuse(start_, "the function stores what depends on its argument in a shared array from outside "
                           "it, and reads that again; declare the array in the function");
        llvm::IRBuilder<> b(is_inside ? array : &start_);
        if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(array))
            shadow = zeroed_private_array(
                b, array->getDataLayout().getTypeAllocSize(variable->getAllocatedType()));
        else
            shadow = b.Insert(array->clone());
        return shadow;
    }

    CallInst& start_;
    llvm::ArrayRef<Instruction*> code_;
    unsigned direction_;
    Activity activity_;
    llvm::IRBuilder<> b_;
    llvm::DenseMap<Value*, Value*> tangents_;
    llvm::DenseMap<Value*, Value*> shadows_;
};

void expand(CallInst& start) {
    // The shadows of inner regions are arrays, which are cheaper to follow as values.
    run_passes(*start.getModule(), nullptr, "function(sroa<preserve-cfg>)");
    take_portable_paths(start);
    const std::vector<Instruction*> code = region_of(start);
    for (unsigned direction = 0; direction < constant_operand(start); ++direction)
        Tangents(start, code, direction).write();
    for (CallInst* seed : markers_of(start, Builtin::seed)) seed->replaceAllUsesWith(seed->getOperand(0));
    while (!start.use_empty()) start.user_back()->eraseFromParent();
    start.eraseFromParent();
}

CallInst* last_start(llvm::Function& function) {
    for (llvm::BasicBlock* block : llvm::post_order(&function))
        for (Instruction& instruction : llvm::reverse(*block))
            if (builtin_of(&instruction) == Builtin::derivative_start)
                return llvm::cast<CallInst>(&instruction);
    return nullptr;
}

} // namespace

void expand_tangents(llvm::Function& function) {
    if (builtin_calls(function, Builtin::derivative_start).empty()) return;
    while (CallInst* start = last_start(function)) expand(*start);
    run_passes(*function.getParent(), nullptr, "function(dce),strip-dead-prototypes");
}

} // namespace lathe::detail::derivatives
