// Finds the user's line for a refusal.
#include "derivatives/refusal.hpp"

#include "ir/lines.hpp"

#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>

namespace lathe::detail::derivatives {

// Passes make instructions that have no line, so it looks through the operands for the nearest that has.
void refuse(const llvm::Instruction& culprit, const std::string& problem) {
    Refusal refusal{problem};
    llvm::SmallSetVector<const llvm::Instruction*, 16> nearby;
    nearby.insert(&culprit);
    for (std::size_t i = 0; i < nearby.size() && refusal.place.empty(); ++i) {
        if (const std::optional<Line> line = line_of(*nearby[i], origin_metadata))
            refusal.place = fmt::format("{}:{}", line->file.str(), line->number);
        for (const llvm::Value* operand : nearby[i]->operand_values())
            if (const auto* instruction = llvm::dyn_cast<llvm::Instruction>(operand))
                nearby.insert(instruction);
    }
    throw Refusal{std::move(refusal)};
}

} // namespace lathe::detail::derivatives
