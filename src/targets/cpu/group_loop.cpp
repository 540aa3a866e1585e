// Builds the loop over groups, and lays out its scratch memory.
#include "targets/cpu/group_loop.hpp"

#include "compile/gate.hpp"
#include "compile/passes.hpp"
#include "targets/cpu/barriers.hpp"
#include "targets/cpu/cpu_target.hpp"
#include "targets/cpu/linearise.hpp"
#include "targets/cpu/private_arrays.hpp"

#include <llvm/IR/ReplaceConstant.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Function;
using llvm::Value;

constexpr std::uint64_t cache_line = 64;

/// A part of the scratch memory. Each is a `noalias` parameter of the loop, which keeps them apart.
struct Area {
    unsigned space;
    std::uint64_t bytes;
    bool per_chunk;
    llvm::GlobalVariable* global = nullptr;
};

Value* grid_word(llvm::IRBuilderBase& b, Value* grid, std::size_t array, unsigned dimension) {
    return b.CreateLoad(b.getInt32Ty(),
                        b.CreateInBoundsPtrAdd(grid, b.getInt64(array + std::size_t{4} * dimension)));
}

void read_group_sizes(Function& function, Value* grid) {
    lower_builtin(function, Builtin::hardware_local_size, [&](auto&, llvm::CallInst& call) {
        llvm::IRBuilder<> b(&function.getEntryBlock(), function.getEntryBlock().begin());
        return grid_word(b, grid, offsetof(CpuGrid, group_size), constant_operand(call));
    });
}

class GroupLoop {
public:
    GroupLoop(Entry& entry, const Chunks& chunks, const Host& host)
        : entry_{entry}, chunks_{chunks}, host_{host}, b_{*entry.context} {}

    void build() {
        count_in_chunks();
        run_passes(*entry_.module, nullptr, "function(instsimplify,adce,loop-simplify,lcssa)");
        declare_loop();
        build_loop();
        const std::string name = entry_.function->getName().str();
        for (const auto& [old, argument] : llvm::zip(entry_.function->args(), loop_->args()))
            old.replaceAllUsesWith(&argument);
        entry_.function->eraseFromParent();
        for (const auto& [number, area] : llvm::enumerate(areas_)) {
            if (!area.global) continue;
            llvm::convertUsersOfConstantsToInstructions({area.global});
            area.global->replaceUsesWithIf(area_argument(number), [](llvm::Use& use) {
                return llvm::isa<llvm::Instruction>(use.getUser());
            });
            area.global->removeDeadConstantUsers();
            area.global->eraseFromParent();
        }
        build_scratch_size(name + scratch_function_suffix);
        build_entry(name);
    }

private:
    /// Expresses local ids and private arrays by the lane and by a call that stands for the chunk's number.
    void count_in_chunks() {
        Function& function = *entry_.function;
        llvm::Instruction* first = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
        llvm::Instruction* marker = new llvm::FreezeInst(b_.getFalse(), "", first->getIterator());
        b_.SetInsertPoint(marker);
        llvm::CallInst* chunk = call_builtin(b_, Builtin::chunk);
        const auto* count = llvm::dyn_cast<llvm::ConstantInt>(chunks_.count(b_));
        chunk->addRangeRetAttr({llvm::APInt(32, 0), count ? count->getValue() : llvm::APInt(32, 1 << 20)});
        Value* lane = call_builtin(b_, Builtin::lane_id);
        Value* const ids[] = {chunks_.local_id(b_, chunk, lane, 0), chunks_.local_id(b_, chunk, lane, 1),
                              chunks_.local_id(b_, chunk, lane, 2)};
        lower_builtin(function, Builtin::hardware_local_id,
                      [&](auto&, llvm::CallInst& call) { return ids[constant_operand(call)]; });
        spread_private_arrays(function, chunks_.width(),
                              has_barriers() ? static_cast<Value*>(chunk) : b_.getInt32(0), lane, marker);
    }

    [[nodiscard]] bool has_barriers() const { return entry_.kernel.signature.features.barriers; }
    [[nodiscard]] llvm::Argument* extra_argument(std::size_t number) const {
        return loop_->getArg(entry_.arguments.rows.size() + number);
    }
    [[nodiscard]] llvm::Argument* area_argument(std::size_t number) const {
        return extra_argument(3 + number);
    }

    /// It takes the kernel's arguments, the grid, the first and last groups, and the areas.
    void declare_loop() {
        for (llvm::GlobalVariable& global : entry_.module->globals())
            if (!global.isConstant())
                areas_.push_back(
                    {global.getAddressSpace(),
                     llvm::alignTo(entry_.module->getDataLayout().getTypeAllocSize(global.getValueType()),
                                   cache_line),
                     global.getAddressSpace() == private_space && has_barriers(), &global});
        areas_.push_back({private_space, 0, true}); // The frames.
        areas_.push_back({shared_space, 0, false}); // The shared block, which the driver adds.
        llvm::SmallVector<llvm::Type*> types(entry_.function->getFunctionType()->params());
        types.append({b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty()});
        for (const Area& area : areas_) types.push_back(b_.getPtrTy(area.space));
        loop_ = Function::Create(llvm::FunctionType::get(b_.getInt1Ty(), types, false),
                                 Function::InternalLinkage, group_loop_name, *entry_.module);
        loop_->setAttributes(entry_.function->getAttributes());
        loop_->setSubprogram(entry_.function->getSubprogram());
        entry_.function->setSubprogram(nullptr);
        for (llvm::Argument& argument : loop_->args())
            if (argument.hasByValAttr()) {
                argument.removeAttr(llvm::Attribute::ByVal);
                argument.removeAttr(llvm::Attribute::Alignment);
                argument.addAttr(llvm::Attribute::NoAlias);
            }
        for (std::size_t number = 0; number < areas_.size(); ++number)
            area_argument(number)->addAttr(llvm::Attribute::NoAlias);
    }

    void build_loop() {
        VectorBuilder b(BasicBlock::Create(*entry_.context, "entry", loop_), chunks_.width(), host_);
        Value* grid = extra_argument(0);
        const unsigned rank = entry_.variant.rank;
        Value* chunk = b.variable(b.getInt32Ty());
        Value* count = chunks_.count(b);
        Value* left = b.variable(b.getInt64Ty());
        b.CreateStore(b.CreateSub(extra_argument(2), extra_argument(1)), left);
        std::array<Value*, 3> groups{}, counters{}, ids{};
        Value* rest = extra_argument(1);
        for (unsigned d = 0; d < rank; ++d) {
            groups[d] = grid_word(b, grid, offsetof(CpuGrid, groups), d);
            Value* divisor = b.CreateZExt(groups[d], b.getInt64Ty());
            b.CreateStore(b.CreateTrunc(d + 1 < rank ? b.CreateURem(rest, divisor) : rest, b.getInt32Ty()),
                          counters[d] = b.variable(b.getInt32Ty()));
            rest = b.CreateUDiv(rest, divisor);
        }
        // Two loops, so that what a whole row of groups shares is computed once.
        BasicBlock* row = b.new_block("row");
        BasicBlock* group = b.new_block("group");
        BasicBlock* start = b.new_block("chunk");
        b.CreateBr(row);
        b.SetInsertPoint(row);
        for (unsigned d = 0; d < 3; ++d)
            ids[d] =
                d < rank ? static_cast<Value*>(b.CreateLoad(b.getInt32Ty(), counters[d])) : b.getInt32(0);
        Value* remaining = b.CreateLoad(b.getInt64Ty(), left);
        Value* run = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, remaining,
                                             b.CreateZExt(b.CreateSub(groups[0], ids[0]), b.getInt64Ty()));
        Value* row_end = b.CreateAdd(ids[0], b.CreateTrunc(run, b.getInt32Ty()));
        b.CreateBr(group);
        b.SetInsertPoint(group);
        ids[0] = b.CreateLoad(b.getInt32Ty(), counters[0]);
        b.CreateStore(b.getInt32(0), chunk);
        b.CreateBr(start);

        b.SetInsertPoint(start);
        Value* number = b.CreateLoad(b.getInt32Ty(), chunk);
        Value* live = chunks_.live_lanes(b, number);
        FaultExit faults(entry_, chunks_, b, chunk);
        linearise(entry_, b, faults,
                  live ? b.CreateICmpULT(b.steps(b.getInt32Ty(), 1), b.splat(live)) : b.all_lanes());
        BasicBlock* end = b.GetInsertBlock();
        BasicBlock* next = b.new_block("next_group");
        b.CreateBr(next);

        b.SetInsertPoint(next);
        Value* following = b.CreateAdd(ids[0], b.getInt32(1), "", true, true);
        b.CreateStore(following, counters[0]);
        BasicBlock* next_row = b.new_block("next_row");
        b.CreateCondBr(b.CreateICmpEQ(following, row_end), next_row, group);
        b.SetInsertPoint(next_row);
        b.CreateStore(b.getInt32(0), counters[0]);
        Value* carry = b.getTrue();
        for (unsigned d = 1; d < rank; ++d) {
            Value* raised = b.CreateAdd(ids[d], b.CreateZExt(carry, b.getInt32Ty()));
            carry = d + 1 < rank ? b.CreateICmpEQ(raised, groups[d]) : b.getFalse();
            b.CreateStore(b.CreateSelect(carry, b.getInt32(0), raised), counters[d]);
        }
        b.CreateStore(b.CreateSub(remaining, run), left);
        BasicBlock* done = b.new_block("done");
        b.CreateCondBr(rank == 1 ? b.getTrue() : b.CreateICmpEQ(remaining, run), done, row);
        llvm::ReturnInst::Create(*entry_.context, b.getTrue(), done);

        lower_builtin(*loop_, Builtin::chunk, [&](auto&, auto&) { return number; });
        lower_builtin(*loop_, Builtin::thread, [&](auto&, auto&) {
            llvm::IRBuilder<> first(&loop_->getEntryBlock().front());
            return grid_word(first, grid, offsetof(CpuGrid, thread), 0);
        });
        lower_builtin(*loop_, Builtin::shared_block,
                      [&](auto&, auto&) { return area_argument(areas_.size() - 1); });
        const std::size_t frames = areas_.size() - 2;
        areas_[frames].bytes =
            loop_over_chunks({group, start, end, chunk, count, area_argument(frames)}, b, faults);
        lower_builtin(*loop_, Builtin::hardware_group_id,
                      [&](auto&, llvm::CallInst& call) { return ids[constant_operand(call)]; });
        read_group_sizes(*loop_, grid);
    }

    Function* define(const std::string& name, llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters) {
        Function* function = Function::Create(llvm::FunctionType::get(result, parameters, false),
                                              Function::ExternalLinkage, name, *entry_.module);
        function->setDoesNotThrow();
        b_.SetInsertPoint(BasicBlock::Create(*entry_.context, "", function));
        return function;
    }

    llvm::SmallVector<Value*> area_offsets() {
        Value* count = b_.CreateZExt(chunks_.count(b_), b_.getInt64Ty());
        llvm::SmallVector<Value*> offsets{b_.getInt64(0)};
        for (const Area& area : llvm::drop_end(areas_))
            offsets.push_back(
                b_.CreateAdd(offsets.back(),
                             b_.CreateMul(area.per_chunk ? count : b_.getInt64(1), b_.getInt64(area.bytes))));
        return offsets;
    }

    void build_scratch_size(const std::string& name) {
        Function* function = define(name, b_.getInt64Ty(), b_.getPtrTy());
        b_.CreateRet(area_offsets().back());
        read_group_sizes(*function, function->getArg(0));
    }

    void build_entry(const std::string& name) {
        llvm::Type* pointer = b_.getPtrTy();
        Function* function = entry_.function =
            define(name, b_.getInt1Ty(), {pointer, pointer, pointer, b_.getInt64Ty(), b_.getInt64Ty()});
        function->addRetAttr(llvm::Attribute::ZExt);
        llvm::SmallVector<Value*> arguments;
        for (const auto& [row, parameter] : llvm::zip(entry_.arguments.rows, loop_->args())) {
            Value* at = b_.CreateInBoundsPtrAdd(function->getArg(0), b_.getInt64(row.info.offset));
            arguments.push_back(parameter.getType() == pointer ? at : b_.CreateLoad(parameter.getType(), at));
        }
        if (entry_.variant.gated) {
            const auto given = [&](Slot::Role role) { return arguments[entry_.arguments.row_of({role})]; };
            pass_gate(b_, {given(Slot::Role::ledger), given(Slot::Role::board), given(Slot::Role::gate)},
                      b_.getFalse());
        }
        arguments.append({function->getArg(1), function->getArg(3), function->getArg(4)});
        for (const auto& [area, offset] : llvm::zip(areas_, area_offsets()))
            arguments.push_back(b_.CreateAddrSpaceCast(b_.CreateInBoundsPtrAdd(function->getArg(2), offset),
                                                       b_.getPtrTy(area.space)));
        b_.CreateRet(b_.CreateCall(loop_, arguments));
        read_group_sizes(*function, function->getArg(1));
    }

    Entry& entry_;
    const Chunks& chunks_;
    const Host& host_;
    llvm::IRBuilder<> b_;
    std::vector<Area> areas_;
    Function* loop_ = nullptr;
};

} // namespace

void build_group_loop(Entry& entry, const Chunks& chunks, const Host& host) {
    GroupLoop(entry, chunks, host).build();
}

} // namespace lathe::detail
