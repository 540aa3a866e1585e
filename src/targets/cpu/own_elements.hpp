// Finds the accesses by which each work-item reaches an element that no other can, so that they need no
// watch.
#pragma once

#include "compile/specialise.hpp"

namespace lathe::detail {

/// An element's number, as `(id * extent + id) * extent + id` with each of the launch's dimensions once. Each
/// id may have a constant added.
struct OwnElement {
    struct Digit {
        unsigned dimension;
        std::int64_t shift;
        llvm::Argument* radix; ///< Null for the leading one.
        bool operator==(const Digit&) const = default;
    };
    std::vector<Digit> digits;
    std::uint64_t element_bytes;

    /// Nothing unless the access lies inside such an element of an argument.
    static std::optional<OwnElement> of(const Entry& entry, llvm::Value* pointer, std::uint64_t bytes);

    /// Whether the launch's ids run past an extent, so that two work-items may have one element after all.
    [[nodiscard]] llvm::Value* wraps(llvm::IRBuilderBase& builder, const Entry& entry) const;

    bool operator==(const OwnElement&) const = default;
};

} // namespace lathe::detail
