// Lowers the portable builtins to NVVM's intrinsics.
#include "compile/expansions.hpp"
#include "compile/gpu_checks.hpp"
#include "compile/positions.hpp"
#include "compile/skeleton.hpp"
#include "compile/steering.hpp"
#include "targets/nvptx/lower.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/ReplaceConstant.h>

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

/// Where data decides which collectives are reached, a failed work-item exits, and none of them waits for it.
/// What it failed to write or to pass on could send the others different ways, so they follow it out at once.
void exit_on_failure(Entry& entry) {
    llvm::SmallVector<Escape> escapes = lower_checks(entry);
    if (escapes.empty()) return;
    const Skeleton skeleton = skeleton_of(*entry.function);
    const bool through_memory = llvm::any_of(skeleton, [](const llvm::Instruction* instruction) {
        return !is_collective(*instruction) && may_come_from_others(*instruction);
    });
    llvm::SmallVector<llvm::Instruction*> sources;
    for (llvm::Instruction& instruction : llvm::instructions(*entry.function)) {
        if (!is_collective(instruction)) continue;
        const bool steers = skeleton.contains(&instruction) && takes_from_others(instruction);
        if (steers || (through_memory && instruction.getType()->isVoidTy())) sources.push_back(&instruction);
    }
    for (llvm::Instruction* source : sources)
        escapes.push_back(escape_after_any_fault(entry, source->getNextNode()));
    llvm::ReturnInst::Create(*entry.context, join_escapes(entry, escapes));
}

void lower_positions(Entry& entry) {
    llvm::Function& function = *entry.function;
    entry.has_global_ids = false;
    lower_builtin(function, Builtin::hardware_global_id, [&](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        Value* id = position(b, entry, Builtin::global_id, constant_operand(call));
        return llvm::isa<llvm::ZExtInst>(id) ? llvm::cast<llvm::ZExtInst>(id)->getOperand(0)
                                             : b.CreateTrunc(id, call.getType());
    });
    const auto read = [&](Builtin which, std::array<Intrinsic::ID, 3> registers) {
        lower_builtin(function, which, [&](llvm::IRBuilderBase& b, llvm::CallInst& call) {
            llvm::CallInst* value = b.CreateIntrinsic(registers[constant_operand(call)], {});
            if (const auto range = call.getRange()) value->addRangeRetAttr(*range);
            return value;
        });
    };
    read(Builtin::hardware_local_id,
         {Intrinsic::nvvm_read_ptx_sreg_tid_x, Intrinsic::nvvm_read_ptx_sreg_tid_y,
          Intrinsic::nvvm_read_ptx_sreg_tid_z});
    read(Builtin::hardware_group_id,
         {Intrinsic::nvvm_read_ptx_sreg_ctaid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
          Intrinsic::nvvm_read_ptx_sreg_ctaid_z});
    read(Builtin::hardware_local_size,
         {Intrinsic::nvvm_read_ptx_sreg_ntid_x, Intrinsic::nvvm_read_ptx_sreg_ntid_y,
          Intrinsic::nvvm_read_ptx_sreg_ntid_z});
}

void lower_collectives(llvm::Function& function) {
    Value* warp = llvm::ConstantInt::get(llvm::Type::getInt32Ty(function.getContext()), whole_warp);
    const auto lower = [&](Builtin which, Intrinsic::ID intrinsic, auto operands) {
        lower_builtin(function, which, [&](llvm::IRBuilderBase& b, llvm::CallInst& call) -> Value* {
            Value* result = b.CreateIntrinsic(intrinsic, operands(b, call));
            return call.getType()->isVoidTy() ? nullptr : b.CreateZExt(result, call.getType());
        });
    };
    using Operands = llvm::SmallVector<Value*, 4>;
    lower(Builtin::barrier, Intrinsic::nvvm_barrier_cta_sync_aligned_all,
          [](auto& b, auto&) { return Operands{b.getInt32(0)}; });
    lower(Builtin::lane_id, Intrinsic::nvvm_read_ptx_sreg_laneid, [](auto&, auto&) { return Operands{}; });
    lower(Builtin::subgroup_barrier, Intrinsic::nvvm_bar_warp_sync,
          [&](auto&, auto&) { return Operands{warp}; });
    lower(Builtin::ballot, Intrinsic::nvvm_vote_ballot_sync,
          [&](auto&, auto& call) { return Operands{warp, call.getArgOperand(0)}; });
    lower(Builtin::shuffle, Intrinsic::nvvm_shfl_sync_idx_i32, [&](auto& b, auto& call) {
        return Operands{warp, call.getArgOperand(0), call.getArgOperand(1), b.getInt32(warp_size - 1)};
    });
}

void rename_scopes(llvm::Function& function) {
    llvm::LLVMContext& context = function.getContext();
    const llvm::SyncScope::ID narrow[] = {sync_scope(context, Scope::subgroup),
                                          sync_scope(context, Scope::group)};
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (instruction.isAtomic() && llvm::is_contained(narrow, llvm::getAtomicSyncScopeID(&instruction)))
            llvm::setAtomicSyncScopeID(&instruction, context.getOrInsertSyncScopeID("block"));
}

} // namespace

void move_tables(Entry& entry) {
    for (llvm::GlobalVariable& table : llvm::make_early_inc_range(entry.module->globals())) {
        if (table.getAddressSpace() != constant_space) continue;
        auto* moved = new llvm::GlobalVariable(*entry.module, table.getValueType(), true, table.getLinkage(),
                                               table.getInitializer(), "", &table,
                                               llvm::GlobalValue::NotThreadLocal, global_space);
        moved->takeName(&table);
        moved->setAlignment(table.getAlign());
        llvm::convertUsersOfConstantsToInstructions({&table});
        table.removeDeadConstantUsers();
        while (!table.use_empty()) table.use_begin()->set(moved);
        adopt_space(moved);
        table.eraseFromParent();
    }
}

void lower_builtins(Entry& entry) {
    llvm::Function& function = *entry.function;
    exit_on_failure(entry);
    lower_positions(entry);
    lower_warp_patterns(entry);
    lower_collectives(function);
    expand_high_products(function);
    expand_fills(function, 8); // The back end would store one byte at a time.
    rename_scopes(function);
    lower_builtin(function, Builtin::shared_block, [&](llvm::IRBuilderBase& b, auto&) {
        constexpr const char* name = "shared_block";
        llvm::Type* type = llvm::ArrayType::get(b.getInt8Ty(), 0);
        return entry.module->getOrInsertGlobal(name, type, [&] {
            auto* block = new llvm::GlobalVariable(*entry.module, type, false,
                                                   llvm::GlobalValue::ExternalLinkage, nullptr, name, nullptr,
                                                   llvm::GlobalValue::NotThreadLocal, shared_space);
            block->setAlignment(llvm::Align(16));
            return block;
        });
    });
}

} // namespace lathe::detail::nvptx
