// Traces a Function once, and splices its code into each caller.
#include "trace/tracer.hpp"

#include "ir/bitcode.hpp"
#include "ir/offsets.hpp"
#include "ir/variables.hpp"
#include "support/floating_point.hpp"
#include "support/fork_and_exit.hpp"
#include "support/profile.hpp"

#include <lathe/error.hpp>

#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace lathe::detail {
namespace {

llvm::Function& link(Tracer& tracer, const std::shared_ptr<const TracedFunction>& traced) {
    llvm::Function*& linked = tracer.linked_functions[traced];
    if (!linked) {
        const std::string name = "function." + std::to_string(tracer.linked_functions.size());
        std::unique_ptr<llvm::Module> module = from_bitcode(traced->bitcode, tracer.context);
        module->getFunction(portable_kernel_name)->setName(name);
        if (llvm::Linker::linkModules(tracer.module, std::move(module)))
            throw TraceError("internal error: a Function cannot be linked into its caller");
        linked = tracer.module.getFunction(name);
    }
    return *linked;
}

bool names_site(const llvm::Instruction& instruction) {
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    return builtin && llvm::is_contained({Builtin::check, Builtin::check_index, Builtin::unchecked_index,
                                          Builtin::check_layout, Builtin::barrier, Builtin::site_number,
                                          Builtin::declare_shared, Builtin::declare_private},
                                         *builtin);
}

/// Gives a copy of a function's builtin its site in the caller. A check of a parameter becomes what it would
/// be for the argument outside the function.
void adopt_site(Tracer& tracer, llvm::CallInst& call, Site site, llvm::ArrayRef<const Memory*> arguments) {
    const int guarded = guarded_parameter(call, site).value_or(-1);
    if (site.parameter >= 0) {
        site.subject = arguments[site.parameter]->name;
        site.parameter = arguments[site.parameter]->parameter;
    }
    call.setArgOperand(0, tracer.builder.getInt32(tracer.site(std::move(site))));
    if (guarded < 0) return;
    if (!arguments[guarded]->checked)
        turn_off_check(tracer, call);
    else if (builtin_of(&call) == Builtin::check)
        set_guarded_parameter(call, arguments[guarded]->parameter);
}

/// The value parameter that the index is a load of, if nothing else is done with that. Otherwise -1.
int parameter_read_by(const Tracer& tracer, const llvm::Value* index) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(index);
    const auto* argument = load ? llvm::dyn_cast<llvm::Argument>(load->getPointerOperand()) : nullptr;
    if (!argument || !llvm::all_of(argument->users(), llvm::IsaPred<llvm::LoadInst>)) return -1;
    return tracer.slots[argument->getArgNo()].owner;
}

std::array<int, 2> indices_into(const Tracer& tracer, std::size_t owner) {
    constexpr std::array none{-1, -1};
    if (tracer.signature.parameters[owner].rank != 2) return none;
    std::optional<std::array<int, 2>> found;
    for (const llvm::User* step : tracer.function->getArg(tracer.first_argument[owner])->users()) {
        const llvm::Value* offset = llvm::isa<llvm::GetElementPtrInst>(step) ? step->getOperand(1) : step;
        if (builtin_of(offset) != Builtin::offset) return none;
        const auto& call = llvm::cast<llvm::CallInst>(*offset);
        if (call.arg_size() != first_term_operand + 4) return none;
        std::array<int, 2> indices{};
        for (const int axis : {0, 1}) {
            const auto* stride =
                llvm::dyn_cast<llvm::Argument>(call.getArgOperand(first_term_operand + 2 * axis + 1));
            if (!stride ||
                tracer.slots[stride->getArgNo()] != Slot{Slot::Role::stride, static_cast<int>(owner), axis})
                return none;
            indices[axis] = parameter_read_by(tracer, call.getArgOperand(first_term_operand + 2 * axis));
        }
        if (found.value_or(indices) != indices) return none;
        found = indices;
    }
    return found.value_or(none);
}

} // namespace

std::shared_ptr<const TracedFunction> finish_function(Tracer& tracer, Where where) {
    static std::atomic<std::uint64_t> serial = 0;
    const Compiling compiling;
    const DefaultFloatingPoint environment;
    tracer.builder.CreateRetVoid();
    for (const auto& [traced, copy] : tracer.linked_functions) copy->eraseFromParent();
    settle_spans(tracer, where);
    promote_variables(*tracer.function);
    std::vector<std::array<int, 2>> indices;
    indices.reserve(tracer.first_argument.size());
    for (std::size_t owner = 0; owner < tracer.first_argument.size(); ++owner)
        indices.push_back(indices_into(tracer, owner));
    return std::make_shared<TracedFunction>(
        TracedFunction{to_bitcode(tracer.module), tracer.slots, tracer.sites, tracer.signature.features,
                       tracer.has_unchecked_views, ++serial, std::move(indices)});
}

std::shared_ptr<const TracedFunction> trace::function(std::string_view declaration,
                                                      std::span<const ParameterInfo> parameters, Body body,
                                                      Where where) {
    llvm::LLVMContext context;
    Tracer tracer(context, true, declaration, parameters, where);
    const HostSpan timed("trace", tracer.signature.name);
    tracer.run(body, "the body", where);
    return finish_function(tracer, where);
}

void trace::call(const std::shared_ptr<const TracedFunction>& traced, std::span<const View> arguments) {
    Tracer& tracer = Tracer::current();
    llvm::Function& callee = link(tracer, traced);
    tracer.signature.features.include(traced->features);
    tracer.has_unchecked_views |= traced->has_unchecked_views;

    tracer.progress.instructions += callee.getInstructionCount();

    llvm::ValueToValueMapTy copies;
    llvm::SmallVector<const Memory*> memories;
    // A function reads a bool as a byte, so a variable that holds an i1 is passed through one.
    llvm::SmallVector<std::pair<llvm::Value*, llvm::Value*>> widened;
    for (const View view : arguments) memories.push_back(&tracer.memory(view));
    for (const auto& [slot, argument] : llvm::zip(traced->slots, callee.args())) {
        llvm::Value* part = memories[slot.owner]->part(slot);
        if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(part);
            variable && variable->getAllocatedType()->isIntegerTy(1)) {
            auto known = std::ranges::find(widened, part, &std::pair<llvm::Value*, llvm::Value*>::first);
            if (known == widened.end())
                known =
                    &widened.emplace_back(part, tracer.allocate(tracer.builder.getInt8Ty(), llvm::Align(1)));
            llvm::Value* flag = tracer.builder.CreateLoad(tracer.builder.getInt1Ty(), part);
            part = known->second;
            tracer.builder.CreateStore(tracer.builder.CreateZExt(flag, tracer.builder.getInt8Ty()), part);
        }
        copies[&argument] = part;
    }

    llvm::SmallVector<llvm::BasicBlock*> blocks;
    for (const llvm::BasicBlock& block : callee)
        copies[&block] = blocks.emplace_back(llvm::CloneBasicBlock(&block, copies, "", tracer.function));
    llvm::remapInstructionsInBlocks(blocks, copies);
    for (const llvm::Argument& argument : callee.args())
        if (argument.getType()->isPointerTy()) adopt_space(copies[&argument]);

    llvm::BasicBlock* after = tracer.new_block("call.done");
    tracer.builder.CreateBr(blocks.front());
    for (llvm::BasicBlock* block : blocks) {
        tracer.enter(block);
        for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block)) {
            if (llvm::isa<llvm::AllocaInst>(instruction)) {
                instruction.moveBefore(tracer.function->getEntryBlock().begin());
            } else if (llvm::isa<llvm::ReturnInst>(instruction)) {
                instruction.eraseFromParent();
                tracer.builder.CreateBr(after);
            } else if (names_site(instruction)) {
                auto& call = llvm::cast<llvm::CallInst>(instruction);
                adopt_site(tracer, call, traced->sites[constant_operand(call)], memories);
            }
        }
    }
    tracer.enter(after);
    for (const auto& [variable, byte] : widened)
        tracer.builder.CreateStore(
            tracer.builder.CreateIsNotNull(tracer.builder.CreateLoad(tracer.builder.getInt8Ty(), byte)),
            variable);
}

} // namespace lathe::detail
