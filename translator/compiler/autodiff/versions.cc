#include "translator/compiler/autodiff/versions.h"

#include <set>

#include "translator/ops/traits.h"

namespace sotd::compiler {

Versions::Versions(const sir::Graph& graph, const Segment& segment) {
  ByValue latest;
  for (const size_t index : segment.region) {
    const sir::Op& op = graph.ops[index];
    ByValue& operands = operands_[index];
    for (const sir::Operand& operand : op.form.operands) {
      if (!operand.value || !operand.meta || CountOf(operand.meta->shape) == 0) continue;
      const auto [entry, is_input] = latest.try_emplace(*operand.value, size());
      if (is_input) versions_.push_back({.value = *operand.value, .meta = *operand.meta});
      operands.insert(*entry);
    }
    ByValue& results = results_[index];
    for (const sir::Result& result : op.results) {
      if (!result.is_new && !op.form.in_place) continue;
      Version version = {.value = result.value, .meta = result.meta, .op = index};
      if (result.is_new && ops::IsViewOp(op))
        version.viewed = operands.at(op.results[0].aliases[0]);
      results[result.value] = latest[result.value] = size();
      versions_.push_back(std::move(version));
    }
  }
  for (const sir::ValueId output : segment.outputs) versions_[latest.at(output)].is_output = true;
  for (const Boundary& boundary : segment.boundaries)
    versions_[latest.at(boundary.value)].is_boundary = true;
  std::set<sir::ValueId> written;
  for (const size_t index : segment.region)
    written.insert(graph.ops[index].writes.begin(), graph.ops[index].writes.end());
  for (Version& version : versions_) {
    // An input whose strides are unknown comes as a copy.
    const bool is_copied = !version.op && !version.meta.strides;
    // For a rerun the worker notices any change, but only from the end of the region on.
    const bool may_change = segment.has_derivatives ? !version.op && written.contains(version.value)
                                                    : !segment.unreachable.contains(version.value);
    version.is_exposed = version.viewed ? versions_[*version.viewed].is_exposed
                                        : version.is_argument() && !is_copied && may_change;
  }
}

VersionId Versions::BaseOf(VersionId id) const {
  while (const std::optional<VersionId> viewed = versions_[id].viewed) id = *viewed;
  return id;
}

}  // namespace sotd::compiler
