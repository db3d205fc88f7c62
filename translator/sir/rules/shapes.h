#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "translator/sir/analysis/context.h"

namespace sotd::sir {

// Arithmetic on shapes that several families of rules share. Each fails as eager would.

// The non-negative form of an axis.
absl::StatusOr<int64_t> Axis(int64_t axis, int rank);

absl::StatusOr<Shape> Broadcast(Context& call, const Shape& a, const Shape& b);

bool AreAtLeast(Context& call, const Shape& sizes, int64_t least);

// Checks that a tensor has the dtype of another, or that mixed precision may see to that.
absl::Status SameDType(const Context& call, const Tensor& a, const Tensor& b);

}  // namespace sotd::sir
