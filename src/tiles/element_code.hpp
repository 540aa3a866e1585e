// The user's code for one element of a tile, which is copied for each element that a work-item holds.
#pragma once

#include "tiles/failures.hpp"

#include <llvm/ADT/SetVector.h>

namespace lathe::detail::tiles {

class ElementCode {
public:
    /// Takes the code between the two calls out of the kernel's way. What does not depend on the element
    /// stays there, before `begin`, where that is safe.
    ElementCode(Group& group, Failures& failures, llvm::CallInst& begin, llvm::CallInst& end);
    ~ElementCode();
    ElementCode(const ElementCode&) = delete;
    ElementCode& operator=(const ElementCode&) = delete;

    /// Checks once, for the window's farthest places, what the code checks of each row or column. It gives
    /// whether the window has any place, and those checks pass.
    Value* check_places_at_once(const Window& window);

    /// Whether it could be seen to run for an element that is not there.
    [[nodiscard]] bool must_be_guarded() const;
    /// Whether it is safe at any place at all.
    [[nodiscard]] bool is_pure() const;
    /// The tiles that it reads, and those that it sets.
    [[nodiscard]] llvm::SmallVector<int> operands() const;
    [[nodiscard]] llvm::SmallVector<int> results() const;

    /// Emits a copy. `input` gives what a `Builtin::tile_value` asks for, and `output` takes each result,
    /// both as they are in memory. A failed check skips the results, and is reported if it `counts`.
    void emit(llvm::function_ref<Value*(int)> input, llvm::function_ref<void(int, Value*)> output,
              Value* counts);

private:
    [[nodiscard]] bool is_outside(const Value* value) const;
    void hoist(llvm::Instruction* place);
    void require_sealed() const;

    Group& group_;
    Builder& b_;
    Failures& failures_;
    llvm::SmallSetVector<llvm::BasicBlock*, 4> blocks_; ///< The first is the entry.
    llvm::BasicBlock* last_;
};

} // namespace lathe::detail::tiles
