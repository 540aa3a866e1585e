// Names the members of a kernel's parameters that are structs.
#include <lathe/kernel.hpp>

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

namespace lathe::detail {

std::string name_members(std::string_view declaration, std::span<const std::size_t> widths) {
    const llvm::StringRef text = llvm::StringRef(declaration).trim();
    const std::size_t open = text.rfind('(');
    const bool has_groups = llvm::any_of(widths, [](std::size_t width) { return width != 1; });
    if (!has_groups || open == llvm::StringRef::npos || !text.ends_with(")")) return std::string(declaration);

    llvm::SmallVector<llvm::StringRef> given;
    text.slice(open + 1, text.size() - 1).split(given, ',');
    if (given.size() != widths.size()) return std::string(declaration);

    std::vector<std::string> names;
    for (const auto& [written, width] : llvm::zip(given, widths)) {
        const std::string name = written.trim().str();
        if (name.empty()) return std::string(declaration);
        for (std::size_t member = 0; member < width; ++member)
            names.push_back(width == 1 ? name : fmt::format("{}.{}", name, member));
    }
    return fmt::format("{}({})", text.take_front(open).str(), llvm::join(names, ", "));
}

} // namespace lathe::detail
