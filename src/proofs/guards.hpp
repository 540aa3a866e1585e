// What is known at each point of a kernel: the branches that lead there, and how its loops' counters move.
//
// A fact says that a linear form is not negative. A branch gives its arms the facts of its condition, and a
// counter that only rises gives its loop one about its start.
//
//     if (i < n)                          n - i - 1 >= 0
//         for (k = 2; k < i; ++k)    ->   k - 2 >= 0, and i - k - 1 >= 0
#pragma once

#include "proofs/algebra.hpp"

#include <llvm/IR/Dominators.h>

namespace lathe::detail::proofs {

/// A list of facts, which shares its tail with others. Zero is the empty list.
using Context = std::uint32_t;

/// `form >= 0`, and then the facts of `rest`. A fact that is conditional has a verdict among its atoms.
struct Fact {
    Form form;
    Context rest = 0;
};

/// A phi at the head of a loop.
struct Counter {
    const llvm::Value* start = nullptr; ///< Null if the loop has several ways in.
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::Value*>, 1> steps; ///< By latch.
};

class Guards {
public:
    /// The algebra has described every instruction. `blocks` has dominators first.
    Guards(Algebra& algebra, const llvm::DominatorTree& dominators, llvm::ArrayRef<llvm::BasicBlock*> blocks);

    [[nodiscard]] const Fact& fact(Context context) const { return facts_[context]; }
    [[nodiscard]] Context at(const llvm::BasicBlock* block) const { return contexts_.lookup(block); }
    [[nodiscard]] Counter counter(const llvm::PHINode& phi) const;

    /// Adds what follows if the condition has this value.
    Context assume(Context context, const llvm::Value* condition, bool value, const Form& proviso = {},
                   int depth = 0);
    /// Adds what was known on the way from `join`'s dominator, through `from`, to `join`.
    Context assume_path(Context context, const llvm::BasicBlock* from, const llvm::BasicBlock* join,
                        const Form& proviso = {}, int depth = 0);
    /// What is known at the end of an iteration that `latch` ends, if `hypotheses` held at its start.
    Context after_iteration(const llvm::BasicBlock* header, const llvm::BasicBlock* latch,
                            llvm::ArrayRef<Form> hypotheses);
    /// The other counter, if the loop runs while this one is below it (`upwards`) or above it.
    [[nodiscard]] const llvm::PHINode* approached_by(const llvm::PHINode& phi, bool upwards) const;
    /// How far a value lies from a counter's start, upwards or downwards.
    std::optional<Form> progress(const llvm::Value* value, const Counter& counter, bool upwards);

private:
    Context add(Context context, const std::optional<Form>& form, const Form& proviso, int depth = 0);
    Context assume_comparison(Context context, const llvm::ICmpInst& compare, bool value,
                              const Form& proviso);
    Context assume_edge(Context context, const llvm::BasicBlock* from, const llvm::BasicBlock* to,
                        const Form& proviso = {}, int depth = 0);
    /// Adds the facts that `last` has beyond `first`.
    Context replay(Context context, Context first, Context last, const Form& proviso);
    Context assume_monotone(Context context, const llvm::PHINode& phi);
    [[nodiscard]] const llvm::BasicBlock* dominator(const llvm::BasicBlock* block) const;

    Algebra& algebra_;
    const llvm::DominatorTree& dominators_;
    std::deque<Fact> facts_{1};
    std::map<std::pair<Context, Form>, Context> known_;
    llvm::DenseMap<const llvm::BasicBlock*, Context> contexts_;
};

bool heads_loop(const llvm::BasicBlock& block, const llvm::DominatorTree& dominators);

/// A comparison, or its negation, as `smaller + gap <= larger`, where its predicate is an order.
struct Ordering {
    llvm::CmpInst::Predicate predicate;
    const llvm::Value* smaller;
    const llvm::Value* larger;
    int gap;
};
Ordering ordering_of(const llvm::ICmpInst& compare, bool value);

} // namespace lathe::detail::proofs
