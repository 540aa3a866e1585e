// The arithmetic of a tape's backward pass, on regions of any floating-point type.
#pragma once

#include <lathe/algorithms/product_plans.hpp>

namespace lathe::detail {

/// Throws an `Error` unless all its floating-point numbers have one type.
void require_addable(const TypeInfo& type);

/// That type.
const TypeInfo& number_type_of(const TypeInfo& type);

/// For a matrix of `float` or `double`.
Region sum_of_rows(const Region& matrix);

/// `to += from`, where `to` may be broadcast, and `from` may be `float` for a 16-bit type.
void add_gradient(const Region& to, const Region& from);

void clear_gradient(const Region& gradient);

/// Each gives a copy.
Region widened_to_float(const Region& halves);
Region rounded_to_bfloat(const Region& floats);

Region with_last_axes_swapped(const Region& region);

/// A new buffer of the sums, for operands with the same batches.
Region plain_product(Precision precision, const Region& a, const Region& b);

} // namespace lathe::detail
