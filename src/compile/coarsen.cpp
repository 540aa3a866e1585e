// Measures a kernel's streams, and copies its body.
#include "compile/coarsen.hpp"

#include "compile/positions.hpp"
#include "compile/regions.hpp"
#include "compile/unroll.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <bit>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

constexpr unsigned bytes_in_flight = 16;

bool is_item_id(const Value* value, unsigned dimension = 0) {
    return builtin_of(value) == Builtin::hardware_global_id &&
           constant_operand(*llvm::cast<llvm::CallInst>(value)) == dimension;
}

/// An address or an index as `stride * id + rest`. Only the choice of a layout rests on it, so it ignores
/// wrapping.
struct Affine {
    std::uint64_t stride;
    std::uint64_t rest_bits; ///< The rest is a multiple of the lowest of these bits.

    [[nodiscard]] Affine plus(const Affine& other) const {
        return {stride + other.stride, rest_bits | other.rest_bits};
    }
    [[nodiscard]] Affine times(std::uint64_t factor) const {
        return {stride * factor, (rest_bits & -rest_bits) * factor};
    }
};

class Streams {
public:
    explicit Streams(llvm::Function& function) : layout_{function.getDataLayout()} {
        for (Instruction& instruction : llvm::instructions(function))
            if (is_item_id(&instruction)) varying_.insert(&instruction);
        for (std::size_t i = 0; i < varying_.size(); ++i) varying_.insert_range(varying_[i]->users());
    }

    [[nodiscard]] std::optional<Affine> affine_of(const Value* value, int depth = 0) const {
        using namespace llvm::PatternMatch;
        constexpr int deepest = 12;
        if (is_item_id(value)) return Affine{1, 0};
        if (!varying_.contains(value))
            return Affine{0, ~llvm::computeKnownBits(value, layout_).Zero.sext(64).getZExtValue()};
        const Value* left = nullptr;
        const Value* right = nullptr;
        std::uint64_t number = 0;
        const auto scaled = [&](const Value* part, std::uint64_t factor) {
            const std::optional<Affine> affine = depth < deepest ? affine_of(part, depth + 1) : std::nullopt;
            return affine ? std::optional(affine->times(factor)) : std::nullopt;
        };
        const auto sum = [](const std::optional<Affine>& a, const std::optional<Affine>& b) {
            return a && b ? std::optional(a->plus(*b)) : std::nullopt;
        };
        if (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(value);
            step && step->getNumIndices() == 1)
            return sum(scaled(step->getPointerOperand(), 1),
                       scaled(step->getOperand(1), layout_.getTypeAllocSize(step->getSourceElementType())));
        if (match(value, m_AddLike(m_Value(left), m_Value(right))))
            return sum(scaled(left, 1), scaled(right, 1));
        if (match(value, m_Sub(m_Value(left), m_Value(right))))
            return sum(scaled(left, 1), scaled(right, -1));
        if (match(value, m_Mul(m_Value(left), m_ConstantInt(number)))) return scaled(left, number);
        if (match(value, m_Shl(m_Value(left), m_ConstantInt(number))))
            return scaled(left, std::uint64_t{1} << number % 64);
        if (match(value, m_ZExtOrSExt(m_Value(left)))) return scaled(left, 1);
        return {};
    }

private:
    const llvm::DataLayout& layout_;
    llvm::SetVector<const Value*> varying_;
};

struct Layout {
    unsigned items = 1;
    bool takes_neighbours = false;
    unsigned dimension = 0;
};

/// Whether a work-item is nothing but its global id, and does nothing but compute, load and store.
bool is_plain(Instruction& instruction) {
    if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) return !instruction.isAtomic();
    const std::optional<Builtin> builtin = builtin_of(&instruction);
    return !instruction.mayHaveSideEffects() && !instruction.mayReadFromMemory() &&
           !llvm::isa<llvm::AllocaInst>(instruction) && builtin != Builtin::hardware_local_id &&
           builtin != Builtin::hardware_group_id;
}

Layout layout_for(const Entry& entry) {
    // More arithmetic than this hides the latency by itself.
    constexpr unsigned most_cost = 64;
    constexpr unsigned most_apart = 8;
    llvm::Function& function = *entry.function;
    const Variant& variant = entry.variant;
    if (!variant.free_groups || !variant.narrow || variant.group_size[0] < 32 || has_loops(function))
        return {};
    unsigned cost = 0;
    for (Instruction& instruction : llvm::instructions(function)) {
        cost += cost_of(instruction);
        if (cost > most_cost || !is_plain(instruction)) return {};
    }

    // The accesses of one element of a struct share a base, whose alignment is what counts.
    const Streams streams(function);
    llvm::SmallVector<std::pair<Affine, std::int64_t>> found;
    std::uint64_t widest = 0;
    for (Instruction& instruction : llvm::instructions(function)) {
        const Value* address = accessed_pointer(instruction);
        if (!address) continue;
        std::int64_t offset = 0;
        const std::optional<Affine> affine = streams.affine_of(
            llvm::GetPointerBaseWithConstantOffset(address, offset, function.getDataLayout()));
        if (!affine || affine->stride == 0 || affine->stride > INT32_MAX) continue;
        found.emplace_back(*affine, offset);
        widest = std::max(widest, affine->stride);
    }
    if (widest == 0 || widest >= bytes_in_flight) return {};
    const auto items = static_cast<unsigned>(std::bit_ceil(llvm::divideCeil(bytes_in_flight, widest)));
    const bool aligned = llvm::all_of(found, [&](const auto& stream) {
        const auto& [affine, offset] = stream;
        const std::uint64_t vector_bytes = llvm::MinAlign(affine.stride * items, bytes_in_flight);
        const std::uint64_t element_start =
            offset - llvm::mod(offset, static_cast<std::int64_t>(affine.stride));
        return (affine.rest_bits | element_start) % vector_bytes == 0;
    });
    if (aligned) return {items, true};
    const bool has_many_rows = variant.group_size[1] >= 8;
    return {std::min(items, most_apart), has_many_rows, has_many_rows ? 1U : 0U};
}

class Coarsener {
public:
    Coarsener(const Entry& entry, Layout layout)
        : entry_{entry}, function_{*entry.function}, layout_{layout}, copies_(layout.items),
          b_{*entry.context} {}

    void run() {
        cut_body();
        auto* start = BasicBlock::Create(*entry_.context, "start", &function_, head_);
        auto* full = BasicBlock::Create(*entry_.context, "full", &function_, head_);
        auto* partial = BasicBlock::Create(*entry_.context, "partial", &function_, head_);
        b_.SetInsertPoint(start);
        const unsigned group = entry_.variant.group_size[layout_.dimension];
        const unsigned apart = layout_.takes_neighbours ? 1 : group;
        const auto narrow = [&](Builtin which) {
            return b_.CreateTrunc(position(b_, entry_, which, layout_.dimension), b_.getInt32Ty());
        };
        Value* first =
            b_.CreateMul(narrow(Builtin::group_id), b_.getInt32(group * layout_.items), "", true, true);
        first = plus(first,
                     b_.CreateMul(narrow(Builtin::local_id),
                                  b_.getInt32(layout_.takes_neighbours ? layout_.items : 1), "", true, true));
        Value* size = narrow(Builtin::global_size);
        b_.CreateCondBr(b_.CreateICmpULT(plus(first, b_.getInt32((layout_.items - 1) * apart)), size), full,
                        partial);

        b_.SetInsertPoint(full);
        for (unsigned item = 0; item < layout_.items; ++item)
            ids_.push_back(plus(first, b_.getInt32(item * apart)));
        interleave(*head_);
        for (unsigned item = 0; item < layout_.items; ++item) copy_middle(item);
        interleave(*tail_);
        b_.CreateRetVoid();

        b_.SetInsertPoint(partial);
        if (layout_.takes_neighbours && entry_.variant.whole_groups)
            b_.CreateRetVoid();
        else
            loop_over_original(first, apart, size);
    }

private:
    Value* plus(Value* a, Value* b) { return b_.CreateAdd(a, b, "", true, true); }

    /// Into straight code at each end, and a middle that holds every branch.
    void cut_body() {
        head_ = &function_.getEntryBlock();
        BasicBlock* fork = head_->splitBasicBlock(head_->getTerminator());
        llvm::SmallVector<BasicBlock*> ends;
        for (BasicBlock& block : function_)
            if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) ends.push_back(&block);
        if (ends.size() == 1) {
            tail_ = ends[0]->splitBasicBlock(ends[0]->getFirstNonPHIIt());
        } else {
            tail_ = BasicBlock::Create(*entry_.context, "", &function_);
            llvm::ReturnInst::Create(*entry_.context, tail_);
            for (BasicBlock* end : ends) {
                end->getTerminator()->eraseFromParent();
                llvm::BranchInst::Create(tail_, end);
            }
        }
        middle_ = blocks_from(fork, [&](BasicBlock* block) { return block != tail_; });
    }

    void finish_copy(Instruction& copy, unsigned item) {
        llvm::RemapInstruction(&copy, copies_[item],
                               llvm::RF_NoModuleLevelChanges | llvm::RF_IgnoreMissingLocals);
        if (is_item_id(&copy, layout_.dimension)) id_calls_.emplace_back(&copy, ids_[item]);
    }

    void interleave(BasicBlock& block) {
        for (Instruction& instruction : llvm::drop_end(block))
            for (unsigned item = 0; item < layout_.items; ++item) {
                Instruction* copy = instruction.clone();
                copy->insertInto(b_.GetInsertBlock(), b_.GetInsertPoint());
                finish_copy(*copy, item);
                copies_[item][&instruction] = copy;
            }
        replace_ids();
    }

    void copy_middle(unsigned item) {
        llvm::SmallVector<BasicBlock*> made;
        for (BasicBlock* block : middle_) {
            made.push_back(llvm::CloneBasicBlock(block, copies_[item], "", &function_));
            copies_[item][block] = made.back();
        }
        auto* after = BasicBlock::Create(*entry_.context, "", &function_);
        copies_[item][tail_] = after;
        for (BasicBlock* block : made)
            for (Instruction& copy : *block) finish_copy(copy, item);
        replace_ids();
        b_.CreateBr(made.front());
        b_.SetInsertPoint(after);
    }

    void replace_ids() {
        for (const auto& [call, id] : std::exchange(id_calls_, {})) {
            call->replaceAllUsesWith(id);
            call->eraseFromParent();
        }
    }

    /// A thread that is not full ends at the launch's size before it has run all of its work-items.
    void loop_over_original(Value* first, unsigned apart, Value* size) {
        BasicBlock* from = b_.GetInsertBlock();
        auto* test = BasicBlock::Create(*entry_.context, "partial.next", &function_, head_);
        auto* end = BasicBlock::Create(*entry_.context, "partial.end", &function_);
        llvm::ReturnInst::Create(*entry_.context, end);
        b_.CreateBr(test);
        b_.SetInsertPoint(test);
        llvm::PHINode* id = b_.CreatePHI(b_.getInt32Ty(), 2);
        id->addIncoming(first, from);
        b_.CreateCondBr(b_.CreateICmpULT(id, size), head_, end);
        tail_->getTerminator()->eraseFromParent();
        b_.SetInsertPoint(tail_);
        id->addIncoming(plus(id, b_.getInt32(apart)), tail_);
        b_.CreateBr(test);
        for (Instruction& instruction : llvm::instructions(function_))
            if (is_item_id(&instruction, layout_.dimension)) id_calls_.emplace_back(&instruction, id);
        replace_ids();
    }

    const Entry& entry_;
    llvm::Function& function_;
    Layout layout_;
    BasicBlock* head_ = nullptr;
    Blocks middle_;
    BasicBlock* tail_ = nullptr;
    llvm::SmallVector<Value*> ids_;
    llvm::SmallVector<std::pair<Instruction*, Value*>> id_calls_;
    std::vector<llvm::ValueToValueMapTy> copies_;
    llvm::IRBuilder<> b_;
};

} // namespace

Coarsening coarsen(const Entry& entry) {
    const Layout layout = layout_for(entry);
    if (layout.items == 1) {
        end_surplus_work_items(entry);
        return {};
    }
    Coarsener(entry, layout).run();
    end_surplus_work_items(entry, layout.dimension);
    return {static_cast<std::uint8_t>(layout.items), static_cast<std::uint8_t>(layout.dimension)};
}

} // namespace lathe::detail
