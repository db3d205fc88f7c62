#include "translator/compiler/autodiff/reach.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "translator/ops/traits.h"

namespace sotd::compiler {

std::set<VersionId> Reach::InEager(VersionId output) const {
  std::set<VersionId, std::greater<>> reached = {output};
  for (const VersionId id : reached) {  // Sources come earlier, so it meets those that it adds.
    const Version& version = versions_[id];
    if (!version.op) continue;
    const sir::Op& op = graph_.ops[*version.op];
    const auto result = std::ranges::find(op.results, version.value, &sir::Result::value);
    const bool is_grad = ops::Is(op, ops::Kind::kGrad);
    for (const auto& [value, operand] : versions_.OperandsOf(*version.op)) {
      // What an op overwrites keeps its history, if autograd does not record the op.
      const bool is_source = std::ranges::count(op.differentiated, value) != 0 ||
                             (value == version.value && !ops::IsRecorded(op));
      if (!is_grad && is_source && !versions_[operand].meta.stop_gradient) reached.insert(operand);
    }
    // No tensor on a tape is overwritten before its `grad`.
    for (VersionId earlier = id; is_grad && earlier-- > 0;) {
      const Version& other = versions_[earlier];
      if (other.op != version.op && !other.meta.stop_gradient &&
          std::ranges::count(result->reaches, other.value) != 0) {
        reached.insert(earlier);
      }
    }
  }
  reached.erase(output);
  return {reached.begin(), reached.end()};
}

void Reach::Follow(VersionId output, const std::map<NodeId, VersionId>& sources,
                   std::map<NodeId, Term>& gradients) {
  const std::set<VersionId> wanted = InEager(output);
  std::set<VersionId>& reached = reached_[output];
  for (const auto& [node, id] : sources | std::views::reverse) {
    if (!wanted.contains(id)) {
      gradients.erase(node);
      continue;
    }
    if (!gradients.contains(node)) {
      if (reached.contains(id)) continue;
      const Term term = versions_[id].term;
      gradients[node] = term.builder->Constant(Scalar::Real(0), term.dtype(), term.shape());
    }
    // A view or a spent boundary has no backward here, but Paddle's engine goes on from it.
    const std::set<VersionId> behind = reached_.contains(id) ? reached_[id] : InEager(id);
    reached.insert(id);
    reached.insert(behind.begin(), behind.end());
  }
}

}  // namespace sotd::compiler
