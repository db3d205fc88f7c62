#include "translator/compiler/partition/derivatives.h"

#include <algorithm>
#include <set>

#include "translator/ops/state/tape.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::ValueId;

// Each that leaves the graph gets a backward of its own, through the whole tape.
constexpr int64_t kMostLeavingGradients = 4;

// Whether some of the op's gradients depend on others that are not asked for. See ops/saves.h.
bool LeavesOutDecisive(const sir::Op& op, const std::set<ValueId>& asked) {
  const auto is_left_out = [&](size_t position) {
    return ops::NeedsGradient(op, position) && !asked.contains(op.form.operands[position].id());
  };
  std::set<size_t> decisive = ops::SavesOf(op).decisive;
  const size_t last = op.form.operands.size() - 1;
  if (ops::Has(op, ops::kPairsGradients) && is_left_out(last) && is_left_out(last - 1)) {
    decisive.erase(last);
    decisive.erase(last - 1);
  }
  return std::ranges::any_of(decisive, is_left_out);
}

// The storages at which the caller, or a `grad` after that op, can ask for a gradient.
std::set<ValueId> WatchedAfter(const sir::Graph& graph, const sir::Aliases& aliases, size_t index) {
  std::set<ValueId> watched;
  for (const ValueId output : graph.outputs) watched.insert(aliases.ClassOf(output));
  for (size_t later = index + 1; later < graph.ops.size(); ++later) {
    if (!ops::Is(graph.ops[later], ops::Kind::kGrad)) continue;
    const ops::Derivative derivative = ops::DerivativeOf(graph.ops[later]);
    for (const std::vector<ValueId>& ends : {derivative.targets, derivative.stops}) {
      for (const ValueId end : ends) watched.insert(aliases.ClassOf(end));
    }
  }
  return watched;
}

absl::Status JudgeGrad(const sir::Graph& graph, const sir::Op& grad) {
  const ops::Derivative derivative = ops::DerivativeOf(grad);
  std::set<ValueId> asked(derivative.targets.begin(), derivative.targets.end());
  // Paddle's engine then leaves out what the other roots send to it.
  if (derivative.roots.size() > 1 &&
      std::ranges::any_of(derivative.roots, [&](ValueId root) { return asked.contains(root); }))
    return ops::Refuse("one of its roots is also a target");
  const auto lacks_third_order = [&](size_t op) {
    return ops::Has(graph.ops[op], ops::kLacksThirdOrder);
  };
  for (const size_t earlier : grad.tape) {
    const sir::Op& op = graph.ops[earlier];
    if (LeavesOutDecisive(op, asked)) return ops::Refuse("it leaves out a gradient of a norm");
    for (const sir::Result& result : op.results) asked.insert(result.value);
    if (!ops::IsRecorded(grad)) continue;
    if (std::ranges::any_of(op.tape, lacks_third_order))
      return ops::Refuse("Paddle's third derivative of an op on its tape lacks some terms");
  }
  if (ops::IsRecorded(grad) && std::ranges::count_if(grad.results, [&](const sir::Result& result) {
                                 return std::ranges::count(graph.outputs, result.value) != 0;
                               }) > kMostLeavingGradients) {
    return ops::Refuse("too many of its gradients leave the graph with a history");
  }
  return absl::OkStatus();
}

// A region frees all results of an op at once. Paddle frees only the nodes that have run.
absl::Status JudgeBackward(const sir::Graph& graph, const sir::Op& backward) {
  if (!ops::FreesTape(backward)) return absl::OkStatus();
  std::set<ValueId> reached = {backward.form.operands[0].id()};
  std::set<ValueId> tracked_later(graph.outputs.begin(), graph.outputs.end());
  for (size_t index = graph.ops.size(); index-- > 0;) {
    const sir::Op& op = graph.ops[index];
    const bool is_freed = std::ranges::binary_search(backward.tape, index);
    for (const sir::Result& result : op.results) {
      if (is_freed && ops::Is(op, ops::Kind::kGrad) && !reached.contains(result.value) &&
          tracked_later.contains(result.value)) {
        return ops::Refuse("it frees the history of some gradients, and not of others");
      }
      const std::vector<ValueId>& sources = ops::SourcesOf(op, result);
      if (reached.contains(result.value)) reached.insert(sources.begin(), sources.end());
      if (!is_freed && tracked_later.contains(result.value))
        tracked_later.insert(sources.begin(), sources.end());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status JudgeTape(const sir::Graph& graph, const sir::Op& op) {
  return ops::Is(op, ops::Kind::kGrad) ? JudgeGrad(graph, op) : JudgeBackward(graph, op);
}

std::set<size_t> KeepersOfWatchedResults(const sir::Graph& graph, const sir::Aliases& aliases,
                                         bool expects_derivatives) {
  std::set<size_t> keepers;
  const auto note = [&](size_t index, const std::set<ValueId>& watched) {
    const sir::Op& op = graph.ops[index];
    for (const size_t position : ops::SavesOf(op).results) {
      if (ops::IsRecorded(op) && watched.contains(aliases.ClassOf(op.results[position].value)))
        keepers.insert(index);
    }
  };
  const std::set<ValueId> outputs = WatchedAfter(graph, aliases, graph.ops.size());
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const sir::Op& op = graph.ops[index];
    if (expects_derivatives) note(index, outputs);
    if (!ops::Is(op, ops::Kind::kGrad) || !ops::IsRecorded(op)) continue;
    const std::set<ValueId> watched = WatchedAfter(graph, aliases, index);
    for (const size_t earlier : op.tape) note(earlier, watched);
  }
  return keepers;
}

}  // namespace sotd::compiler
