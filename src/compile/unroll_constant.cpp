// Chooses the loops that unroll completely.
#include "compile/unroll.hpp"

#include "compile/evolution.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Loop;

/// Whether the loop's own counters choose an element of a private array that registers could hold.
bool indexes_private_array(const Loop& loop) {
    constexpr std::uint64_t most_bytes = 1024;
    llvm::SmallSetVector<const Instruction*, 16> derived;
    for (const llvm::PHINode& phi : loop.getHeader()->phis())
        if (phi.getType()->isIntegerTy()) derived.insert(&phi);
    for (std::size_t i = 0; i < derived.size(); ++i) {
        if (llvm::isa<llvm::GetElementPtrInst>(derived[i])) {
            const auto* array = llvm::dyn_cast<llvm::AllocaInst>(llvm::getUnderlyingObject(derived[i]));
            const std::optional<llvm::TypeSize> bytes =
                array ? array->getAllocationSize(array->getDataLayout()) : std::nullopt;
            if (bytes && *bytes <= most_bytes) return true;
            continue;
        }
        for (const llvm::User* user : derived[i]->users())
            if (const auto* next = llvm::cast<Instruction>(user);
                loop.contains(next) && !next->mayReadOrWriteMemory())
                derived.insert(next);
    }
    return false;
}

class Marker {
public:
    explicit Marker(llvm::Function& function) : analyses_(function) {}

    bool run() {
        for (Loop* loop : analyses_.loops) size_after_unrolling(*loop);
        return marked_;
    }

private:
    std::uint64_t size_after_unrolling(Loop& loop) {
        constexpr std::uint64_t most_for_any = 640;
        constexpr std::uint64_t most_for_arrays = 8192;
        std::uint64_t body = 0;
        bool has_rolled_loop = false;
        for (Loop* inner : loop) {
            body += size_after_unrolling(*inner);
            has_rolled_loop |= !llvm::getBooleanLoopAttribute(inner, "llvm.loop.unroll.full");
        }
        for (const llvm::BasicBlock* block : loop.blocks())
            if (analyses_.loops.getLoopFor(block) == &loop)
                for (const Instruction& instruction : *block) body += cost_of(instruction);
        const std::uint64_t trips = analyses_.evolution.getSmallConstantTripCount(&loop);
        if (trips == 0 || llvm::hasUnrollTransformation(&loop) != llvm::TM_Unspecified) return body;
        const std::uint64_t whole = trips * body;
        const std::uint64_t most = indexes_private_array(loop) ? most_for_arrays
                                   : has_rolled_loop           ? 0
                                                               : most_for_any;
        if (whole > std::min(most, allowance_)) return body;
        allowance_ -= whole - body;
        llvm::addStringMetadataToLoop(&loop, "llvm.loop.unroll.full", 1);
        marked_ = true;
        return whole;
    }

    Evolution analyses_;
    std::uint64_t allowance_ = 20'000; ///< What the whole kernel may grow by.
    bool marked_ = false;
};

} // namespace

unsigned cost_of(const Instruction& instruction) {
    constexpr unsigned of_function = 20;
    constexpr unsigned of_division = 10;
    if (llvm::isa<llvm::PHINode, llvm::GetElementPtrInst, llvm::ZExtInst, llvm::SExtInst, llvm::TruncInst,
                  llvm::BitCastInst, llvm::ExtractElementInst, llvm::InsertElementInst, llvm::BranchInst>(
            instruction))
        return 0;
    if (builtin_of(&instruction) == Builtin::math)
        return math_name(llvm::cast<llvm::CallInst>(instruction)) == "rsqrt" ? 3 : of_function;
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (instruction.getOpcode() == Instruction::FDiv ||
        (call && call->getIntrinsicID() == llvm::Intrinsic::sqrt))
        return of_division;
    if (instruction.isIntDivRem())
        return llvm::isa<llvm::Constant>(instruction.getOperand(1)) ? 3 : of_function;
    return 1;
}

bool mark_constant_loops(llvm::Function& function) { return Marker(function).run(); }

void forbid_unrolling(llvm::Function& function) {
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    for (Loop* loop : loops.getLoopsInPreorder()) loop->setLoopAlreadyUnrolled();
}

} // namespace lathe::detail
