// Reorders and joins the axes of several layouts at once, which all have the same extents.
#pragma once

#include "model/layout.hpp"

#include <llvm/ADT/SmallVector.h>

namespace lathe::detail {

using Layouts = llvm::SmallVector<Layout<Index>*, 8>;

/// How many of the axes, in order, each of three coordinates runs over.
using AxisGroups = std::array<int, 3>;

/// Takes out the axes of one element, and joins the neighbours in a group that every layout steps through as
/// one. At least one axis stays.
AxisGroups collapse(const Layouts& layouts, AxisGroups groups);

/// Whether each has one stride from element to element, in row-major order.
bool is_one_row(const Layouts& layouts);

void move_axis(const Layouts& layouts, int from, int to);

/// Puts last the axis along which `lead` has the shortest steps, and so on backwards.
void sort_axes(const Layouts& layouts, const Layout<Index>& lead);

/// The axis with the shortest steps that are not zero, or -1 if it has no steps.
int fastest_axis(const Layout<Index>& layout);

} // namespace lathe::detail
