// Finds the digits of an address that name its work-item.
#include "derivatives/ownership.hpp"

#include "derivatives/primal.hpp"
#include "ir/expectations.hpp"
#include "ir/offsets.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/PatternMatch.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

/// One step from an index to a part of it, as from `high * radix + low`.
struct Split {
    Value* radix;
    bool takes_high;
    int low_dimension; ///< The global id that `low` is, or -1 if it is known to be below the radix.

    bool operator==(const Split&) const = default;
};

/// A digit that is a global id, plus what is the same for the whole launch.
struct Digit {
    Value* stride;
    llvm::SmallVector<Split, 2> path = {};
    bool is_narrow = false; ///< It has been through 32 bits.
    llvm::SmallVector<std::pair<unsigned, Value*>, 1> shifts =
        {}; ///< Each is an opcode and its other operand.
    int dimension = -1;

    bool operator==(const Digit&) const = default;
};

bool is_uniform(Value* value) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (!instruction) return true;
    const std::optional<Builtin> builtin = builtin_of(value);
    if (builtin)
        return llvm::is_contained({Builtin::global_size, Builtin::local_size, Builtin::group_count},
                                  *builtin);
    return !llvm::isa<llvm::PHINode, llvm::AllocaInst>(value) && !instruction->isIntDivRem() &&
           (!llvm::isa<llvm::LoadInst>(value) || llvm::getLoadStoreAddressSpace(value) == private_space) &&
           !instruction->mayWriteToMemory() && llvm::all_of(instruction->operand_values(), is_uniform) &&
           move_to_entry(value);
}

int dimension_of(const Value* value, Builtin position) {
    return builtin_of(value) == position
               ? static_cast<int>(constant_operand(*llvm::cast<llvm::CallInst>(value)))
               : -1;
}

Value* without_casts(Value* value) {
    Value* inner = nullptr;
    while (match(value, m_CombineOr(m_ZExtOrSExt(m_Value(inner)), m_Trunc(m_Value(inner)))) &&
           value->getType()->getIntegerBitWidth() >= 32 && inner->getType()->getIntegerBitWidth() >= 32)
        value = inner;
    return value;
}

/// The dimension whose global id it is, or -1.
int global_dimension(Value* value) {
    Value* group = nullptr;
    Value* size = nullptr;
    Value* local = nullptr;
    if (!match(value, m_c_Add(m_Mul(m_Value(group), m_Value(size)), m_Value(local))))
        return dimension_of(value, Builtin::global_id);
    if (builtin_of(group) != Builtin::group_id) std::swap(group, size);
    const int dimension = dimension_of(local, Builtin::local_id);
    const bool is_whole = dimension_of(group, Builtin::group_id) == dimension &&
                          dimension_of(size, Builtin::local_size) == dimension;
    return is_whole ? dimension : -1;
}

class Digits {
public:
    explicit Digits(const llvm::LoopInfo& loops) : loops_{loops} {}

    void find(Value* index, Digit digit) {
        constexpr std::size_t deepest = 6;
        Value* bare = without_casts(index);
        digit.is_narrow |= bare != index;
        digit.dimension = global_dimension(bare);
        if (digit.dimension < 0) digit.dimension = dimension_of_stepping(bare);
        if (digit.dimension >= 0) return found.push_back(digit);
        if (digit.path.size() + digit.shifts.size() > deepest) return;
        Value* high = nullptr;
        Value* radix = nullptr;
        Value* low = nullptr;
        if (match(bare, m_Mul(m_Value(high), m_Value(radix))))
            low = llvm::Constant::getNullValue(bare->getType());
        if (low || match(bare, m_c_Add(m_Mul(m_Value(high), m_Value(radix)), m_Value(low))))
            if (split(high, radix, low, digit) || split(radix, high, low, digit)) return;
        auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(bare);
        if (!sum || !llvm::is_contained({llvm::Instruction::Add, llvm::Instruction::Sub}, sum->getOpcode()))
            return;
        for (const unsigned side : {0, 1}) {
            if (!is_uniform(sum->getOperand(side))) continue;
            digit.shifts.emplace_back(2 * sum->getOpcode() + side, sum->getOperand(side));
            return find(sum->getOperand(1 - side), digit);
        }
    }

    llvm::SmallVector<Digit> found;

private:
    bool split(Value* high, Value* radix, Value* low, Digit digit) {
        if (!is_uniform(radix)) return false;
        const int low_dimension = global_dimension(without_casts(low));
        if (low_dimension < 0 && !is_below(low, radix)) return false;
        digit.path.push_back({radix, true, low_dimension});
        find(high, digit);
        digit.path.back().takes_high = false;
        if (low_dimension >= 0) find(low, digit);
        return true;
    }

    struct Counter {
        Value* first = nullptr;
        Value* step = nullptr;
        const llvm::Loop* loop = nullptr;
    };
    [[nodiscard]] Counter counter_of(Value* value) const {
        auto* phi = llvm::dyn_cast<llvm::PHINode>(value);
        if (!phi || !loops_.isLoopHeader(phi->getParent())) return {};
        Counter counter{.loop = loops_.getLoopFor(phi->getParent())};
        if (!match(phi->getIncomingValueForBlock(counter.loop->getLoopLatch()),
                   m_c_Add(m_Specific(phi), m_Value(counter.step))))
            return {};
        counter.first = phi->getIncomingValueForBlock(counter.loop->getLoopPreheader());
        return counter;
    }

    /// For a counter that starts at a global id, and steps by the launch's size.
    [[nodiscard]] int dimension_of_stepping(Value* value) const {
        const Counter counter = counter_of(value);
        if (!counter.loop) return -1;
        const int dimension = global_dimension(counter.first);
        return dimension_of(counter.step, Builtin::global_size) == dimension ? dimension : -1;
    }

    /// Whether it is from 0 to `radix - 1`: a constant, or the counter of `range(radix)`, which only that
    /// loop's body can use.
    [[nodiscard]] bool is_below(Value* low, Value* radix) const {
        const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(radix);
        if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(low))
            return constant && !constant->isNegative() && number->getValue().ult(constant->getValue());
        const Counter counter = counter_of(low);
        if (!counter.loop || !match(counter.first, m_Zero()) || !match(counter.step, m_One())) return false;
        llvm::BasicBlock* body = nullptr;
        llvm::BasicBlock* exit = nullptr;
        const auto in_range = m_SpecificICmp(llvm::CmpInst::ICMP_SLT, m_Specific(low), m_Specific(radix));
        const auto is_inside = [&](const llvm::User* user) {
            return counter.loop->contains(llvm::cast<llvm::Instruction>(user));
        };
        return match(counter.loop->getHeader()->getTerminator(), m_Br(in_range, body, exit)) &&
               !counter.loop->contains(exit) && llvm::all_of(low->users(), is_inside);
    }

    const llvm::LoopInfo& loops_;
};

/// The index along each axis that has only one. Nothing if the address is made in any other way, as by
/// `reshape`.
llvm::SmallMapVector<Value*, Value*, 4> indices_of(llvm::LoadInst& load, llvm::ArrayRef<Value*> strides,
                                                   std::uint32_t element_size) {
    llvm::SmallMapVector<Value*, Value*, 4> indices;
    llvm::APInt member(64, 0);
    for (Value* pointer = load.getPointerOperand(); auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
         pointer = step->getPointerOperand()) {
        if (step->hasAllConstantIndices() && step->accumulateConstantOffset(load.getDataLayout(), member))
            continue;
        if (builtin_of(step->getOperand(1)) != Builtin::offset) return {};
        const auto& offset = llvm::cast<llvm::CallInst>(*step->getOperand(1));
        for (unsigned term = first_term_operand; term < offset.arg_size(); term += 2) {
            Value* stride = offset.getArgOperand(term + 1);
            if (const auto* choice = llvm::dyn_cast<llvm::SelectInst>(stride)) stride = choice->getOperand(2);
            if (!llvm::is_contained(strides, stride)) return {};
            const auto [entry, is_first] = indices.try_emplace(stride, offset.getArgOperand(term));
            if (!is_first) entry->second = nullptr;
        }
    }
    if (member.uge(element_size)) return {};
    return indices;
}

/// What must hold for different ids to give different indices. A launch settles each comparison if it can.
Value* keeps_apart(llvm::IRBuilderBase& b, const Digit& digit) {
    const auto size = [&](int dimension) {
        return call_builtin(b, Builtin::global_size, b.getInt32(dimension));
    };
    const auto at_most = [&](Value* x, std::int64_t limit) {
        return expect(b.CreateICmpULE(x, b.getInt64(limit)), true);
    };
    constexpr std::int64_t words = std::int64_t{1} << 31;
    Value* holds = b.getTrue();
    Value* reach = size(digit.dimension);
    for (const Split& split : digit.path) {
        Value* radix = b.CreateSExt(split.radix, b.getInt64Ty());
        if (split.low_dimension >= 0)
            holds = b.CreateAnd(expect(b.CreateICmpSLE(size(split.low_dimension), radix), true), holds);
        if (!digit.is_narrow || !split.takes_high) continue;
        holds = b.CreateAnd(b.CreateAnd(at_most(reach, words), at_most(radix, words)), holds);
        reach = b.CreateMul(reach, radix);
    }
    return digit.is_narrow ? b.CreateAnd(at_most(reach, words), holds) : holds;
}

} // namespace

Value* is_read_privately(llvm::ArrayRef<llvm::LoadInst*> loads, llvm::ArrayRef<Value*> strides,
                         std::uint32_t element_size, std::array<bool, 3> spreads,
                         const llvm::LoopInfo& loops) {
    llvm::SmallVector<Digit> common;
    for (llvm::LoadInst* load : loads) {
        Digits digits(loops);
        for (const auto& [stride, index] : indices_of(*load, strides, element_size))
            if (index) digits.find(index, {stride});
        if (load == loads.front()) common = digits.found;
        llvm::erase_if(common, [&](const Digit& digit) { return !llvm::is_contained(digits.found, digit); });
    }
    llvm::IRBuilder<llvm::InstSimplifyFolder> b(loads.front()->getContext(),
                                                llvm::InstSimplifyFolder{loads.front()->getDataLayout()});
    b.SetInsertPoint(loads.front()->getFunction()->getEntryBlock().getTerminator());
    Value* holds = b.getTrue();
    for (int dimension = 0; dimension < 3; ++dimension) {
        if (!spreads[dimension]) continue;
        const auto* digit = std::ranges::find(common, dimension, &Digit::dimension);
        if (digit == common.end()) return b.getFalse();
        Value* more = keeps_apart(b, *digit);
        holds = b.CreateAnd(holds, more);
    }
    return holds;
}

} // namespace lathe::detail::derivatives
