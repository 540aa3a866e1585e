// Refuses a `select` or an `if_` whose meaning depends on the order in which its arguments were evaluated.
//
// C++ leaves that order open, and GCC goes from the right. In `select(reader.try_pop(v), v * 2, -1)` it reads
// `v` before the pop, where `?:` would read it after. A last, default argument marks where the call's code
// starts; a compiler that goes from the left leaves nothing after that mark. The code is divided into the
// arms' and the condition's, and neither may write what the other touches.
#include "trace/tracer.hpp"

#include "ir/offsets.hpp"

#include <llvm/ADT/SetVector.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;
using Values = llvm::SmallPtrSet<const Value*, 16>;

/// The bytes that an instruction reads or writes.
struct Touch {
    const Value* origin = nullptr; ///< Null if it is no access.
    std::optional<std::int64_t> offset = 0;
    std::int64_t size = 0;
    bool writes = false;

    [[nodiscard]] bool clashes_with(const Touch& other) const {
        if (origin != other.origin || !(writes || other.writes)) return false;
        return !offset || !other.offset ||
               (*offset < *other.offset + other.size && *other.offset < *offset + size);
    }
};

/// In a loop, a span's pointer is loaded from its variable. Gives what was first stored there, if anything.
const Value* first_pointer_in(const Value* variable) {
    const Value* pointer = nullptr;
    for (const llvm::User* user : variable->users())
        if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(user)) pointer = store->getValueOperand();
    return pointer;
}

Touch touch_of(Instruction& instruction) {
    Touch touch{.origin = accessed_pointer(instruction)};
    if (!touch.origin) return touch;
    const llvm::DataLayout& layout = instruction.getDataLayout();
    touch.writes = !llvm::isa<llvm::LoadInst>(instruction);
    const Value* moved =
        touch.writes ? instruction.getOperand(llvm::isa<llvm::StoreInst>(instruction) ? 0 : 1) : &instruction;
    touch.size = static_cast<std::int64_t>(layout.getTypeStoreSize(moved->getType()).getFixedValue());
    for (Values seen; seen.insert(touch.origin).second;) {
        if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(touch.origin)) {
            llvm::APInt bytes(64, 0);
            // Elements that differ in a dense span differ in any span that can be written.
            const auto dense_index = [](Value& index, llvm::APInt& value) {
                const auto* known = llvm::dyn_cast<llvm::ConstantInt>(as_if_dense(&index));
                if (known) value = known->getValue();
                return known != nullptr;
            };
            if (touch.offset && step->accumulateConstantOffset(layout, bytes, dense_index))
                *touch.offset += bytes.getSExtValue();
            else
                touch.offset.reset();
            touch.origin = step->getPointerOperand();
        } else if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(touch.origin)) {
            touch.origin = first_pointer_in(load->getPointerOperand());
        }
    }
    return touch;
}

/// What has been traced since a mark.
class Arguments {
public:
    Arguments(Tracer& tracer, Mark start) {
        for (const Instruction& variable : tracer.function->getEntryBlock()) {
            if (&variable == start.latest_variable || !llvm::isa<llvm::AllocaInst>(variable)) break;
            temporaries_.insert(&variable);
        }
        auto* block = static_cast<llvm::BasicBlock*>(start.block);
        auto* before = static_cast<Instruction*>(start.latest);
        add(before ? std::next(before->getIterator()) : block->begin(), block->end());
        while (block != tracer.builder.GetInsertBlock()) {
            block = block->getNextNode();
            add(block->begin(), block->end());
        }
    }

    [[nodiscard]] bool contain(Instruction* instruction) const { return code_.contains(instruction); }

    [[nodiscard]] bool have_effects() const {
        return llvm::any_of(code_, [&](Instruction* instruction) {
            return instruction->mayWriteToMemory() && lasting_touch(*instruction).writes;
        });
    }

    /// `results` holds what the arms give: values, and the variables that they are in.
    [[nodiscard]] bool clash(const Values& results, const Value* condition) const {
        const Values arms = code_of_arms(results, condition);
        llvm::SmallVector<Touch> by_arms;
        for (Instruction* instruction : code_) {
            const Touch touch = lasting_touch(*instruction);
            if (!touch.origin) continue;
            if (arms.contains(instruction))
                by_arms.push_back(touch);
            else if (llvm::any_of(by_arms, [&](const Touch& earlier) { return touch.clashes_with(earlier); }))
                return true;
        }
        return false;
    }

private:
    void add(llvm::BasicBlock::iterator first, llvm::BasicBlock::iterator last) {
        for (Instruction& instruction : llvm::make_range(first, last))
            if (!llvm::isa<llvm::AllocaInst>(instruction)) code_.insert(&instruction);
    }

    /// Nothing for an access to one of the call's own temporaries.
    [[nodiscard]] Touch lasting_touch(Instruction& instruction) const {
        const Touch touch = touch_of(instruction);
        return temporaries_.contains(touch.origin) ? Touch{} : touch;
    }

    /// The temporary that the instruction stores to, if it does.
    [[nodiscard]] const Value* temporary_set_by(Instruction& instruction) const {
        const Touch touch = touch_of(instruction);
        return touch.writes && temporaries_.contains(touch.origin) ? touch.origin : nullptr;
    }

    /// The arms' code runs up to the last of their results. It also has what is computed from that, such as
    /// the store of `k++`, and the loads of what a lambda has captured, which nothing has read yet.
    [[nodiscard]] Values code_of_arms(const Values& results, const Value* condition) const {
        std::size_t end = 0;
        Values read;
        for (const auto& [i, instruction] : llvm::enumerate(code_)) {
            if (results.contains(instruction) || results.contains(temporary_set_by(*instruction)))
                end = i + 1;
            if (llvm::isa<llvm::LoadInst>(instruction)) read.insert(touch_of(*instruction).origin);
        }
        const auto is_unread_copy = [&](llvm::User* user) {
            const Value* copy = temporary_set_by(*llvm::cast<Instruction>(user));
            return copy && !read.contains(copy);
        };
        Values arms;
        for (const auto& [i, instruction] : llvm::enumerate(code_)) {
            const bool follows = llvm::any_of(instruction->operand_values(),
                                              [&](const Value* operand) { return arms.contains(operand); });
            const bool captures = llvm::isa<llvm::LoadInst>(instruction) && instruction != condition &&
                                  llvm::all_of(instruction->users(), is_unread_copy);
            if (i < end || follows || captures) arms.insert(instruction);
        }
        return arms;
    }

    llvm::SmallSetVector<Instruction*, 16> code_;
    Values temporaries_;
};

/// Traces `read_arms` into a block that cannot be reached, and gives all that it uses.
Values results_of(Tracer& tracer, Body read_arms) {
    llvm::BasicBlock* current = tracer.builder.GetInsertBlock();
    llvm::BasicBlock* probe = tracer.new_block("arms");
    tracer.builder.SetInsertPoint(probe);
    read_arms();
    tracer.builder.CreateUnreachable();
    tracer.builder.SetInsertPoint(current);
    Values results;
    for (const Instruction& instruction : *probe) results.insert_range(instruction.operand_values());
    return results;
}

} // namespace

Mark trace::mark() { return Tracer::current().mark(); }

void trace::require_condition_first(Mark start, Handle condition, Body read_arms, Where where) {
    Tracer& tracer = Tracer::current();
    const Arguments arguments(tracer, start);
    // A condition that was computed before the call has no code here.
    auto* computed = llvm::dyn_cast<Instruction>(tracer.value(condition));
    if ((computed && !arguments.contain(computed)) || !arguments.have_effects()) return;
    if (arguments.clash(results_of(tracer, read_arms), computed))
        tracer.fail(
            "this compiler evaluates the condition after the other arguments, and one of them changes "
            "what another uses; name the condition first, as in `auto c = ...;`, or write [&] lambdas",
            where);
}

} // namespace lathe::detail
