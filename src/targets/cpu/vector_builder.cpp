// Vectors, masks, and loops over lanes.
#include "targets/cpu/vector_builder.hpp"

#include "targets/cpu/host.hpp"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

namespace lathe::detail {

using llvm::Value;

llvm::Type* VectorBuilder::wide(llvm::Type* type) const {
    if (type->isVoidTy()) return type;
    if (!type->isStructTy()) return llvm::FixedVectorType::get(type, width);
    return llvm::StructType::get(
        Context, llvm::map_to_vector(type->subtypes(), [&](llvm::Type* member) { return wide(member); }));
}

Value* VectorBuilder::splat(Value* scalar) {
    if (!scalar->getType()->isStructTy()) return CreateVectorSplat(width, scalar);
    Value* result = llvm::PoisonValue::get(wide(scalar->getType()));
    for (unsigned i = 0; i < scalar->getType()->getStructNumElements(); ++i)
        result = CreateInsertValue(result, splat(CreateExtractValue(scalar, i)), i);
    return result;
}

llvm::Constant* VectorBuilder::steps(llvm::Type* type, std::int64_t stride) const {
    llvm::SmallVector<llvm::Constant*, 32> lanes;
    for (unsigned lane = 0; lane < width; ++lane)
        lanes.push_back(llvm::ConstantInt::get(
            type, llvm::APInt(64, stride * lane, true).sextOrTrunc(type->getIntegerBitWidth())));
    return llvm::ConstantVector::get(lanes);
}

Value* VectorBuilder::blend(Value* mask, Value* chosen, Value* otherwise) {
    if (llvm::isa<llvm::PoisonValue>(otherwise) || mask == all_lanes()) return chosen;
    if (!chosen->getType()->isStructTy()) return CreateSelect(mask, chosen, otherwise);
    Value* result = chosen;
    for (unsigned i = 0; i < chosen->getType()->getStructNumElements(); ++i) {
        Value* member = CreateExtractValue(chosen, i);
        result = CreateInsertValue(result, CreateSelect(mask, member, CreateExtractValue(otherwise, i)), i);
    }
    return result;
}

Value* VectorBuilder::first_lane(Value* mask) {
    return mask == all_lanes() ? getInt64(0)
                               : CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits(mask), getTrue());
}

Value* VectorBuilder::last_lane(Value* mask) {
    if (mask == all_lanes()) return getInt64(width - 1);
    return CreateXor(CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, bits(mask), getTrue()), 63);
}

void VectorBuilder::leave_unless(Value* usual, llvm::BasicBlock* rare) {
    llvm::BasicBlock* next = new_block("");
    CreateCondBr(usual, next, rare, llvm::MDBuilder(Context).createLikelyBranchWeights());
    SetInsertPoint(next);
}

Value* VectorBuilder::either(Value* usual, llvm::function_ref<Value*()> fast,
                             llvm::function_ref<Value*()> slow) {
    if (!usual || usual == getTrue()) return fast();
    if (usual == getFalse()) return slow();
    llvm::BasicBlock* rare = new_block("slow");
    leave_unless(usual, rare);
    Value* fast_result = fast();
    llvm::BasicBlock* fast_end = BB;
    SetInsertPoint(rare);
    Value* slow_result = slow();
    llvm::BasicBlock* slow_end = BB;
    SetInsertPoint(new_block(""));
    llvm::BranchInst::Create(BB, fast_end);
    llvm::BranchInst::Create(BB, slow_end);
    if (!fast_result) return nullptr;
    llvm::PHINode* result = CreatePHI(fast_result->getType(), 2);
    result->addIncoming(fast_result, fast_end);
    result->addIncoming(slow_result, slow_end);
    return result;
}

llvm::AllocaInst* VectorBuilder::variable(llvm::Type* type) {
    return new llvm::AllocaInst(type, 0, "", BB->getParent()->getEntryBlock().begin());
}

Value* VectorBuilder::temporary(std::size_t number) {
    while (temporaries_.size() <= number) {
        llvm::AllocaInst* memory = variable(llvm::ArrayType::get(getInt64Ty(), width));
        memory->setAlignment(llvm::Align(64));
        temporaries_.push_back(memory);
    }
    return temporaries_[number];
}

Value* VectorBuilder::for_each_lane(Value* mask, llvm::ArrayRef<Value*> inputs,
                                    llvm::function_ref<Value*(llvm::ArrayRef<Value*>)> body) {
    for (const auto& [number, input] : llvm::enumerate(inputs))
        if (!llvm::getSplatValue(input)) CreateAlignedStore(input, temporary(number), llvm::Align(64));
    const bool counts = mask == all_lanes();
    const unsigned copies = counts ? std::min(width, 4U) : 1;
    Value* start = counts ? getInt64(0) : bits(mask);
    llvm::BasicBlock* before = BB;
    llvm::BasicBlock* loop = new_block("lane");
    CreateBr(loop);
    SetInsertPoint(loop);
    llvm::PHINode* progress = CreatePHI(getInt64Ty(), 2);
    Value* result = nullptr;
    for (unsigned copy = 0; copy < copies; ++copy) {
        Value* lane = counts ? CreateAdd(progress, getInt64(copy))
                             : CreateBinaryIntrinsic(llvm::Intrinsic::cttz, progress, getTrue());
        llvm::SmallVector<Value*> elements;
        for (const auto& [number, input] : llvm::enumerate(inputs)) {
            llvm::Type* type = input->getType()->getScalarType();
            Value* same = llvm::getSplatValue(input);
            elements.push_back(same ? same
                                    : CreateLoad(type, CreateInBoundsGEP(type, temporary(number), lane)));
        }
        result = body(elements);
        if (result) CreateStore(result, CreateInBoundsGEP(result->getType(), temporary(inputs.size()), lane));
    }
    Value* next = counts ? CreateAdd(progress, getInt64(copies))
                         : CreateAnd(progress, CreateSub(progress, getInt64(1)));
    progress->addIncoming(start, before);
    progress->addIncoming(next, BB);
    llvm::BasicBlock* done = new_block("");
    CreateCondBr(CreateICmpNE(next, getInt64(counts ? width : 0)), loop, done);
    SetInsertPoint(done);
    return result ? CreateAlignedLoad(wide(result->getType()), temporary(inputs.size()), llvm::Align(64))
                  : nullptr;
}

Value* VectorBuilder::bundle(llvm::ArrayRef<Value*> values) {
    llvm::SmallVector<llvm::Type*> types;
    for (const Value* value : values) types.push_back(value->getType());
    Value* all = llvm::PoisonValue::get(llvm::StructType::get(Context, types));
    for (const auto& [number, value] : llvm::enumerate(values)) all = CreateInsertValue(all, value, number);
    return all;
}

bool VectorBuilder::permutes_words() const { return host.has_masks() && width == 32; }

Value* VectorBuilder::permute_words(Value* words, Value* sources) {
    words = CreateFreeze(words);
    Value* low = CreateShuffleVector(words, llvm::createSequentialMask(0, 16, 0));
    Value* high = CreateShuffleVector(words, llvm::createSequentialMask(16, 16, 0));
    return in_pieces(16, CreateFreeze(sources), [&](llvm::ArrayRef<Value*> piece) {
        return CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {low, piece[0], high});
    });
}

Value* VectorBuilder::in_pieces(unsigned lanes, llvm::ArrayRef<Value*> vectors,
                                llvm::function_ref<Value*(llvm::ArrayRef<Value*>)> body) {
    const unsigned length = llvm::cast<llvm::FixedVectorType>(vectors.front()->getType())->getNumElements();
    llvm::SmallVector<Value*> results;
    for (unsigned first = 0; first < length; first += lanes) {
        llvm::SmallVector<int> indices;
        for (unsigned lane = 0; lane < lanes; ++lane)
            indices.push_back(static_cast<int>((first + lane) % length));
        llvm::SmallVector<Value*> pieces;
        for (Value* vector : vectors) pieces.push_back(CreateShuffleVector(vector, indices));
        results.push_back(body(pieces));
    }
    if (results.size() > 1) return llvm::concatenateVectors(*this, results);
    return CreateShuffleVector(results.front(), llvm::createSequentialMask(0, length, 0));
}

} // namespace lathe::detail
