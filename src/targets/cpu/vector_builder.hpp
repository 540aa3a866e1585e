// An IRBuilder that knows the width of a chunk.
#pragma once

#include "targets/cpu/host.hpp"

#include <llvm/Analysis/TargetFolder.h>
#include <llvm/IR/IRBuilder.h>

namespace lathe::detail {

/// It builds at the end of an unfinished block. A mask is a vector of i1, and is never poison.
class VectorBuilder : public llvm::IRBuilder<llvm::TargetFolder> {
public:
    using Value = llvm::Value;

    VectorBuilder(llvm::BasicBlock* block, unsigned lanes, const Host& target)
        : IRBuilder{block, llvm::TargetFolder{block->getDataLayout()}}, width{lanes}, host{target} {}

    /// A vector of `type`, even for one lane, or for a struct a struct of vectors.
    [[nodiscard]] llvm::Type* wide(llvm::Type* type) const;
    Value* splat(Value* scalar);
    /// 0, stride, 2 * stride and so on.
    [[nodiscard]] llvm::Constant* steps(llvm::Type* type, std::int64_t stride) const;
    Value* blend(Value* mask, Value* chosen, Value* otherwise);

    llvm::Constant* all_lanes() { return llvm::Constant::getAllOnesValue(wide(getInt1Ty())); }
    /// The lanes of `mask` in which `condition` holds. In the others it may be poison.
    Value* where(Value* mask, Value* condition) {
        return mask == all_lanes() ? condition : CreateLogicalAnd(mask, condition);
    }
    /// One bit for each lane, in an i64.
    Value* bits(Value* mask) { return CreateZExt(CreateBitCast(mask, getIntNTy(width)), getInt64Ty()); }
    Value* any(Value* mask) { return CreateIsNotNull(CreateBitCast(mask, getIntNTy(width))); }
    Value* all(Value* mask) { return CreateNot(any(CreateNot(mask))); }
    /// These two give an i64, for a mask that is not empty.
    Value* first_lane(Value* mask);
    Value* last_lane(Value* mask);
    /// Both conditions, where null is true. The second may be poison if the first is false.
    Value* both(Value* first, Value* second) {
        return !first ? second : !second ? first : CreateLogicalAnd(first, second);
    }

    llvm::BasicBlock* new_block(const llvm::Twine& name) {
        return llvm::BasicBlock::Create(Context, name, BB->getParent());
    }
    /// Branches to `rare` if `usual` is false, and goes on in a new block.
    void leave_unless(Value* usual, llvm::BasicBlock* rare);
    /// Runs `fast` if `usual` holds or is null, and otherwise `slow`. Both give a value, or both null.
    Value* either(Value* usual, llvm::function_ref<Value*()> fast, llvm::function_ref<Value*()> slow);
    /// Runs `body` on the elements of `inputs` in each lane of a mask that is not empty, from the lowest. It
    /// gives the vector of the results, or null if `body` does.
    Value* for_each_lane(Value* mask, llvm::ArrayRef<Value*> inputs,
                         llvm::function_ref<Value*(llvm::ArrayRef<Value*>)> body);
    /// Applies `body` to pieces of `lanes` lanes, padded if the vectors are shorter, and joins the results.
    Value* in_pieces(unsigned lanes, llvm::ArrayRef<Value*> vectors,
                     llvm::function_ref<Value*(llvm::ArrayRef<Value*>)> body);
    /// The values in one struct.
    Value* bundle(llvm::ArrayRef<Value*> values);
    /// Lane n gets the i32 of lane `sources[n]`. Only where `permutes_words`.
    Value* permute_words(Value* words, Value* sources);
    [[nodiscard]] bool permutes_words() const;
    llvm::AllocaInst* variable(llvm::Type* type);

    const unsigned width;
    const Host& host;

    /// Stack memory for one vector, which the next loop over lanes reuses.
    Value* temporary(std::size_t number);

private:
    llvm::SmallVector<Value*> temporaries_;
};

} // namespace lathe::detail
