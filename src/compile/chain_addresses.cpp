// Compares the indices of accesses by scalar evolution.
#include "compile/chain_addresses.hpp"

#include "compile/evolution.hpp"
#include "compile/narrow_indices.hpp"
#include "ir/memory.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::SCEV;
using llvm::Value;

/// `root + scale * index + bytes`
struct Address {
    Instruction* access;
    Value* root = nullptr;
    std::int64_t scale = 0;
    const SCEV* index = nullptr; ///< i32
    std::int64_t bytes = 0;
    Value* sole_index = nullptr; ///< `index` as a value, if the code has it.
};

/// `times * stride + rest`, in elements, where `stride` is null or the same for a whole launch.
struct Distance {
    std::int64_t times = 0;
    const SCEV* stride = nullptr;
    std::int64_t rest = 0;
};

constexpr std::int64_t farthest = 1 << 16;

class Chainer {
public:
    explicit Chainer(const Entry& entry)
        : entry_{entry}, analyses_{*entry.function}, evolution_{analyses_.evolution},
          expander_{evolution_, ""}, b_{*entry.context} {}

    void run() {
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(entry_.function))
            for (Instruction& instruction : *block)
                if (const std::optional<Address> address = take_apart(instruction))
                    addresses_.push_back(*address);
        for (std::size_t number = 0; number < addresses_.size(); ++number) chain(number);
    }

private:
    std::optional<Address> take_apart(Instruction& access) {
        using namespace llvm::PatternMatch;
        Address address{&access, accessed_pointer(access)};
        if (!address.root || address.root->getType()->getPointerAddressSpace() != global_space) return {};
        const llvm::DataLayout& layout = entry_.module->getDataLayout();
        address.index = evolution_.getZero(b_.getInt32Ty());
        while (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(address.root)) {
            if (step->getNumIndices() != 1) return {};
            const auto scale =
                static_cast<std::int64_t>(layout.getTypeAllocSize(step->getSourceElementType()));
            Value* index = step->getOperand(1);
            if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(index)) {
                if (constant->getValue().abs().ugt(farthest)) return {};
                address.bytes += scale * constant->getSExtValue();
            } else if (address.scale == 0 || address.scale == scale) {
                const bool is_first = std::exchange(address.scale, scale) == 0;
                match(index, m_ZExtOrSExt(m_Value(index)));
                if (index->getType()->getIntegerBitWidth() < 32) index = step->getOperand(1);
                address.sole_index = is_first && index->getType()->isIntegerTy(32) ? index : nullptr;
                address.index = evolution_.getAddExpr(
                    address.index, evolution_.getTruncateOrNoop(evolution_.getSCEV(index), b_.getInt32Ty()));
            } else {
                return {};
            }
            address.root = step->getPointerOperand();
        }
        if (address.scale == 0 || !llvm::isa<llvm::Argument>(address.root) ||
            !has_small_indices(entry_, address.root, address.scale))
            return {};
        return address;
    }

    std::optional<Distance> distance(const Address& from, const Address& to) {
        Distance found;
        const SCEV* difference = evolution_.getMinusSCEV(to.index, from.index);
        const auto* sum = llvm::dyn_cast<llvm::SCEVAddExpr>(difference);
        if (const auto* constant =
                llvm::dyn_cast<llvm::SCEVConstant>(sum ? sum->getOperand(0) : difference)) {
            found.rest = constant->getAPInt().getSExtValue();
            difference = evolution_.getMinusSCEV(difference, constant);
        }
        if (std::abs(found.rest) > farthest) return {};
        if (difference->isZero()) return found;
        const auto varies = [](const SCEV* part) {
            const auto* value = llvm::dyn_cast<llvm::SCEVUnknown>(part);
            return llvm::isa<llvm::SCEVAddRecExpr, llvm::SCEVUDivExpr>(part) ||
                   (value && !llvm::isa<llvm::Argument>(value->getValue()));
        };
        if (llvm::SCEVExprContains(difference, varies)) return {};
        found.times = 1;
        found.stride = difference;
        // A factor may be taken out only if the rest cannot have wrapped, as an extent cannot.
        const auto* product = llvm::dyn_cast<llvm::SCEVMulExpr>(difference);
        const auto* factor = product && product->getNumOperands() == 2
                                 ? llvm::dyn_cast<llvm::SCEVConstant>(product->getOperand(0))
                                 : nullptr;
        if (factor && factor->getAPInt().abs().ule(2) &&
            evolution_.getUnsignedRangeMax(product->getOperand(1)).ult(narrow_limit)) {
            found.times = factor->getAPInt().getSExtValue();
            found.stride = product->getOperand(1);
        }
        return found;
    }

    /// From the latest access at a constant distance, and failing that, from the latest whose stride is
    /// cheapest.
    void chain(std::size_t number) {
        constexpr std::size_t nearest = 40;
        Address& to = addresses_[number];
        const Address* best = nullptr;
        Distance shortest;
        for (const Address& from :
             llvm::reverse(llvm::ArrayRef(addresses_).take_front(number).take_back(nearest))) {
            if (from.root != to.root || from.scale != to.scale || !is_at_hand(*from.access, *to.access))
                continue;
            const std::optional<Distance> found = distance(from, to);
            if (!found || (best && price(*found) >= price(shortest))) continue;
            best = &from;
            shortest = *found;
            if (!found->stride) break;
        }
        if (!best) return;
        b_.SetInsertPoint(to.access);
        Value* pointer = entry_.target.capabilities.kind == TargetKind::nvptx
                             ? by_pointer(*best, shortest, to)
                             : by_index(*best, shortest, to);
        set_accessed_pointer(*to.access, pointer);
    }

    Value* by_pointer(const Address& from, const Distance& apart, const Address& to) {
        // The back end looks only a few steps back to see that a load may use the read-only cache.
        if (is_never_written(to.root) && !to.access->isAtomic())
            to.access->setMetadata(llvm::LLVMContext::MD_invariant_load,
                                   llvm::MDNode::get(*entry_.context, {}));
        Value* pointer = accessed_pointer(*from.access);
        if (apart.stride) {
            // Only a positive factor gives one widening multiply-add, so the stride takes the sign.
            const SCEV* step =
                apart.times < 0 ? analyses_.evolution.getNegativeSCEV(apart.stride) : apart.stride;
            Value* stride = b_.CreateSExt(expand(step), b_.getInt64Ty());
            pointer =
                b_.CreatePtrAdd(pointer, b_.CreateMul(stride, b_.getInt64(std::abs(apart.times) * to.scale)));
        }
        return b_.CreatePtrAdd(pointer, b_.getInt64(apart.rest * to.scale + to.bytes - from.bytes));
    }

    /// Intel's GPUs address by an offset of 32 bits, and take several instructions to add to a pointer.
    Value* by_index(const Address& from, const Distance& apart, Address& to) {
        if (!from.sole_index) return accessed_pointer(*to.access);
        Value* index = from.sole_index;
        if (apart.stride)
            index = b_.CreateNSWAdd(index,
                                    b_.CreateMul(expand(apart.stride),
                                                 llvm::ConstantInt::getSigned(b_.getInt32Ty(), apart.times)));
        if (apart.rest != 0)
            index = b_.CreateNSWAdd(index, llvm::ConstantInt::getSigned(b_.getInt32Ty(), apart.rest));
        to.sole_index = index;
        Value* element = b_.CreateInBoundsGEP(llvm::ArrayType::get(b_.getInt8Ty(), to.scale), to.root,
                                              b_.CreateSExt(index, b_.getInt64Ty()));
        return to.bytes == 0 ? element : b_.CreateInBoundsPtrAdd(element, b_.getInt64(to.bytes));
    }

    /// An address from outside the loop would hold two registers all through it.
    [[nodiscard]] bool is_at_hand(const Instruction& from, const Instruction& to) const {
        return analyses_.loops.getLoopFor(from.getParent()) == analyses_.loops.getLoopFor(to.getParent()) &&
               analyses_.dominators.dominates(from.getParent(), to.getParent());
    }

    [[nodiscard]] unsigned price(const Distance& distance) const {
        if (!distance.stride) return 0;
        return strides_.contains(distance.stride) ? 1 : 1 + distance.stride->getExpressionSize();
    }

    Value* expand(const SCEV* stride) {
        Value*& value = strides_[stride];
        if (!value)
            value = expander_.expandCodeFor(stride, nullptr,
                                            entry_.function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        return value;
    }

    const Entry& entry_;
    Evolution analyses_;
    llvm::ScalarEvolution& evolution_;
    llvm::SCEVExpander expander_;
    llvm::IRBuilder<> b_;
    std::vector<Address> addresses_;
    llvm::DenseMap<const SCEV*, Value*> strides_;
};

} // namespace

void chain_addresses(const Entry& entry) {
    if (entry.variant.narrow && entry.target.indices == Indices::narrow) Chainer(entry).run();
}

} // namespace lathe::detail
