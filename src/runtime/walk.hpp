// The way that a kernel goes through a source: its arguments on the host, and its index arithmetic in the
// trace.
//
// The axes fall into three *groups*, and the kernel gives one coordinate for each. Within a group, axes join
// wherever every buffer allows, so dense buffers of any rank are one row:
//
//     y(8, 16, 64) = x(8, 16, 64) + bias(64)      ->      y(128, 64) = x(128, 64) + bias(128, 64), strides
//     (0, 1)
//
// A group that is still several axes has its coordinate taken apart by multiplying, with numbers from the
// host. Each buffer is a span, and the launch compiles in its strides of 0 and 1 as it would a user's.
#pragma once

#include "runtime/axes.hpp"
#include "runtime/kept_kernels.hpp"

#include <lathe/algorithms/source.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace lathe::detail {

class Walk {
public:
    /// The outputs have the source's shape. Both must outlive the walk.
    Walk(const Source& source, std::span<const Leaf> outputs);
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;

    // On the host. The caller reorders and collapses the layouts, and then settles the groups.

    /// The shape's, the outputs', and then those of the leaves that have one.
    [[nodiscard]] const Layouts& layouts() const { return layouts_; }
    [[nodiscard]] const Layout<Index>& shape() const { return shape_; }
    /// Adds the walk's arguments, which refer to it, and what its trace depends on.
    void settle(AxisGroups groups, llvm::SmallVectorImpl<Argument>& arguments, KernelKey& key);
    /// For errors. Null if the argument has none of its own.
    [[nodiscard]] const char* name_of(std::size_t argument) const;

    // In the trace.

    /// Takes the kernel's parameters. Call it first.
    void begin_trace();

    struct Position {
        llvm::SmallVector<Handle, max_rank> indices;
        Handle flat; ///< The last coordinate.
    };
    /// The coordinates are those of the last groups.
    [[nodiscard]] Position locate(std::span<const Handle> coordinates) const;
    [[nodiscard]] bool is_flat() const { return groups_[0] + groups_[1] == 0; }

    /// An output or a leaf, numbered in that order.
    struct Operand {
        const Leaf& leaf;
        Layout<Index> layout;
        bool is_output;
        Region region = {};       ///< As its argument has it, which may be of rank 0 or 1 where that serves.
        std::size_t twin = 0;     ///< The first operand with the same elements, which may be this one.
        std::size_t argument = 0; ///< The first of its own.
        View view = {};
        Place value = {};
    };
    [[nodiscard]] std::span<const Operand> operands() const { return operands_; }

    [[nodiscard]] Place element(const Operand& operand, const Position& at) const;
    /// Traces the formula, on the elements that `element_of` gives, and gives a variable for each result.
    [[nodiscard]] llvm::SmallVector<Place, 2>
    evaluate(const Position& at, llvm::function_ref<Place(const Operand&)> element_of) const;
    /// Copies one of the operand's elements.
    static void copy(const Operand& operand, Place to, Place from);

private:
    void add_operand(Operand& operand, llvm::SmallVectorImpl<Argument>& arguments, KernelKey& key);
    void add_number(Index number, llvm::SmallVectorImpl<Argument>& arguments);
    [[nodiscard]] Layout<Index> least_layout(const Operand& operand) const;
    [[nodiscard]] Value<Index> number(std::size_t argument) const;
    [[nodiscard]] Value<Index> quotient(const Value<Index>& dividend, std::size_t divisor) const;
    [[nodiscard]] Value<Index> index_of(const Operand& operand, const Position& at) const;

    const Source& source_;
    Layout<Index> shape_;
    llvm::SmallVector<Operand, 4> operands_;
    Layouts layouts_;
    AxisGroups groups_ = {};
    bool is_wide_ = false;
    std::size_t first_divisor_ = 0;
    llvm::SmallVector<Index, 32> numbers_; ///< It never moves, since arguments point into it.
    llvm::SmallVector<std::pair<std::size_t, Place>, 0> traced_numbers_;
    llvm::SmallVector<std::size_t, 8> number_arguments_;
};

} // namespace lathe::detail
