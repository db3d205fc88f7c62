// Connectionist temporal classification.
//
// A sequence's *states* are its labels, with a blank before, between and after them. Two that no
// path reaches come first, so that each other state has two before it. Scores are logarithms of
// probabilities, by sequence, step and state.

#include <cfloat>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

constexpr double kNever = -1e30;  // Finite, so that differences are numbers.

class Lattice {
 public:
  Lattice(const Site& site, int64_t blank)
      : builder_(site.builder),
        shape_{site[0].shape()[1], site[0].shape()[0], site[1].shape()[1] * 2 + 3},
        step_(Positions(builder_, shape_, 1)),
        state_(Positions(builder_, shape_, 2)),
        steps_(ForEachSequence(CheckedIndices(site[2] - 1.0, shape_[1], false) + 1.0)),
        last_state_(ForEachSequence(CheckedIndices(site[3], site[1].shape()[1] + 1, false)) * 2.0 +
                    2.0) {
    const Term labels = Reshape(site[1], {shape_[0], 1, site[1].shape()[1]});
    const Term half = FloorDivide(state_, builder_.Integer(2));
    const Term is_label =
        IfLess(state_, 3.0, 0.0, IfLess(state_, last_state_, state_ - half * 2.0, 0.0));
    const Term label =
        Gather(labels, Clamp(half - 1.0, 0.0, builder_.Integer(labels.shape()[2] - 1)), 2);
    const auto none = static_cast<double>(blank);
    FailIfAny(IfEqual(label, none, is_label, 0.0));
    classes_ = CheckedIndices(IfEqual(is_label, 0.0, none, label), site[0].shape()[2], false);
    // Each label takes a step, and so does the blank between two equal ones.
    least_steps_ = Sum(IfEqual(classes_, TwoBefore(classes_), is_label * 2.0, is_label), {2});
  }

  Term classes() const { return classes_; }
  Term steps() const { return steps_; }
  Term IfPossible(Term x) const { return IfLess(steps_, least_steps_, 0.0, x); }
  Term WithinSteps(Term x, double beyond) const { return IfLess(step_, steps_, x, beyond); }
  Term WithinStates(Term x, double beyond) const {
    return IfLess(state_, 2.0, beyond, IfLessEqual(state_, last_state_, x, beyond));
  }

  // Of all paths from the start to each place, and of all from there to the end.
  Term ScoresBefore(Term emissions) const { return Paths(emissions, classes_); }
  Term ScoresAfter(Term emissions) const {
    return Reversed(Paths(Reversed(emissions), StatesReversed(classes_)));
  }

 private:
  Term ForEachSequence(Term x) const { return Reshape(x, {shape_[0], 1, 1}); }
  Term TwoBefore(Term x) const { return Gather(x, IfLess(state_, 2.0, state_, state_ - 2.0), 2); }
  Term StatesReversed(Term x) const {
    return Gather(x, Clamp(last_state_ + 2.0 - state_, 0.0, last_state_), 2);
  }
  Term Reversed(Term x) const {
    return Gather(StatesReversed(x), IfLess(step_, steps_, steps_ - 1.0 - step_, 0.0), 1);
  }

  // A path starts at the first blank or the first label. It may skip a blank between unequal
  // labels.
  Term Paths(Term emissions, Term classes) const {
    const Term started = IfLess(0.0, step_, emissions, IfLess(state_, 4.0, emissions, kNever));
    const Term skips = IfEqual(classes, TwoBefore(classes), builder_.Constant(kNever), 0.0);
    return Trellis(WithinStates(started, kNever), Broadcast(skips, shape_));
  }

  Builder& builder_;
  Shape shape_;
  Term step_, state_;
  Term steps_, last_state_, classes_, least_steps_;
};

}  // namespace

Outcome CtcRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor labels = call.tensor("labels");
  const auto counts_each = [&](const Tensor& counts) {
    return counts.dtype == DType::kInt64 && call.Equal(counts.shape, {x.shape[1]});
  };
  if (x.rank() != 3 || labels.rank() != 2 || labels.dtype != DType::kInt32 ||
      !call.Equal(labels.shape[0], x.shape[1]) || !counts_each(call.tensor("steps")) ||
      !counts_each(call.tensor("lengths")) || call.integer("blank") < 0 ||
      !call.Less(call.integer("blank"), x.shape[2])) {
    return NotSupported("such sequences");
  }
  // A trial would have to make up the lengths, which the kernel trusts.
  if (call.IsEmpty(x.shape) || call.IsEmpty(labels.shape) || call.under_amp() ||
      x.dtype != DType::kFloat32)
    return NotSupported("no sequences, or another dtype than float32");
  call.op().can_raise = true;
  call.Describe(
      {"x", "labels", "steps", "lengths"},
      forms::Ctc{.blank = call.integer("blank"), .divides_by_length = call.flag("norm_by_times")});
  return call.New(x.dtype, {x.shape[1], 1});
}

// As in Paddle, no probability is less than the least normal number, and a sequence with too few
// steps for its labels has no loss.
Lowered LowerCtc(Site& site, const forms::Ctc& form) {
  const Lattice lattice(site, form.blank);
  const Term logits = Transpose(site[0], {1, 0, 2});
  const Term powers = Exp(StopGradient(logits) - Max(StopGradient(logits), {2}));
  const Term probabilities = powers / Sum(powers, {2});
  const Term picked = Gather(probabilities, lattice.classes(), 2);
  const Term emissions = Log(IfLess(picked, FLT_MIN, FLT_MIN, picked));

  const Term after = lattice.ScoresAfter(emissions);
  const Term starts = lattice.WithinStates(Slice(after, 1, 0, 1), kNever);
  const Term first_two = Slice(starts, 2, 2, 2);
  const Term most = Max(first_two, {2});
  const Term score = most + Log(Sum(Exp(first_two - most), {2}));

  const Term visits =
      lattice.WithinStates(Exp(lattice.ScoresBefore(emissions) + after - emissions - score), 0);
  const Term shares = ScatterAdd(visits, lattice.classes(), 2, logits.shape()[2]);
  const Term slope = lattice.IfPossible(lattice.WithinSteps(probabilities - shares, 0));
  const Term scaled = form.divides_by_length ? slope / lattice.steps() : slope;
  return Reshape(WithSlope(lattice.IfPossible(-score), logits, scaled), site.ResultShape());
}

// Paddle's forward works the gradient out.
Saves SavesOfCtc(const sir::Op& /*op*/) { return {.copied = {0, 1, 2, 3}}; }

}  // namespace sotd::ops
