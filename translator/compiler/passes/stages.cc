#include "translator/compiler/passes/stages.h"

#include <algorithm>

#include "translator/compiler/primitives/dims.h"

namespace sotd::compiler {

namespace {

int64_t ElementsOf(const sir::TensorMeta& meta) {
  constexpr int64_t kLargest = int64_t{1} << 40;  // Keeps the sums from overflowing.
  return std::min(Typical(CountOf(meta.shape)), kLargest);
}

}  // namespace

Stages::Stages(const sir::Graph& graph, const std::vector<size_t>& ops) : graph_(graph) {
  // An autograd node costs some tens of microseconds.
  constexpr int64_t kSmallestStage = int64_t{1} << 20;
  constexpr int64_t kMostStages = 16;

  std::set<sir::ValueId> counted;
  int64_t total = 0;
  for (const size_t index : ops) {
    const sir::Op& op = graph.ops[index];
    int64_t& weight = weights_[index];
    if (!op.results[0].is_new || op.results[0].meta.stop_gradient) continue;
    for (const sir::Operand& operand : op.form.operands) {
      if (operand.value && operand.meta && counted.insert(*operand.value).second) {
        weight += ElementsOf(*operand.meta);
      }
    }
    total += weight;
  }
  enough_ = std::max(kSmallestStage, total / kMostStages);
}

bool Stages::IsFull(const std::set<sir::ValueId>& waiting) const {
  constexpr int64_t kStagePerCrossing = 8;
  if (elements_ / enough_ < std::ssize(waiting)) return false;
  int64_t crossing = 0;
  for (const sir::ValueId value : waiting) {
    crossing += ElementsOf(graph_.values[value].meta.value_or(sir::TensorMeta{}));
  }
  return elements_ / kStagePerCrossing >= crossing;
}

}  // namespace sotd::compiler
