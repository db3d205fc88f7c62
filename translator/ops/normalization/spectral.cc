// A weight over its largest singular value, which a power iteration estimates.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome SpectralNormRule(Context& call) {
  constexpr int64_t kMostTurns = 16;
  Tensor x = call.tensor("x");
  const int64_t axis = call.integer("axis");
  const int64_t turns = call.integer("turns");
  for (const char* name : {"u", "v"}) RETURN_IF_ERROR(SameDType(call, x, call.tensor(name)));
  if (x.rank() < 2 || x.rank() > 5 || axis < 0 || axis > 1 || turns < 0 || turns > kMostTurns ||
      !call.Equal(call.tensor("u").shape, {x.shape[axis]}) ||
      !call.Equal(call.tensor("v").shape, {ElementCount(x.shape) / x.shape[axis]})) {
    return NotSupported("such an iteration");
  }
  call.Describe(
      {"x", "u", "v"},
      forms::SpectralNorm{.axis = axis, .turns = turns, .epsilon = call.single("epsilon")});
  return call.New(x.dtype, std::move(x.shape));
}

// Paddle's gradient is not the true one: it has the sum of the result where that of its product
// with the incoming gradient belongs.
Lowered LowerSpectralNorm(Site& site, const forms::SpectralNorm& form) {
  Dims order = AxesBetween(0, site[0].rank());
  std::swap(order[0], order[form.axis]);
  const Term moved = Transpose(site[0], order);
  Term u = Reshape(StopGradient(site[1]), {site[1].shape()[0], 1});
  Term v = Reshape(StopGradient(site[2]), {1, site[2].shape()[0]});
  const Term weight = Reshape(moved, {u.shape()[0], v.shape()[1]});
  const auto unit = [&](Term x) { return x / (Sqrt(Sum(x * x, {0, 1})) + form.epsilon); };
  for (int64_t turn = 0; turn < form.turns; ++turn) {
    v = unit(Sum(weight * u, {0}));
    u = unit(Sum(weight * v, {1}));
  }
  const Term sigma = Sum(u * Sum(weight * v, {1}), {0});
  const Term y = weight / sigma;
  const Term slope = (1.0 - u * v * Sum(y, {0, 1})) / sigma;
  return Transpose(Reshape(WithSlope(y, weight, slope), moved.shape()), order);
}

}  // namespace sotd::ops
