#include "translator/compiler/autodiff/expansion.h"

#include "base/status_macros.h"
#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/ir/terms.h"
#include "translator/ops/forms.h"
#include "translator/ops/state/tape.h"

namespace sotd::compiler {

using GradientChange = v1::Region::GradientChange;

namespace {

Differentiator::Seed SeedOf(sir::ValueId root, const std::optional<sir::ValueId>& given,
                            const Bindings& bindings) {
  const Term y = bindings.at(root);
  return {y, given ? Conformed(bindings.at(*given), y.shape())
                   : y.builder->Constant(Scalar::Real(1), y.dtype(), y.shape())};
}

// Paddle's higher rules give zeros to some tensors that no primitive's rule reaches.
Term GradientAt(Term end, const std::map<NodeId, Term>& gradients, const sir::TensorMeta& meta) {
  const auto found = gradients.find(end.id);
  if (found != gradients.end()) return Conformed(found->second, meta.shape);
  return end.builder->Constant(Scalar::Real(0), end.dtype(), meta.shape);
}

}  // namespace

absl::Status Expansion::AddGrad(const sir::Op& op, Builder& builder, Bindings& bindings) {
  const ops::Derivative derivative = ops::DerivativeOf(op);
  std::vector<Differentiator::Seed> seeds;
  for (size_t i = 0; i < derivative.roots.size(); ++i)
    seeds.push_back(SeedOf(derivative.roots[i], derivative.seeds[i], bindings));
  std::vector<NodeId> sources;
  for (const sir::ValueId target : derivative.targets) sources.push_back(ends_.at(target));
  Differentiator::Options options = {
      .open_cuts = cuts_, .drops_zeros = has_grad_, .uses_tangents = uses_tangents_};
  for (const sir::ValueId stop : derivative.stops) options.stops.insert(ends_.at(stop));
  has_grad_ = true;
  ASSIGN_OR_RETURN(const auto gradients,
                   Differentiator(builder, sources, options).GradientsOf(seeds));
  auto result = op.results.begin();
  for (size_t i = 0; i < sources.size(); ++i) {
    if (op.result.items[i].is_none()) continue;
    const Term gradient = GradientAt({&builder, sources[i]}, gradients, result->meta);
    bindings[result->value] = result->meta.stop_gradient ? StopGradient(gradient) : gradient;
    ++result;
  }
  return absl::OkStatus();
}

absl::Status Expansion::AddBackward(const sir::Op& op, Builder& builder, Bindings& bindings) {
  const Differentiator::Seed seed =
      SeedOf(op.form.operands[0].id(), op.form.operands[1].value, bindings);
  std::vector<NodeId> sources;
  for (const sir::Operand& leaf : ops::HoldersOf(op)) sources.push_back(ends_.at(leaf.id()));
  ASSIGN_OR_RETURN(const auto gradients,
                   Differentiator(builder, sources, {.open_cuts = cuts_, .drops_zeros = has_grad_})
                       .GradientsOf({seed}));
  for (size_t i = 0; i < sources.size(); ++i) {
    const sir::Result& result = op.results[i];
    const Term gradient = GradientAt({&builder, sources[i]}, gradients, result.meta);
    bindings[result.value] =
        StopGradient(result.is_new ? gradient : bindings.at(result.value) + gradient);
    if (!result.is_new) continue;
    placed_by_[result.value] = changes_.size();
    AddChange(ops::HoldersOf(op)[i].id(), GradientChange::PLACE);
    changes_.back().set_gradient(result.value);
  }
  return absl::OkStatus();
}

void Expansion::AddClear(const sir::Op& op) {
  const bool sets_to_zero = op.form.as<ops::forms::ClearGradient>().sets_to_zero;
  const auto placed = placed_by_.find(op.writes[0]);
  if (placed == placed_by_.end()) {
    AddChange(ops::HoldersOf(op)[0].id(),
              sets_to_zero ? GradientChange::ZERO : GradientChange::RELEASE);
    return;
  }
  GradientChange& change = changes_[placed->second];
  change.set_kind(sets_to_zero ? GradientChange::PLACE_ZEROS : GradientChange::PLACE_NOTHING);
  change.clear_gradient();
}

void Expansion::AddChange(sir::ValueId holder, GradientChange::Kind kind) {
  GradientChange& change = changes_.emplace_back();
  change.set_holder(holder);
  change.set_kind(kind);
}

}  // namespace sotd::compiler
