// Keeps the time to compile a long kernel in step with its length.
//
// Much of LLVM's back end, and its register allocator above all, takes time that grows with the square of a
// function's length. So a long function's code moves into pieces of about a thousand instructions, beside
// which a call costs little. A piece has one way in: it grows from its first block by taking each block whose
// predecessors it already holds. A loop that fits in a piece is taken whole, so no short loop makes a call.
#include "targets/cpu/pieces.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include <queue>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using BlockList = llvm::SmallVector<BasicBlock*>;

constexpr std::size_t piece_length = 1000;
constexpr std::size_t shortest_piece = 100;

std::size_t length_of(llvm::ArrayRef<BasicBlock*> blocks) {
    std::size_t length = 0;
    for (const BasicBlock* block : blocks) length += block->size();
    return length;
}

/// From the end, so that each instruction moves once.
void split_long_blocks(llvm::Function& function) {
    llvm::SmallVector<llvm::Instruction*> cuts;
    for (BasicBlock& block : function)
        for (std::size_t count = 0; llvm::Instruction& instruction : block) {
            if (llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction))
                count = 0;
            else if (++count % piece_length == 0)
                cuts.push_back(&instruction);
        }
    for (llvm::Instruction* cut : llvm::reverse(cuts)) cut->getParent()->splitBasicBlock(cut);
}

/// With AVX-512, the back end can fail on a call that passes such a mask in a register.
bool uses_mask_of_one_lane(const BlockList& piece) {
    const llvm::Type* mask =
        llvm::FixedVectorType::get(llvm::Type::getInt1Ty(piece.front()->getContext()), 1);
    for (const BasicBlock* block : piece)
        for (const llvm::Instruction& instruction : *block)
            for (const llvm::Value* operand : instruction.operand_values())
                if (operand->getType() == mask) return true;
    return false;
}

class Cutter {
public:
    explicit Cutter(llvm::Function& function) : loops_{llvm::DominatorTree(function)} {
        for (BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
            places_[block] = order_.size();
            order_.push_back(block);
        }
    }

    std::vector<BlockList> find_pieces() {
        std::vector<BlockList> pieces;
        for (BasicBlock* first : llvm::drop_begin(order_))
            if (BlockList piece = grow(first); length_of(piece) >= shortest_piece)
                pieces.push_back(std::move(piece));
        return pieces;
    }

private:
    /// The block, with the rest of its loop if it heads a short one.
    [[nodiscard]] BlockList unit_at(BasicBlock* block) const {
        if (!loops_.isLoopHeader(block)) return {block};
        const llvm::ArrayRef<BasicBlock*> loop = loops_.getLoopFor(block)->getBlocks();
        return length_of(loop) <= piece_length ? BlockList(loop) : BlockList{block};
    }

    BlockList grow(BasicBlock* first) {
        llvm::SmallSetVector<BasicBlock*, 16> piece;
        std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> next;
        next.push(places_.at(first));
        for (std::size_t length = 0; !next.empty() && length < piece_length;) {
            BasicBlock* block = order_[next.top()];
            next.pop();
            if (taken_.contains(block) || llvm::isa<llvm::ReturnInst>(block->getTerminator())) continue;
            const BlockList unit = unit_at(block);
            const auto is_inside = [&](BasicBlock* from) {
                return piece.contains(from) || llvm::is_contained(unit, from);
            };
            if (block != first && !llvm::all_of(llvm::predecessors(block), is_inside)) continue;
            piece.insert_range(unit);
            taken_.insert_range(unit);
            length += length_of(unit);
            for (BasicBlock* member : unit)
                for (BasicBlock* successor : llvm::successors(member)) next.push(places_.at(successor));
        }
        return {piece.begin(), piece.end()};
    }

    llvm::LoopInfo loops_;
    BlockList order_;
    llvm::DenseMap<BasicBlock*, std::size_t> places_;
    llvm::DenseSet<BasicBlock*> taken_;
};

} // namespace

void cut_into_pieces(llvm::Function& function) {
    split_long_blocks(function);
    const std::vector<BlockList> pieces = Cutter(function).find_pieces();
    const llvm::CodeExtractorAnalysisCache analyses(function);
    for (const BlockList& piece : pieces) {
        const bool passes_in_memory = uses_mask_of_one_lane(piece);
        llvm::CodeExtractor(piece, nullptr, passes_in_memory).extractCodeRegion(analyses);
    }
}

} // namespace lathe::detail
