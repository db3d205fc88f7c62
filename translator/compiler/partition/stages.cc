#include "translator/compiler/partition/stages.h"

#include <algorithm>

#include "translator/compiler/ir/dims.h"
#include "translator/ops/saves.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {

namespace {

int64_t ElementsOf(const sir::TensorMeta& meta) {
  constexpr int64_t kLargest = int64_t{1} << 40;  // Keeps the sums from overflowing.
  return std::min(Typical(CountOf(meta.shape)), kLargest);
}

// A stage pays for its autograd node if it frees this many elements. Symbolic sizes may be far
// above the typical.
bool IsWorthFreeing(const sir::TensorMeta& meta) {
  return ElementsOf(meta) >= (CountOf(meta.shape).is_constant() ? 1 << 20 : 1 << 14);
}

std::vector<sir::ValueId> SavedValues(const sir::Op& op) {
  const ops::Saves saves = ops::SavesOf(op);
  std::vector<sir::ValueId> values;
  for (const size_t i : saves.operands) values.push_back(op.form.operands[i].id());
  for (const size_t i : saves.results) values.push_back(op.results[i].value);
  return values;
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
    if (!op.results[0].is_new || !ops::IsRecorded(op)) continue;
    for (const sir::Operand& operand : op.form.operands) {
      if (operand.value && operand.meta && counted.insert(*operand.value).second) {
        weight += ElementsOf(*operand.meta);
      }
    }
    total += weight;
  }
  enough_ = std::max(kSmallestStage, total / kMostStages);

  std::set<sir::ValueId> saved;
  for (const size_t index : ops) {
    int64_t& release = releases_[index];
    for (const sir::ValueId value : SavedValues(graph.ops[index])) {
      const sir::TensorMeta meta = graph.values[value].meta.value_or(sir::TensorMeta{});
      if (value >= graph.input_count && IsWorthFreeing(meta) && saved.insert(value).second) {
        release += ElementsOf(meta);
      }
    }
  }
}

void Stages::Add(size_t op) {
  elements_ += weights_.at(op);
  released_ += releases_.at(op);
}

void Stages::Begin() {
  elements_ = 0;
  released_ = 0;
}

bool Stages::IsFull(size_t next, const std::set<sir::ValueId>& waiting) const {
  constexpr int64_t kStagePerCrossing = 8;
  const bool is_long = elements_ / enough_ >= std::ssize(waiting);
  // A layer's gradient is stored anyway, so a cut there costs no more memory traffic. It lets the
  // next gradient take the place of what this stage read.
  const bool is_free = waiting.size() == 1 && ops::HasWeights(graph_.ops[next]);
  if (!is_long && !is_free) return false;
  int64_t crossing = 0;
  for (const sir::ValueId value : waiting) {
    crossing += ElementsOf(graph_.values[value].meta.value_or(sir::TensorMeta{}));
  }
  return (is_long && elements_ / kStagePerCrossing >= crossing) ||
         (is_free && released_ > 0 && released_ >= crossing);
}

}  // namespace sotd::compiler
