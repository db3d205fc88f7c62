#include "translator/compiler/passes/stages.h"

#include <algorithm>
#include <set>

#include "translator/compiler/primitives/dims.h"

namespace sotd::compiler {

Stages::Stages(const sir::Graph& graph, const std::vector<size_t>& ops) {
  // An autograd node costs some tens of microseconds.
  constexpr int64_t kSmallestStage = int64_t{1} << 20;
  constexpr int64_t kMostStages = 16;
  constexpr int64_t kLargestTensor = int64_t{1} << 40;  // Keeps the sums from overflowing.
  std::set<sir::ValueId> counted;
  int64_t total = 0;
  for (const size_t index : ops) {
    const sir::Op& op = graph.ops[index];
    int64_t& weight = weights_[index];
    if (!op.results[0].is_new || op.results[0].meta.stop_gradient) continue;
    for (const sir::Operand& operand : op.form.operands) {
      if (operand.value && operand.meta && counted.insert(*operand.value).second) {
        weight += std::min(Typical(CountOf(operand.meta->shape)), kLargestTensor);
      }
    }
    total += weight;
  }
  enough_ = std::max(kSmallestStage, total / kMostStages);
}

}  // namespace sotd::compiler
