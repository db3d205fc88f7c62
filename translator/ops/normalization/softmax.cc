// Softmax, and the loss that includes one.

#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Paddle's softmax raises each logit to at least this far below the largest.
constexpr double kLowestLogit = -64;

struct Logits {
  Term most;
  Term shifted;
};

Logits PlainLogits(Term x, int64_t axis) {
  const Term most = Max(x, {axis});
  return {most, IfLess(x - most, kLowestLogit, kLowestLogit, x - most)};
}

// Along the innermost axis Paddle has a vector kernel for floats, on whose NaN models rely: a row
// that is masked throughout with minus infinity comes out uniform, if it is made of whole vectors.
// The kernel's maximum skips any NaN but a first one, and its clipping drops NaN but in the tail.
Logits SoftmaxLogits(Term x, int64_t axis) {
  const Size in_vectors = x.shape()[axis] / kPaddleLanes * kPaddleLanes;
  if (IsDouble(x) || in_vectors == 0 ||
      CountOf({x.shape().begin() + axis + 1, x.shape().end()}) != 1) {
    return PlainLogits(x, axis);
  }
  const Term position = Positions(*x.builder, x.shape(), axis);
  const Term most = Max(IfEqual(x, x, x, IfEqual(position, 0.0, NAN, -HUGE_VAL)), {axis});
  const Term shifted = x - most;
  const Term clipped = IfLess(kLowestLogit, shifted, shifted, kLowestLogit);
  if (in_vectors == x.shape()[axis]) return {most, clipped};
  const Term for_nan = IfLess(position, x.builder->Integer(in_vectors), kLowestLogit, NAN);
  return {most, IfEqual(shifted, shifted, clipped, for_nan)};
}

}  // namespace

Outcome SoftmaxRule(Context& call) {
  const Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  call.Describe({"x"}, forms::Axis{.axis = axis});
  return call.New(x.dtype, x.shape);
}

Lowered LowerSoftmax(Site& site, const forms::Axis& form) {
  const Dims axes = {form.axis};
  const Term powers = Exp(SoftmaxLogits(site[0], axes[0]).shifted);
  const Term y = powers * (1.0 / Sum(powers, axes));
  return site.builder.WithGradient(y, site[0],
                                   [=](Term dy) { return (dy - Sum(dy * y, axes)) * y; });
}

Lowered LowerLogSoftmax(Site& site, const forms::Axis& form) {
  const Dims axes = {form.axis};
  const Term logits = PlainLogits(site[0], axes[0]).shifted;
  const Term y = logits - Log(Sum(Exp(logits), axes));
  return site.builder.WithGradient(y, site[0],
                                   [=](Term dy) { return dy - Exp(y) * Sum(dy, axes); });
}

// Returns the softmax and the loss.
Outcome SoftmaxCrossEntropyRule(Context& call) {
  const Tensor logits = call.tensor("logits");
  const Tensor label = call.tensor("label");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), logits.rank()));
  Shape loss = logits.shape;
  loss[axis] = 1;
  const bool is_soft = call.flag("soft_label");
  if (!call.flag("is_stable") || !call.Equal(label.shape, is_soft ? logits.shape : loss) ||
      (Only(label.dtype) & (is_soft ? Only(logits.dtype) : kIndices)) == 0) {
    return NotSupported("such labels");
  }
  call.op().can_raise = !is_soft;
  call.Describe({"logits", "label"},
                forms::SoftmaxCrossEntropy{.soft_label = is_soft,
                                           .use_softmax = call.flag("use_softmax"),
                                           .ignore_index = call.integer("ignore_index"),
                                           .axis = axis});
  return Argument::Tuple({call.New(logits.dtype, logits.shape), call.New(logits.dtype, loss)});
}

// Paddle passes no gradient on from the softmax that it also returns.
Lowered LowerSoftmaxCrossEntropy(Site& site, const forms::SoftmaxCrossEntropy& form) {
  if (!form.use_softmax) return Refuse("it takes probabilities");
  const Term x = site[0];
  const int64_t axis = form.axis;
  const auto [most, logits] = SoftmaxLogits(x, axis);
  const Term total = Sum(Exp(logits), {axis});
  const Term softmax = Exp(logits) * (1.0 / total);
  const Term first = site.builder.WithGradient(softmax, x, Zeros);
  if (form.soft_label) {
    const Term label = site[1];
    return Terms{first, WithSlope(-Sum(label * (logits - Log(total)), {axis}), x, softmax - label)};
  }
  const Term ignored = site.builder.Integer(form.ignore_index);
  const Term counts = IfEqual(site[1], ignored, 0.0, 1.0);
  const Term label = CheckedIndices(IfEqual(site[1], ignored, site.builder.Integer(0), site[1]),
                                    x.shape()[axis], /*may_be_negative=*/false);
  const Term chosen = Gather(x, label, axis) - most;
  const Term loss = Log(total) - IfLess(kLowestLogit, chosen, chosen, kLowestLogit);
  return Terms{first, site.builder.WithGradient(IfEqual(counts, 0.0, 0.0, loss), x, [=](Term dy) {
                 return IfEqual(counts, 0.0, 0.0, dy * (softmax - OneHot(label, x.shape(), axis)));
               })};
}

Saves SavesOfSoftmaxCrossEntropy(const sir::Op& /*op*/) {
  return {.operands = {1}, .results = {0}};
}

}  // namespace sotd::ops
