// Marks the tests that the tracer adds for rare cases, such as a step that wraps. A launch tries to settle
// them.
#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instruction.h>
#include <llvm/IR/Metadata.h>

#include <optional>

namespace lathe::detail {

inline constexpr const char* expectation_metadata[] = {"lathe.rarely", "lathe.usually"};

/// Notes the value that a condition nearly always has, and gives the condition.
inline llvm::Value* expect(llvm::Value* condition, bool value) {
    if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(condition))
        instruction->setMetadata(expectation_metadata[value], llvm::MDNode::get(condition->getContext(), {}));
    return condition;
}

inline std::optional<bool> expectation_of(const llvm::Instruction& instruction) {
    if (!instruction.hasMetadataOtherThanDebugLoc()) return {};
    for (const bool value : {false, true})
        if (instruction.getMetadata(expectation_metadata[value])) return value;
    return {};
}

} // namespace lathe::detail
