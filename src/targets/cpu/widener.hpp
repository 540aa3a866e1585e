// Rewrites a kernel's instructions so that they run a whole chunk of work-items.
#pragma once

#include "targets/cpu/fault_exit.hpp"
#include "targets/cpu/host.hpp"
#include "targets/cpu/records.hpp"

namespace lathe::detail {

/// A value of the kernel in all lanes. A varying one has only `vector`.
struct Lanes {
    llvm::Value* base = nullptr;   ///< Lane 0 of a linear value.
    llvm::Value* guard = nullptr;  ///< For a guarded value, whether it is linear this time.
    llvm::Value* vector = nullptr; ///< A linear value's is usually computed only where it is needed.
    int depth = 0;                 ///< The instructions that it takes to compute that.
};

class Widener {
public:
    using Value = llvm::Value;

    Widener(const Entry& entry, const Shapes& shapes, VectorBuilder& builder, FaultExit& faults, Value* live)
        : entry_{entry}, shapes_{shapes}, b_{builder}, faults_{faults}, live_{live} {}

    /// Emits all but the phis and the terminator, for the lanes of a mask that is not empty. Barriers stay
    /// as calls, which every live lane of the chunk has reached.
    void widen_block(llvm::BasicBlock& block, Value* mask);

    void define(const Value* value, Lanes lanes) { lanes_[value] = lanes; }
    [[nodiscard]] Lanes lanes(Value* value) const { return lanes_.lookup_or(value, Lanes{value}); }
    [[nodiscard]] Value* scalar(Value* value) const { return lanes(value).base; }
    Value* vector(Value* value);

private:
    // widen_values.cpp
    Lanes widen(llvm::Instruction& instruction);
    Value* insert(llvm::Instruction* copy);
    Value* on_scalars(llvm::Instruction& instruction);
    Value* on_vectors(llvm::Instruction& instruction);
    Lanes linear(llvm::Instruction& instruction);
    Value* guard_for(llvm::Instruction& instruction, const Linearity& linearity);
    Value* last_of(Value* linear);
    Value* no_wrap(Value* linear, bool is_signed);
    Value* compare(llvm::ICmpInst& comparison);
    Value* divide(llvm::BinaryOperator& division);

    // widen_memory.cpp
    /// The address in each lane: `base + index * scale`, or with no base the vector of pointers in `index`.
    struct Addresses {
        Value* base;
        Value* index;
        std::uint64_t scale;
        [[nodiscard]] Value* at(VectorBuilder& builder, Value* lanes) const;
    };
    Addresses addresses(Value* pointer, std::int64_t offset);
    [[nodiscard]] bool has_masked_access(std::int64_t size) const {
        return host_.has_masks() || (host_.vector_bits == 256 && size >= 4);
    }
    Value* access(llvm::Instruction& load_or_store);
    void access(const Record& record);
    Value* scattered(llvm::Instruction& load_or_store, Value* pointer, std::int64_t offset, Value* stored);
    Value* consecutive(llvm::Type* element, llvm::Align alignment, Value* start, Value* stored, Value* mask);
    Value* interleaved(const Record& record);
    Value* nearby(llvm::Instruction& load);

    // widen_patterns.cpp
    struct Pattern;
    std::optional<Pattern> pattern_of(Value* value, int depth = 0);
    Value* in_pattern(llvm::LoadInst& load, llvm::function_ref<Value*()> gather);

    // widen_rows.cpp
    /// Null for a load of any other kind.
    Value* along_rows(llvm::LoadInst& load);

    // widen_atomics.cpp
    Value* atomic(llvm::Instruction& update);
    Value* lone_update(llvm::AtomicRMWInst& update);
    Value* combined_update(llvm::AtomicRMWInst& update);
    Value* update_in_turn(llvm::AtomicRMWInst& update);

    // widen_sums.cpp
    bool takes_locks(llvm::Instruction& instruction);
    void add_under_lock(llvm::AtomicRMWInst& update);

    // widen_builtins.cpp
    Lanes builtin(llvm::CallInst& call, Builtin which);
    void require(Value* site, Value* ok, Value* index, Value* extent);
    void check_index(llvm::CallInst& call);
    Lanes shuffle(llvm::CallInst& call);
    Value* watch(llvm::CallInst& call);

    const Entry& entry_;
    const Shapes& shapes_;
    VectorBuilder& b_;
    FaultExit& faults_;
    const Host& host_ = b_.host;
    Value* live_;
    Value* mask_ = nullptr;
    int tiles_ = 0;
    std::optional<bool> locks_pay_;
    llvm::DenseMap<const Value*, Lanes> lanes_;
    llvm::DenseMap<std::pair<const Value*, const llvm::BasicBlock*>, Value*> vectors_;
};

} // namespace lathe::detail
