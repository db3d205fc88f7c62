// Ops that combine the elements along some axes.

#include <ranges>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

template <Term (*kReduce)(Term, const Dims&)>
Results Reduction(Site& site) {
  return {Reshape(kReduce(site.AsResult(0), site.Ints("axes")), site.ResultShape())};
}

Results SumOp(Site& site) {
  return site.result_dtype() == DType::kBool ? Results{} : Reduction<Sum>(site);
}

// Reverses the order of numbers. The least integer has no negative.
Term Mirrored(Term x) { return sir::IsInteger(x.dtype()) ? -1.0 - x : -x; }

// Like Paddle's, the gradient looks for the result among the elements, and is shared among those
// that equal it. That of a lone element is not divided.
template <bool kIsMaximum>
Term Extremum(Term x, const Dims& axes) {
  const Term y = Distinct(kIsMaximum ? Max(x, axes) : Mirrored(Max(Mirrored(x), axes)));
  if (sir::IsInteger(x.dtype())) return y;
  const Size count = CountOf(Permuted(x.shape(), axes));
  return x.builder->WithGradient(y, x, [=](Term dy) {
    const Term is_equal = IfEqual(x, y, 1.0, 0.0);
    const Term ties = Sum(is_equal, axes);
    return dy / IfEqual(x.builder->Integer(count), 1.0, 1.0, ties) * is_equal;
  });
}

Term LogSumExp(Term x, const Dims& axes) {
  const Term most = Max(x, axes);
  const Term y = Log(Sum(Exp(x - most), axes)) + most;
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * Exp(x - y); });
}

template <bool kIsMaximum>
Results PositionOfExtremum(Site& site) {
  Term x = site[0];
  Dims axes = site.Ints("axes");
  if (axes.size() != 1) {
    x = Reshape(x, {CountOf(x.shape())});
    axes = {0};
  }
  return {Reshape(PositionOfMax(kIsMaximum ? x : Mirrored(x), axes[0]), site.ResultShape())};
}

Results CumulativeSumOp(Site& site) {
  if (site.result_dtype() == DType::kBool || site.ResultShape().empty()) return {};
  return {CumulativeSum(Reshape(site.AsResult(0), site.ResultShape()), site.Int("axis"))};
}

// In sequence: in another order, factors that cancel could overflow apart.
Term ProductAlong(Term x, int64_t axis) {
  return Slice(CumulativeProduct(x, axis), axis, x.shape()[axis] - 1, 1);
}

// Paddle divides the product by each factor, so the gradient of a zero is NaN.
Results ProductOp(Site& site) {
  const Term x = site[0];
  const Dims axes = site.Ints("axes");
  Term y = x;
  for (const int64_t axis : axes | std::views::reverse) y = ProductAlong(y, axis);
  if (site.gives_floats()) {
    y = Distinct(y);  // A lone factor may be overwritten, and its product not.
    y = WithSlope(y, x, y * (1.0 / x));
  }
  return {Reshape(y, site.ResultShape())};
}

Results VectorNorm(Site& site) {
  const Term x = site[0];
  const Dims axes = site.Ints("axes");
  if (site.Real("p") == 1) {
    const Term slope = Sign(x) / (1 + site.Real("epsilon"));
    return {Reshape(WithSlope(Sum(Abs(x), axes), x, slope), site.ResultShape())};
  }
  if (site.Real("p") != 2) return {};
  const Term y = Sqrt(Sum(x * x, axes));
  return {Reshape(WithSlope(y, x, x / (y + site.Real("epsilon"))), site.ResultShape())};
}

}  // namespace

Lowerings ReductionLowerings() {
  return {
      {"sum", SumOp},
      {"mean", Reduction<Mean>},
      {"max", Reduction<Extremum<true>>},
      {"min", Reduction<Extremum<false>>},
      {"any", Reduction<Extremum<true>>},
      {"all", Reduction<Extremum<false>>},
      {"logsumexp", Reduction<LogSumExp>},
      {"argmax", PositionOfExtremum<true>},
      {"argmin", PositionOfExtremum<false>},
      {"cumsum", CumulativeSumOp},
      {"amax", Reduction<Extremum<true>>},
      {"amin", Reduction<Extremum<false>>},
      {"prod", ProductOp},
      {"p_norm", VectorNorm},
  };
}

}  // namespace sotd::compiler
