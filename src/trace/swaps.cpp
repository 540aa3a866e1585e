// Spans that are swapped or chosen while the kernel runs.
//
// Most spans never change, and their pointer and layout are plain values. But a swap at the end of a loop
// changes what the accesses before it mean on the next trip, and those have already been traced:
//
//     for (auto step : range(n)) {
//         to[i] = from[i] + 1;
//         swap(from, to);
//     }
//
// So a span gets variables as soon as it is used in a loop that began after it was made. If no swap has come
// by the end of the trace, each load of them is replaced with the value that the span was made with.
#include "trace/tracer.hpp"

#include "ir/offsets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <set>

namespace lathe::detail {
namespace {

using llvm::Value;

/// In the order of `SpanState::variables`.
llvm::SmallVector<Value*> parts_of(const Memory& memory) {
    llvm::SmallVector<Value*> parts;
    for (const Slot slot : memory.slots()) parts.push_back(memory.part(slot));
    return parts;
}

void allocate_variables(Tracer& tracer, SpanState& span) {
    for (const Value* part : parts_of(span.memory))
        span.variables.push_back(tracer.allocate(part->getType(), llvm::Align(8)));
}

/// Gives the span variables, which are set where it was made.
void require_variables(Tracer& tracer, SpanState& span) {
    if (!span.variables.empty()) return;
    allocate_variables(tracer, span);
    auto* block = static_cast<llvm::BasicBlock*>(span.made.block);
    auto* before = static_cast<llvm::Instruction*>(span.made.latest);
    llvm::IRBuilder<> b(block,
                        before ? std::next(before->getIterator()) : block->getFirstNonPHIOrDbgOrAlloca());
    for (const auto& [variable, part] : llvm::zip(span.variables, parts_of(span.memory)))
        b.CreateStore(part, variable);
}

/// A pointer of another address space is cast, but only so that the variable can carry it.
void assign(Tracer& tracer, SpanState& span, const Memory& memory) {
    span.changes = true;
    for (auto [variable, part] : llvm::zip(span.variables, parts_of(memory))) {
        llvm::Type* held = variable->getAllocatedType();
        Value* value =
            part->getType() == held ? part : tracer.builder.Insert(new llvm::AddrSpaceCastInst(part, held));
        tracer.builder.CreateStore(value, variable);
    }
}

/// Removes the variable of a span that never changed, and folds what tracing would have folded.
void remove_variable(llvm::AllocaInst& variable) {
    auto* store =
        llvm::cast<llvm::StoreInst>(*llvm::find_if(variable.users(), llvm::IsaPred<llvm::StoreInst>));
    Value* value = store->getValueOperand();
    store->eraseFromParent();
    while (!variable.use_empty()) {
        auto* load = llvm::cast<llvm::LoadInst>(variable.user_back());
        if (llvm::isa<llvm::ConstantInt>(value)) {
            llvm::replaceAndRecursivelySimplify(load, value);
        } else {
            load->replaceAllUsesWith(value);
            load->eraseFromParent();
        }
    }
    variable.eraseFromParent();
}

void refold_checks(llvm::Function& function) {
    for (llvm::CallInst* check : builtin_calls(function, Builtin::check_index)) {
        if (Value* index = index_to_check(check->getArgOperand(1), check->getArgOperand(2)))
            check->setArgOperand(1, index);
        else
            remove_check(*check);
    }
}

/// A check of a swapped span may be one of any memory that it was swapped with.
void rename_sites(Tracer& tracer) {
    llvm::EquivalenceClasses<llvm::StringRef> swapped;
    for (const auto& [first, second] : tracer.swapped_names) swapped.unionSets(first, second);
    for (Site& site : tracer.sites) {
        if (site.kind > Site::Kind::subspan_count || !swapped.contains(site.subject)) continue;
        const auto members = swapped.members(site.subject);
        const std::set<std::string_view> names(members.begin(), members.end());
        site.subject = fmt::format("{}", fmt::join(names, " or "));
        site.parameter = -1;
    }
    for (llvm::CallInst* check : builtin_calls(*tracer.function, Builtin::check))
        if (!swapped.empty() && guarded_parameter(*check, tracer.sites[constant_operand(*check)]))
            set_guarded_parameter(*check, -1);
}

} // namespace

const Memory& Tracer::memory(View view) {
    SpanState& state = span(view);
    const auto is_later_loop = [&](const OpenScope& open) { return open.next && open.id > view.scope; };
    if (!state.changes && llvm::none_of(scopes, is_later_loop)) return state.memory;
    require_variables(*this, state);
    Memory& now = memories_.emplace_back(state.memory);
    for (const auto& [slot, variable] : llvm::zip(now.slots(), state.variables))
        now.part(slot) = builder.CreateLoad(variable->getAllocatedType(), variable);
    progress.instructions -= state.variables.size(); // They will not stay.
    return now;
}

View trace::copy_view(View view) {
    // A span that has outlived its scope may be copied, and is refused where it is used.
    Tracer* tracer = Tracer::current_if_any();
    return tracer && tracer->is_open(view.scope) ? tracer->view(tracer->memory(view)) : view;
}

void trace::swap_views(View& a, View& b, Where where) {
    Tracer& tracer = Tracer::current();
    tracer.reach(where);
    SpanState& first = tracer.span(a);
    SpanState& second = tracer.span(b);
    if (first.is_callers || second.is_callers)
        tracer.fail(
            "a Function cannot swap its caller's spans; take them by value, or write a plain C++ function",
            where);
    // Made in this very branch or trip, they are swapped exactly once.
    if (a.scope == tracer.scope() && b.scope == tracer.scope()) return std::swap(a, b);
    if (first.memory.checked != second.memory.checked)
        tracer.fail("a branch or loop cannot swap a checked span with an unchecked one; call unchecked() on "
                    "both, or on neither",
                    where);
    require_variables(tracer, first);
    require_variables(tracer, second);
    const Memory& was_first = tracer.memory(a);
    const Memory& was_second = tracer.memory(b);
    assign(tracer, first, was_second);
    assign(tracer, second, was_first);
    tracer.swapped_names.emplace_back(first.memory.name, second.memory.name);
}

View trace::unchosen_view() { return Tracer::current().view({}); }

void trace::choose_view(View result, View chosen) {
    Tracer& tracer = Tracer::current();
    const Memory& memory = tracer.memory(chosen);
    SpanState& span = tracer.span(result);
    if (span.variables.empty()) {
        span.memory = memory;
        allocate_variables(tracer, span);
    } else if (span.memory.name != memory.name) {
        span.memory.name += " or " + memory.name;
    }
    if (span.memory.parameter != memory.parameter) span.memory.parameter = -1;
    span.memory.checked |= memory.checked;
    assign(tracer, span, memory);
}

void settle_spans(Tracer& tracer, Where where) {
    llvm::Function& function = *tracer.function;
    llvm::SmallVector<llvm::AllocaInst*> changing;
    bool any_removed = false;
    for (const SpanState& span : tracer.spans)
        for (llvm::AllocaInst* variable : span.variables) {
            if (span.changes) {
                changing.push_back(variable);
            } else {
                remove_variable(*variable);
                any_removed = true;
            }
        }
    if (any_removed) refold_checks(function);
    llvm::removeUnreachableBlocks(function);
    if (!changing.empty()) {
        llvm::DominatorTree dominators(function);
        llvm::PromoteMemToReg(changing, dominators);
        split_chosen_accesses(tracer, where);
        rename_sites(tracer);
    }
    settle_known_layouts(function);
}

} // namespace lathe::detail
