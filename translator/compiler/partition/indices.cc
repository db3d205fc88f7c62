#include "translator/compiler/partition/indices.h"

#include <algorithm>
#include <vector>

#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

// Whether it matters to the op that its integer arguments are tracked.
bool HeedsTracking(const sir::Op& op) {
  if (!ops::IsFunction(op)) return true;
  const bool looks_up_floats =
      ops::Has(op, ops::kTakesIndices) && sir::IsFloat(op.results[0].meta.dtype);
  return !looks_up_floats && std::ranges::any_of(op.results, [](const sir::Result& result) {
    return !result.meta.stop_gradient;
  });
}

}  // namespace

sir::Graph WithPlainIndices(sir::Graph graph) {
  std::vector<bool> is_heeded(graph.values.size());
  for (const sir::ValueId output : graph.outputs) is_heeded[output] = true;
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    for (sir::Result& result : op->results) {
      if (result.is_new && ops::IsTrackedDiscrete(result.meta) && !is_heeded[result.value]) {
        result.meta.stop_gradient = true;
      }
    }
    if (HeedsTracking(*op)) {
      for (const sir::Argument& argument : op->arguments) {
        argument.ForEachValue([&](sir::ValueId value) { is_heeded[value] = true; });
      }
      continue;
    }
    for (sir::Operand& operand : op->form.operands) {
      if (operand.meta && ops::IsTrackedDiscrete(*operand.meta)) operand.meta->stop_gradient = true;
    }
  }
  return graph;
}

}  // namespace sotd::compiler
