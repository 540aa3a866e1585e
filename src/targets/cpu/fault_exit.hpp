// The way out of vectorised code when a check fails.
#pragma once

#include "targets/cpu/chunks.hpp"
#include "targets/cpu/vector_builder.hpp"

namespace lathe::detail {

/// Whether a simplified kernel may use the status block. A barrier reports if only part of its group reaches
/// it.
inline bool may_report(const Entry& entry) {
    return !entry.checks.empty() || entry.kernel.signature.features.barriers;
}

/// All checks share the code that records a fault. It returns false from the function, which ends the group.
class FaultExit {
public:
    using Value = llvm::Value;

    /// `chunk` is the variable that holds the number of the running chunk.
    FaultExit(const Entry& entry, const Chunks& chunks, VectorBuilder& builder, Value* chunk)
        : entry_{entry}, chunks_{chunks}, builder_{builder}, chunk_{chunk} {}

    /// Ends the builder's block. The site is an i32, and the rest are i64.
    void fail(Value* site, Value* lane, Value* index, Value* extent);
    /// Fails unless `ok`, in the first of `lanes`, a bit set, where `base + lane * stride` is out of bounds.
    void require_linear(Value* ok, Value* site, Value* lanes, Value* base, std::int64_t stride,
                        Value* extent);
    /// Gives up if another thread has recorded a fault.
    void poll();

private:
    llvm::BasicBlock* block_taking(const char* name, llvm::ArrayRef<Value*> values);
    void pass(llvm::BasicBlock* block, llvm::ArrayRef<Value*> values);
    void build_record();
    void build_search();

    const Entry& entry_;
    const Chunks& chunks_;
    VectorBuilder& builder_;
    Value* chunk_;
    llvm::BasicBlock* record_ = nullptr;
    llvm::BasicBlock* search_ = nullptr;
};

} // namespace lathe::detail
