// Cuts vectorised code into regions at its barriers.
//
// One thread runs a whole group, a chunk of lanes at a time. So a barrier needs no waiting: every chunk runs
// up to it before any runs on. A value that is needed past one goes in its chunk's frame.
//
//     v = x[i];                 for each chunk: { v = x[i]; frame[chunk].v = v; tile[t] = v; }
//     tile[t] = v;        ->
//     barrier();                for each chunk: { y[i] = tile[t ^ 1] - frame[chunk].v; }
//     y[i] = tile[t ^ 1] - v;
//
// A region may end at several barriers, as in a loop. The first chunk's choice then stands, and a chunk that
// makes another is a fault.
#include "targets/cpu/barriers.hpp"

#include "compile/regions.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

/// A barrier, or the end of the kernel: an edge from `block` to the next region.
struct Stop {
    BasicBlock* block;
    BasicBlock* next;
    std::uint32_t site;
    llvm::SmallVector<unsigned> regions; ///< Those that can stop here. Region n + 1 starts after stop n.
};

/// The uses that a barrier may separate from their value.
llvm::SmallVector<llvm::Use*> uses_past_barriers(Instruction& value, const Blocks& resumes) {
    const Blocks live = live_blocks(value);
    llvm::SmallVector<BasicBlock*> crossings;
    llvm::copy_if(live, std::back_inserter(crossings),
                  [&](BasicBlock* block) { return resumes.contains(block); });
    const Blocks past = blocks_from(crossings, [&](BasicBlock* block) { return live.contains(block); });
    llvm::SmallVector<llvm::Use*> uses;
    for (llvm::Use& use : value.uses())
        if (past.contains(reader(use)->getParent())) uses.push_back(&use);
    return uses;
}

/// Moves the scalars that all chunks share out of their code, so that no frame holds them.
void hoist_shared_values(const ChunkCode& code, llvm::ArrayRef<BasicBlock*> order, const Blocks& body) {
    const auto is_outside = [&](Value* value) {
        auto* instruction = llvm::dyn_cast<Instruction>(value);
        return !instruction || !body.contains(instruction->getParent());
    };
    for (BasicBlock* block : order)
        for (Instruction& instruction : llvm::make_early_inc_range(*block))
            if (instruction.getType()->isIntOrPtrTy() && !instruction.mayReadFromMemory() &&
                llvm::isSafeToSpeculativelyExecute(&instruction) &&
                llvm::all_of(instruction.operands(), is_outside))
                instruction.moveBefore(code.before->getTerminator()->getIterator());
}

std::uint64_t keep_in_frames(const ChunkCode& code, const Blocks& resumes) {
    llvm::Function& function = *code.start->getParent();
    {
        // A value is then saved after the loop that computes it, not in every trip.
        const llvm::DominatorTree dominators(function);
        const llvm::LoopInfo loops(dominators);
        for (llvm::Loop* loop : loops) llvm::formLCSSARecursively(*loop, dominators, &loops, nullptr);
    }
    BasicBlock* const next_group = code.end->getSingleSuccessor();
    const Blocks body = blocks_from({code.start}, [&](BasicBlock* block) { return block != next_group; });
    llvm::SmallVector<BasicBlock*> order;
    llvm::copy_if(llvm::ReversePostOrderTraversal(&function), std::back_inserter(order),
                  [&](BasicBlock* block) { return body.contains(block); });
    hoist_shared_values(code, order, body);

    struct Saved {
        Instruction* value;
        llvm::SmallVector<llvm::Use*> uses;
        std::uint64_t offset;
        llvm::Align alignment;
    };
    std::vector<Saved> saved;
    std::uint64_t bytes = 0;
    for (BasicBlock* block : order)
        for (Instruction& value : *block) {
            llvm::SmallVector<llvm::Use*> uses = uses_past_barriers(value, resumes);
            if (uses.empty()) continue;
            const std::uint64_t size = function.getDataLayout().getTypeAllocSize(value.getType());
            const llvm::Align alignment(std::min<std::uint64_t>(llvm::PowerOf2Ceil(size), 64));
            saved.push_back({&value, std::move(uses), llvm::alignTo(bytes, alignment), alignment});
            bytes = saved.back().offset + size;
        }
    bytes = llvm::alignTo(bytes, 64);

    llvm::IRBuilder<> b(function.getContext());
    for (const Saved& slot : saved) {
        const auto address = [&] {
            Value* chunk = b.CreateZExt(b.CreateLoad(b.getInt32Ty(), code.chunk), b.getInt64Ty());
            return b.CreateInBoundsPtrAdd(
                b.CreateInBoundsGEP(llvm::ArrayType::get(b.getInt8Ty(), bytes), code.frames, chunk),
                b.getInt64(slot.offset));
        };
        llvm::DenseMap<Instruction*, Value*> reloads;
        for (llvm::Use* use : slot.uses) {
            b.SetInsertPoint(reader(*use));
            Value*& reload = reloads[reader(*use)];
            if (!reload) reload = b.CreateAlignedLoad(slot.value->getType(), address(), slot.alignment);
            use->set(reload);
        }
        b.SetInsertPoint(llvm::isa<llvm::PHINode>(slot.value) ? slot.value->getParent()->getFirstNonPHIIt()
                                                              : std::next(slot.value->getIterator()));
        b.CreateAlignedStore(slot.value, address(), slot.alignment);
    }
    return bytes;
}

/// Closes the loops. `choosers` are the regions that have more than one stop.
void connect(const ChunkCode& code, llvm::ArrayRef<Stop> stops, const llvm::DenseSet<unsigned>& choosers,
             VectorBuilder& b, FaultExit& faults) {
    const auto start_of = [&](unsigned region) { return region == 0 ? code.start : stops[region - 1].next; };
    Value* running = b.variable(b.getInt32Ty());
    Value* chosen = b.variable(b.getInt64Ty());
    new llvm::StoreInst(b.getInt32(0), running, code.before->getTerminator()->getIterator());
    for (const auto& [number, stop] : llvm::enumerate(stops)) {
        if (stop.regions.empty()) continue;
        stop.block->getTerminator()->eraseFromParent();
        b.SetInsertPoint(stop.block);
        Value* chunk = b.CreateLoad(b.getInt32Ty(), code.chunk);
        if (llvm::any_of(stop.regions, [&](unsigned region) { return choosers.contains(region); })) {
            // The end has the highest number, so the lower of two stops is a barrier.
            Value* own = b.getInt64(std::uint64_t{number} << 32 | stop.site);
            Value* first = b.CreateSelect(b.CreateIsNull(chunk), own, b.CreateLoad(b.getInt64Ty(), chosen));
            b.CreateStore(first, chosen);
            BasicBlock* diverged = b.new_block("diverged");
            b.leave_unless(b.CreateICmpEQ(first, own), diverged);
            const llvm::IRBuilderBase::InsertPointGuard guard(b);
            b.SetInsertPoint(diverged);
            Value* zero = b.getInt64(0);
            faults.fail(
                b.CreateTrunc(b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, first, own), b.getInt32Ty()),
                zero, zero, zero);
        }
        Value* next = b.CreateAdd(chunk, b.getInt32(1), "", true, true);
        b.CreateStore(next, code.chunk);
        BasicBlock* again = b.new_block("next_chunk");
        BasicBlock* done = b.new_block("next_region");
        b.CreateCondBr(b.CreateICmpULT(next, code.count), again, done);
        b.SetInsertPoint(again);
        llvm::SwitchInst* resume =
            b.CreateSwitch(b.CreateLoad(b.getInt32Ty(), running), start_of(stop.regions.front()));
        for (const unsigned region : llvm::drop_begin(stop.regions))
            resume->addCase(b.getInt32(region), start_of(region));
        b.SetInsertPoint(done);
        b.CreateStore(b.getInt32(0), code.chunk);
        b.CreateStore(b.getInt32(number + 1), running);
        b.CreateBr(stop.next);
    }
}

} // namespace

std::uint64_t loop_over_chunks(const ChunkCode& code, VectorBuilder& builder, FaultExit& faults) {
    llvm::SmallVector<Stop> stops;
    Blocks resumes;
    for (llvm::CallInst* barrier : builtin_calls(*code.start->getParent(), Builtin::barrier)) {
        BasicBlock* block = barrier->getParent();
        stops.push_back({block, block->splitBasicBlock(barrier, "region"), constant_operand(*barrier)});
        resumes.insert(stops.back().next);
        barrier->eraseFromParent();
    }
    if (code.count == builder.getInt32(1)) return 0;
    const std::uint64_t frame_bytes = stops.empty() ? 0 : keep_in_frames(code, resumes);
    stops.push_back({code.end, code.end->getSingleSuccessor(), 0});
    resumes.insert(stops.back().next);

    llvm::DenseSet<unsigned> choosers;
    for (unsigned region = 0; region < stops.size(); ++region) {
        const Blocks blocks = blocks_from({region == 0 ? code.start : stops[region - 1].next},
                                          [&](BasicBlock* block) { return !resumes.contains(block); });
        int ways = 0;
        for (Stop& stop : stops)
            if (blocks.contains(stop.block)) {
                stop.regions.push_back(region);
                if (++ways > 1) choosers.insert(region);
            }
    }
    connect(code, stops, choosers, builder, faults);
    return frame_bytes;
}

} // namespace lathe::detail
