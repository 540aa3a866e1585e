// Finds the failing work-item, and records its fault.
#include "targets/cpu/fault_exit.hpp"

#include "compile/faults.hpp"
#include "compile/positions.hpp"

namespace lathe::detail {
namespace {

using llvm::Value;

llvm::SmallVector<Value*> phis_of(llvm::BasicBlock& block) {
    llvm::SmallVector<Value*> phis;
    for (llvm::PHINode& phi : block.phis()) phis.push_back(&phi);
    return phis;
}

} // namespace

llvm::BasicBlock* FaultExit::block_taking(const char* name, llvm::ArrayRef<Value*> values) {
    llvm::BasicBlock* block = builder_.new_block(name);
    for (const Value* value : values) llvm::PHINode::Create(value->getType(), 8, "", block);
    return block;
}

void FaultExit::pass(llvm::BasicBlock* block, llvm::ArrayRef<Value*> values) {
    for (const auto& [phi, value] : llvm::zip(block->phis(), values))
        phi.addIncoming(value, builder_.GetInsertBlock());
}

void FaultExit::build_record() {
    VectorBuilder& b = builder_;
    const llvm::IRBuilderBase::InsertPointGuard guard(b);
    b.SetInsertPoint(record_);
    const llvm::SmallVector<Value*> given = phis_of(*record_);
    Fault fault{given[0], given[2], given[3]};
    Value* chunk = b.CreateLoad(b.getInt32Ty(), chunk_);
    Value* lane = b.CreateTrunc(given[1], b.getInt32Ty());
    for (unsigned d = 0; d < 3; ++d) {
        Value* group = position(b, entry_, Builtin::group_id, d);
        Value* first = b.CreateMul(group, position(b, entry_, Builtin::local_size, d));
        fault.work_item[d] =
            b.CreateAdd(first, b.CreateZExt(chunks_.local_id(b, chunk, lane, d), b.getInt64Ty()));
    }
    record_fault(b, entry_, claim(b, fault_word(b, entry_)), fault);
    b.CreateRet(b.getFalse());
}

void FaultExit::fail(Value* site, Value* lane, Value* index, Value* extent) {
    if (!record_) {
        record_ = block_taking("fault", {site, lane, index, extent});
        build_record();
    }
    pass(record_, {site, lane, index, extent});
    builder_.CreateBr(record_);
}

void FaultExit::build_search() {
    VectorBuilder& b = builder_;
    const llvm::IRBuilderBase::InsertPointGuard guard(b);
    b.SetInsertPoint(search_);
    llvm::SmallVector<Value*> given = phis_of(*search_);
    Value* lanes = given[1];
    Value* lane = b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, lanes, b.getTrue());
    Value* index = b.CreateAdd(given[2], b.CreateMul(lane, given[3]));
    given[1] = b.CreateAnd(lanes, b.CreateSub(lanes, b.getInt64(1)));
    pass(search_, given);
    llvm::BasicBlock* found = b.new_block("fault.found");
    b.CreateCondBr(b.CreateICmpULT(index, given[4]), search_, found);
    b.SetInsertPoint(found);
    fail(given[0], lane, index, given[4]);
}

void FaultExit::require_linear(Value* ok, Value* site, Value* lanes, Value* base, std::int64_t stride,
                               Value* extent) {
    Value* const values[] = {site, lanes, base, builder_.getInt64(stride), extent};
    if (!search_) {
        search_ = block_taking("fault.search", values);
        build_search();
    }
    pass(search_, values);
    builder_.leave_unless(ok, search_);
}

void FaultExit::poll() {
    llvm::BasicBlock* give_up = builder_.new_block("give_up");
    llvm::ReturnInst::Create(builder_.getContext(), builder_.getFalse(), give_up);
    builder_.leave_unless(builder_.CreateNot(fault_recorded(builder_, entry_)), give_up);
}

} // namespace lathe::detail
