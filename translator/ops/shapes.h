#pragma once

// What the shape rules of several families share. Each function fails as eager would.

#include <any>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/sir/analysis/context.h"

namespace sotd::ops {

using sir::Argument;
using sir::Context;
using sir::DependsOnData;
using sir::DType;
using sir::DTypes;
using sir::ElementCount;
using sir::Ints;
using sir::kBools;
using sir::kEvery;
using sir::kFloats;
using sir::kHalves;
using sir::kIndices;
using sir::kNumbers;
using sir::kPlain;
using sir::NotSupported;
using sir::Only;
using sir::Operand;
using sir::Outcome;
using sir::ScalarType;
using sir::Shape;
using sir::Size;
using sir::Tensor;
using sir::TensorMeta;
using sir::Workspace;
using sir::WouldRaise;

// The non-negative form of an axis.
absl::StatusOr<int64_t> Axis(int64_t axis, int rank);
// The same for each of the argument `axis`.
absl::StatusOr<Ints> AxesOf(const Context& call, const Tensor& x);

// As `Equal`, but it leaves a call to Paddle's kernel if a size that depends on data meets one that
// does not.
bool CanBeEqual(Context& call, const Shape& a, const Shape& b);
// The shape that both broadcast to.
absl::StatusOr<Shape> CommonShape(Context& call, const Shape& a, const Shape& b);

bool AreAtLeast(Context& call, const Shape& sizes, int64_t least);

// Checks that a tensor has the dtype of another, or that mixed precision may see to that.
absl::Status SameDType(const Context& call, const Tensor& a, const Tensor& b);
// The same for all, and for their shapes too.
absl::Status CheckAlike(Context& call, const std::vector<Tensor>& pieces);

// The whole rule of an op whose result has the dtype and shape of its argument x.
Outcome Mapped(Context& call, std::any attributes = {});

}  // namespace sotd::ops
