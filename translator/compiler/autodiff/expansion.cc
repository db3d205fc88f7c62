#include "translator/compiler/autodiff/expansion.h"

#include "base/status_macros.h"
#include "translator/compiler/autodiff/gradient.h"
#include "translator/compiler/ir/terms.h"
#include "translator/ops/forms.h"
#include "translator/ops/state/tape.h"

namespace sotd::compiler {

using GradientChange = v1::Region::GradientChange;

absl::Status Expansion::AddBackward(const sir::Op& op, Builder& builder, Bindings& bindings) {
  const Term root = bindings.at(op.form.operands[0].id());
  const sir::Operand& given = op.form.operands[1];
  const Term seed = given.value ? Conformed(bindings.at(given.id()), root.shape())
                                : builder.Constant(1, root.shape());
  std::vector<NodeId> sources;
  for (const sir::Operand& leaf : ops::HoldersOf(op)) sources.push_back(inputs_.at(leaf.id()));
  ASSIGN_OR_RETURN(const auto gradients,
                   Differentiator(builder, sources, cuts_).GradientsOf(root, seed));
  for (size_t i = 0; i < sources.size(); ++i) {
    const sir::Result& result = op.results[i];
    const auto found = gradients.find(sources[i]);
    if (found == gradients.end()) return absl::InternalError("a backward misses a leaf");
    const Term gradient = Conformed(found->second, result.meta.shape);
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
