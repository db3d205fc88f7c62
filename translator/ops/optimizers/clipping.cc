// The norms by which gradients are clipped.

#include "translator/ops/optimizers/clipping.h"

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Adds up the axes from `first` on, and then the totals of those rows.
Term SquaredNormByRows(Term x, int64_t first) {
  return Reshape(Sum(Sum(x * x, AxesBetween(first, x.rank())), AxesBetween(0, first)), {});
}

}  // namespace

// Threads share out rows, but a single sum runs on one. The rows depend on the shape alone, so the
// result is the same for any number of threads.
Term SquaredNorm(Term x) {
  constexpr int64_t kFewestRows = 16;
  constexpr int64_t kShortestRow = 256;
  constexpr int64_t kMadeRow = 2048;
  const Size count = CountOf(x.shape());
  if (!count.is_constant() || count.hint() < kFewestRows * kMadeRow) return SquaredNormByRows(x, 0);
  // Rows that x has already need no reshape, which would part the sum from the loop that makes x.
  int64_t rows = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (rows >= kFewestRows && count.hint() / rows >= kShortestRow)
      return SquaredNormByRows(x, axis);
    rows *= x.shape()[axis].hint();
  }
  const Term flat = Reshape(x, {count});
  const Size whole = count / kMadeRow * kMadeRow;
  const Term most = Reshape(Slice(flat, 0, 0, whole), {count / kMadeRow, kMadeRow});
  const Term sum = SquaredNormByRows(most, 1);
  return whole == count ? sum : sum + SquaredNormByRows(Slice(flat, 0, whole, count - whole), 0);
}

Outcome SquaredNormRule(Context& call) {
  call.Describe({"x"});
  return call.New(call.tensor("x").dtype, {1});
}

Lowered LowerSquaredNorm(Site& site) {
  const Term x = site[0];
  return site.builder.WithGradient(Reshape(SquaredNorm(x), {1}), x,
                                   [x](Term dy) { return Reshape(dy, {}) * x * 2.0; });
}

// The limit is specialized, or else the op could raise.
Outcome ClipByNormRule(Context& call) {
  const Tensor x = call.tensor("x");
  const bool is_positive = call.single("max_norm") > 0;
  if (!is_positive) return WouldRaise("the limit must be positive");
  call.Describe({"x", "max_norm"});
  return call.New(x.dtype, x.shape);
}

Lowered LowerClipByNorm(Site& site) {
  constexpr double kTinyNorm = 1e-30;
  constexpr double kEpsilon = 1e-6;
  const Term limit = site.AsResult(1);
  const Term norm = Sqrt(SquaredNorm(site[0]));
  const Term is_within = IfLessEqual(norm, limit, 1.0, 0.0);
  const Term divisor = norm + IfLessEqual(norm, kTinyNorm, kEpsilon, 0.0);
  return site[0] * (is_within + (1.0 - is_within) * limit / divisor);
}

}  // namespace sotd::ops
