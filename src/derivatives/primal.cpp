// Brings a finished kernel back to a form that can be rewritten.
#include "derivatives/primal.hpp"

#include "compile/passes.hpp"
#include "compile/unroll.hpp"
#include "derivatives/activity.hpp"
#include "derivatives/prune.hpp"
#include "model/status.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ReplaceConstant.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Instruction;
using llvm::Value;

/// A print writes only if the status block has room.
void drop_prints(llvm::Function& function) {
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
        if (!llvm::isa<llvm::AtomicRMWInst>(instruction)) continue;
        if (builtin_of(accessed_object(instruction)) != Builtin::status) continue;
        instruction.replaceAllUsesWith(llvm::ConstantInt::get(instruction.getType(), print_capacity_words));
        instruction.eraseFromParent();
    }
}

/// Work-items that end in different places do not meet again, so each way out gets its own `ret`.
void split_returns(llvm::Function& function) {
    for (llvm::BasicBlock& block : llvm::make_early_inc_range(function)) {
        if (!llvm::isa<llvm::ReturnInst>(block.front())) continue;
        while (block.hasNPredecessorsOrMore(2)) {
            auto* own = llvm::BasicBlock::Create(function.getContext(), "end", &function, &block);
            llvm::ReturnInst::Create(function.getContext(), own);
            block.use_begin()->set(own);
        }
    }
}

/// One value then stands for each position, in every branch and loop.
void gather_positions(llvm::Function& function) {
    for (const Builtin position :
         {Builtin::global_id, Builtin::local_id, Builtin::group_id, Builtin::global_size, Builtin::local_size,
          Builtin::group_count, Builtin::subgroup_size, Builtin::subgroup_id, Builtin::lane_id})
        for (llvm::CallInst* call : builtin_calls(function, position)) move_to_entry(call);
}

void declare_again(llvm::Function& function, Builtin placed, Builtin declaration) {
    lower_builtin(function, placed, [&](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        const llvm::SmallVector<Value*> operands(llvm::drop_begin(call.args()));
        llvm::for_each(operands, move_to_entry);
        llvm::IRBuilder<> in_entry(&call);
        if (!call.getParent()->isEntryBlock())
            in_entry.SetInsertPoint(function.getEntryBlock().getTerminator());
        llvm::CallInst* array = call_builtin(in_entry, declaration, operands);
        if (placed == Builtin::private_array && !call.getParent()->isEntryBlock())
            b.CreateMemSet(array, b.getInt8(0), declared_bytes(b, *array, [](Value* v) { return v; }),
                           llvm::Align(16));
        return array;
    });
}

void declare_globals_again(llvm::Function& function, std::uint32_t site) {
    for (llvm::GlobalVariable& global : llvm::make_early_inc_range(function.getParent()->globals())) {
        if (global.getAddressSpace() != shared_space) continue;
        llvm::convertUsersOfConstantsToInstructions({&global});
        global.removeDeadConstantUsers();
        llvm::IRBuilder<> b(&function.getEntryBlock().front());
        global.replaceAllUsesWith(declare_shared_words(
            b, b.getInt32(site), b.getInt64(global.getValueType()->getArrayNumElements())));
        global.eraseFromParent();
    }
}

} // namespace

std::vector<llvm::Argument*> span_pointers(llvm::Function& function, const Signature& signature) {
    std::vector<llvm::Argument*> pointers;
    for (std::size_t next = 0; const Parameter& parameter : signature.parameters) {
        pointers.push_back(parameter.kind == ParameterKind::span ? function.getArg(next) : nullptr);
        next += parameter_slots(parameter.kind, parameter.rank, 0).size();
    }
    return pointers;
}

std::vector<ParameterUse> survey_writes(llvm::Function& function, const Signature& signature) {
    const std::vector<llvm::Argument*> pointers = span_pointers(function, signature);
    std::vector<std::pair<std::size_t, Instruction*>> accesses;
    for (Instruction& instruction : llvm::instructions(function))
        if (const Value* object = accessed_object(instruction);
            object && llvm::is_contained(pointers, object))
            accesses.emplace_back(std::ranges::find(pointers, object) - pointers.begin(), &instruction);
    const llvm::DominatorTree dominators(function);
    std::vector<ParameterUse> uses(pointers.size());
    for (const auto& [written, write] : accesses) {
        if (llvm::isa<llvm::LoadInst>(write)) continue;
        uses[written].is_written = true;
        for (const auto& [read, load] : accesses)
            if (read != written && !load->use_empty() && !uses[read].read_after.contains(written) &&
                llvm::isPotentiallyReachable(write, load, nullptr, &dominators))
                uses[read].read_after.insert(written);
    }
    return uses;
}

void prepare_primal(llvm::Function& function, llvm::ArrayRef<const Value*> bare_spans, std::uint32_t site) {
    llvm::Module& module = *function.getParent();
    const auto run = [&](const std::string& passes) {
        run_passes(module, nullptr, "function(" + passes + ")");
    };
    llvm::StripDebugInfo(module);
    drop_prints(function);
    lower_builtin(function, Builtin::target_has, [](llvm::IRBuilderBase& b, auto&) { return b.getFalse(); });
    for (const Builtin builtin : {Builtin::note, Builtin::unchecked_index})
        lower_builtin(function, builtin, [](auto&, auto&) { return nullptr; });
    // Before unrolling, which would copy a declaration.
    declare_again(function, Builtin::shared_array, Builtin::declare_shared);
    declare_again(function, Builtin::private_array, Builtin::declare_private);
    const std::string tidy = "sroa<preserve-cfg>,instsimplify,simplifycfg,loop-simplify";
    run(tidy);
    prune_writes(function, bare_spans);
    run("simplifycfg,loop-simplify");
    for (int round = 0; round < 3 && mark_constant_loops(function); ++round)
        run("loop(loop-unroll-full)," + tidy);
    gather_positions(function);
    run("early-cse<memssa>,adce,lower-switch,loop-simplify");
    split_returns(function);
    declare_globals_again(function, site);
}

bool move_to_entry(Value* value) {
    auto* instruction = llvm::dyn_cast<Instruction>(value);
    if (!instruction || instruction->getParent()->isEntryBlock()) return true;
    // The members of a struct that is passed by value are loaded.
    const bool reads_parameter = llvm::isa<llvm::LoadInst>(instruction) &&
                                 llvm::isa<llvm::Argument>(accessed_object(*instruction)) &&
                                 llvm::getLoadStoreAddressSpace(instruction) == private_space;
    if (llvm::isa<llvm::PHINode>(instruction) || (instruction->mayReadOrWriteMemory() && !reads_parameter))
        return false;
    if (!llvm::all_of(instruction->operand_values(), move_to_entry)) return false;
    instruction->moveBefore(instruction->getFunction()->getEntryBlock().getTerminator()->getIterator());
    return true;
}

Value* declared_bytes(llvm::IRBuilderBase& builder, const llvm::CallInst& declaration,
                      llvm::function_ref<Value*(Value*)> value_of) {
    Value* bytes = builder.getInt64(constant_operand(declaration, element_size_operand));
    for (Value* extent : llvm::drop_begin(declaration.args(), first_extent_operand))
        bytes = builder.CreateMul(bytes, value_of(extent));
    return bytes;
}

llvm::CallInst* declare_shared_words(llvm::IRBuilderBase& builder, Value* site, Value* words) {
    llvm::SmallVector<Value*> operands{site, builder.getInt32(4), builder.getInt32(1), words};
    operands.resize(first_extent_operand + max_rank, builder.getInt64(1));
    return call_builtin(builder, Builtin::declare_shared, operands);
}

bool is_collective(const Instruction& instruction) {
    return builtin_of(&instruction) && llvm::cast<llvm::CallInst>(instruction).isConvergent();
}

} // namespace lathe::detail::derivatives
