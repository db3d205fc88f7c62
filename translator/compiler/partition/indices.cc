#include "translator/compiler/partition/indices.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "translator/compiler/lowering/traits.h"

namespace sotd::compiler {
namespace {

// Whether it matters to the op that its integer arguments are tracked.
bool HeedsTracking(const sir::Op& op) {
  static constexpr auto kLookups = std::to_array<std::string_view>(
      {"embedding", "gather", "gather_nd", "index_add", "index_by_tensors", "nll_loss",
       "put_along_axis", "scatter", "scatter_nd_add", "softmax_cross_entropy", "take_along_axis"});
  if (!IsFunction(op)) return true;
  const bool looks_up_floats =
      std::ranges::count(kLookups, op.form.name) != 0 && sir::IsFloat(op.results[0].meta.dtype);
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
      if (result.is_new && IsTrackedDiscrete(result.meta) && !is_heeded[result.value]) {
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
      if (operand.meta && IsTrackedDiscrete(*operand.meta)) operand.meta->stop_gradient = true;
    }
  }
  return graph;
}

}  // namespace sotd::compiler
