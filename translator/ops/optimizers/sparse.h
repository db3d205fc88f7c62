#pragma once

// Sparse gradients of a table. One has the same row again for each time that it was looked up.

#include "translator/ops/shapes.h"
#include "translator/ops/site.h"

namespace sotd::ops {

// Whether Paddle's sparse kernels surely take it.
bool IsSparseGradientFor(Context& call, const Tensor& gradient, const Tensor& table);

// These are for an update, whose first operand is the table. `values` has a row for each number.
Term RowNumbers(const Site& site);  // A column.
// For each row, the sum of all that have its number.
Term TotalsOfRows(const Site& site, Term values);
// The same sums at their places in the table, and zeros in the other rows.
Term Densified(const Site& site, Term values);

}  // namespace sotd::ops
