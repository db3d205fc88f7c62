#include "translator/compiler/partition/boundaries.h"

#include <algorithm>

#include "translator/compiler/partition/stages.h"
#include "translator/ops/table.h"

namespace sotd::compiler {
namespace {

Boundary::Kind KindOfBoundary(sir::ValueId value, const Segment& segment,
                              const GradientFlow& flow) {
  if (flow.views.contains(value)) return Boundary::Kind::kView;
  return std::ranges::binary_search(segment.outputs, value) ? Boundary::Kind::kOutput
                                                            : Boundary::Kind::kHidden;
}

// A hook on one result of a recurrent layer fires when any of them gets a gradient.
bool IsTied(const sir::Op& op, const GradientFlow& flow) {
  return ops::Has(op, ops::kTiesResults) &&
         std::ranges::any_of(op.results, [&](const sir::Result& result) {
           return flow.leaving.contains(result.value);
         });
}

}  // namespace

std::vector<Boundary> FindBoundaries(const sir::Graph& graph, const Segment& segment,
                                     GradientFlow flow) {
  using Values = std::set<sir::ValueId>;
  std::vector<Boundary> found;
  std::map<sir::ValueId, Values> reached_from;  // The boundaries that send it a gradient.
  Values waiting;  // They get a gradient, and their ops are still to visit.
  Stages stages(graph, segment.region);
  for (auto index = segment.region.rbegin(); index != segment.region.rend(); ++index) {
    const sir::Op& op = graph.ops[*index];
    const bool is_spent = flow.spent.contains(*index);
    const bool stops_any = is_spent || IsTied(op, flow);
    Values senders;
    for (const sir::Result& result : op.results) {
      const sir::ValueId value = result.value;
      Values& from = reached_from[value];
      if (const auto last = flow.last_ops.find(value);
          last != flow.last_ops.end() && last->second == *index) {
        const bool may_hide = !segment.has_derivatives;
        const bool ends_stage = may_hide && !from.empty() && stages.IsFull(*index, waiting);
        const bool is_met = stops_any ? !from.empty() : may_hide && from.size() > 1;
        waiting.erase(value);
        if (ends_stage) stages.Begin();
        if (flow.leaving.contains(value) || ends_stage || is_met) {
          found.push_back({KindOfBoundary(value, segment, flow), value, *index, is_spent});
          from = {value};
        }
      }
      senders.insert(from.begin(), from.end());
    }
    if (is_spent) continue;
    for (const sir::ValueId operand : flow.operands[*index]) {
      reached_from[operand].insert(senders.begin(), senders.end());
      waiting.insert(operand);
    }
    stages.Add(*index);
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace sotd::compiler
