#include "translator/ops/movement/appends.h"

#include <algorithm>
#include <set>

#include "translator/ops/forms.h"
#include "translator/ops/traits.h"
#include "translator/sir/aliases.h"

namespace sotd::ops {
namespace {

bool JoinsRowsToInput(const sir::Graph& graph, const sir::Op& op) {
  if (!Is(op, Kind::kConcat) || op.form.operands.size() != 2) return false;
  const sir::Operand& past = op.form.operands[0];
  const sir::Operand& rows = op.form.operands[1];
  const sir::TensorMeta& result = op.results[0].meta;
  return past.meta && rows.meta && past.id() < graph.input_count &&
         !past.meta->shape[op.form.as<forms::Axis>().axis].is_constant() &&
         past.meta->strides == sir::ContiguousStrides(past.meta->shape) &&
         sir::ElementCount(rows.meta->shape) != 0 && result.place == "cpu" &&
         sir::IsFloat(result.dtype) && result.stop_gradient;
}

}  // namespace

std::vector<size_t> FindAppends(const sir::Graph& graph) {
  const sir::Aliases aliases(graph);
  std::vector<int> uses(graph.values.size());
  std::set<sir::ValueId> changed;  // Classes of aliases.
  for (const sir::Op& op : graph.ops) {
    if (RunsTape(op)) return {};
    for (const sir::Argument& argument : op.arguments)
      argument.ForEachValue([&](sir::ValueId value) { ++uses[value]; });
    for (const sir::ValueId value : op.writes) changed.insert(aliases.ClassOf(value));
    for (const sir::Result& result : op.results) {
      if (!result.is_new && !IsViewOp(op) && !Is(op, Kind::kIdentity) && !Is(op, Kind::kContiguous))
        changed.insert(aliases.ClassOf(result.value));
    }
  }
  for (sir::ValueId input = 0; input < graph.input_count; ++input) {
    if (changed.contains(aliases.ClassOf(input))) return {};  // It may overlap any other.
  }

  const std::set<sir::ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
  std::multiset<sir::ValueId> leaving;
  for (const sir::ValueId output : outputs) leaving.insert(aliases.ClassOf(output));
  std::vector<size_t> appends;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const sir::Op& op = graph.ops[index];
    if (!JoinsRowsToInput(graph, op) || uses[op.form.operands[0].id()] != 1) continue;
    const sir::ValueId result = op.results[0].value;
    const sir::ValueId storage = aliases.ClassOf(result);
    if (outputs.contains(result) && leaving.count(storage) == 1 && !changed.contains(storage))
      appends.push_back(index);
  }
  return appends;
}

}  // namespace sotd::ops
