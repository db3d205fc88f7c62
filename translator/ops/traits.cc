#include "translator/ops/traits.h"

#include <algorithm>

#include "translator/ops/forms.h"

namespace sotd::ops {

std::optional<double> DrawOf(const sir::Op& op) {
  if (!op.is_random) return std::nullopt;
  if (Is(op, Kind::kDropout)) return op.form.as<forms::Dropout>().p;
  if (!Is(op, Kind::kRecurrent)) return std::nullopt;
  const auto& form = op.form.as<forms::Recurrent>();
  return form.p != 0 && form.layers > 1 ? std::optional(form.p) : std::nullopt;
}

bool NeedsDraw(const sir::Op& op) { return DrawOf(op) || Is(op, Kind::kRandomFloats); }

const sir::Operand* SparseOperandOf(const sir::Op& op) {
  const auto found = std::ranges::find_if(op.form.operands, [](const sir::Operand& operand) {
    return operand.meta && operand.meta->is_sparse();
  });
  return found == op.form.operands.end() ? nullptr : &*found;
}

bool IsViewOp(const sir::Op& op) {
  return !op.results.empty() && !op.results[0].aliases.empty() && op.writes.empty();
}

bool IsFunction(const sir::Op& op) {
  return op.writes.empty() && !op.results.empty() && !Has(op, kMovesGradients) &&
         !Is(op, Kind::kGrad) && std::ranges::all_of(op.results, &sir::Result::is_new);
}

bool IsRecorded(const sir::Op& op) {
  if (op.results.empty() || op.results[0].meta.stop_gradient) return false;
  if (Has(op, kMovesGradients) || Is(op, Kind::kReplace)) return false;
  return op.results[0].is_new ||
         (op.form.in_place && (op.grad_enabled || Is(op, Kind::kContiguous)));
}

sir::AutogradStates AutogradStatesAfter(const sir::Op& op) {
  using enum sir::AutogradState;
  if (Has(op, kGivesBare) && op.writes.empty()) return {{op.results[0].value, kBare}};
  if (Is(op, Kind::kDetach)) return {{op.arguments[0].value, kSome}};
  if (Is(op, Kind::kSetStopGradient))
    return {{op.arguments[0].value, op.form.as<forms::Switch>().value ? kStopped : kSome}};
  sir::AutogradStates states;
  for (const sir::ValueId value : op.writes) {
    if (op.bumps_version) states[value] = kSome;
  }
  return states;
}

Counted CountedBy(const sir::Op& op) {
  Counted counted = {op.form.operands.back().id(), 1};
  if (!Is(op, Kind::kMaskedSelect)) return counted;
  const Shape x = op.form.operands[0].meta.value_or(sir::TensorMeta{}).shape;
  const Shape mask = op.form.operands[1].meta.value_or(sir::TensorMeta{}).shape;
  for (int64_t back = 1; back <= std::ssize(x); ++back) {
    if (back > std::ssize(mask) || mask.end()[-back] == 1)
      counted.repeats = counted.repeats * x.end()[-back];
  }
  return counted;
}

bool ChangesStopGradient(const sir::Op& op) {
  if (!Is(op, Kind::kSetStopGradient)) return false;
  const std::optional<sir::TensorMeta>& before = op.form.operands[0].meta;
  return !before || before->stop_gradient != op.form.as<forms::Switch>().value;
}

bool FreesTape(const sir::Op& op) {
  return Is(op, Kind::kBackward) && !op.form.as<forms::Backward>().retains_graph;
}

bool ActsAsPlainForm(const sir::Op& op) {
  return !IsRecorded(op) || Is(op, Kind::kContiguous) || Has(op, kPlainInPlace);
}

bool IsDiscontinuous(const sir::Op& op) {
  if (!op.form.exists()) return op.is_inferred || !op.learned.empty();
  return Is(op, Kind::kCast) ? !sir::IsFloat(op.results[0].meta.dtype) : Has(op, kDiscontinuous);
}

bool HasWeights(const sir::Op& op) {
  if (!Is(op, Kind::kMatmul)) return Has(op, kHasWeights);
  return op.form.operands[1].meta.value_or(sir::TensorMeta{}).rank() == 2;
}

}  // namespace sotd::ops
