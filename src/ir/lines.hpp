// The user's source lines, as the portable module holds them when something has asked for them.
#pragma once

#include <llvm/IR/Instruction.h>

#include <optional>

namespace lathe::detail {

struct Line {
    llvm::StringRef file;
    unsigned number = 0;
    llvm::StringRef subject = {}; ///< For an access to an element, the argument or array.
    unsigned element_size = 0;
};

/// The kind of the metadata.
inline constexpr const char* line_metadata = "lathe.line";

/// Every trace puts this kind on the few instructions that a derivative may have to refuse.
inline constexpr const char* origin_metadata = "lathe.origin";

llvm::MDNode* to_metadata(llvm::LLVMContext& context, const Line& line);
std::optional<Line> line_of(const llvm::Instruction& instruction, llvm::StringRef kind = line_metadata);

/// Gives the function, under the kernel's name, a line table that debuggers and profilers read.
void attach_line_table(llvm::Function& function, llvm::StringRef name);

} // namespace lathe::detail
