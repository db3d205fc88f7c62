#include "translator/backends/undo.h"

#include <algorithm>

#include "translator/ops/state/tape.h"
#include "translator/ops/traits.h"
#include "translator/sir/aliases.h"

namespace sotd::compiler {
namespace {

// What some ops do to the graph's inputs.
struct Changes {
  void Add(const sir::Op& op, const sir::Graph& graph, const sir::Aliases& aliases) {
    for (const sir::ValueId value : op.writes) tensors.merge(aliases.OwnersOf(value));
    if (ops::ChangesStopGradient(op) && op.results[0].value < graph.input_count)
      toggled.insert(op.results[0].value);
    tensors.erase(tensors.lower_bound(graph.input_count), tensors.end());
    if (!ops::Has(op, ops::kMovesGradients)) return;
    for (const sir::Operand& holder : ops::HoldersOf(op)) holders.insert(holder.id());
    holders.erase(holders.lower_bound(graph.input_count), holders.end());
  }

  std::set<sir::ValueId> tensors;
  std::set<sir::ValueId> toggled;
  std::set<sir::ValueId> holders;
};

}  // namespace

std::set<size_t> OpsThatSaveParts(const sir::Graph& graph) {
  constexpr int64_t kQuicklyCopied = 1 << 17;
  const sir::Aliases aliases(graph);
  const auto is_large_input = [&](sir::ValueId id) {
    if (id >= graph.input_count) return false;
    const sir::Size count = sir::ElementCount(graph.values[id].meta->shape);
    return !count.is_constant() || count.hint() > kQuicklyCopied;
  };
  std::set<size_t> savers;
  bool can_fail = false;
  for (size_t index = graph.ops.size(); index-- > 0;) {
    const sir::Op& op = graph.ops[index];
    can_fail |= op.can_fail();
    if (can_fail && op.subscript &&
        std::ranges::any_of(aliases.OwnersOf(op.writes[0]), is_large_input)) {
      savers.insert(index);
    }
  }
  return savers;
}

void PlanUndo(const sir::Graph& graph, const std::vector<StepOps>& steps, v1::Plan& plan) {
  v1::Undo& undo = *plan.mutable_undo();
  for (const sir::Op& op : graph.ops) {
    if (op.is_random) undo.set_random_state(true);
    if (ops::Is(op, ops::Kind::kSetGradEnabled)) undo.set_grad_mode(true);
    if (op.callee == sir::kSetAmp) undo.set_amp(true);
  }
  const sir::Aliases aliases(graph);
  Changes saved;
  bool failure_ahead = false;
  for (auto each = steps.rbegin(); each != steps.rend(); ++each) {
    v1::Step& step = *plan.mutable_steps(each->step);
    Changes changes;
    bool can_fail = false;
    for (const size_t index : each->ops) {
      if (!each->has_saved_part) changes.Add(graph.ops[index], graph, aliases);
      can_fail |= graph.ops[index].can_fail();
      if (graph.ops[index].is_irreversible) step.set_commits(true);
    }
    // A region fails before it changes anything. A kernel of Paddle's may fail halfway.
    if (failure_ahead || (can_fail && !step.has_region())) {
      saved.tensors.merge(changes.tensors);
      saved.toggled.merge(changes.toggled);
      saved.holders.merge(changes.holders);
    } else if (!changes.tensors.empty() || !changes.toggled.empty() || !changes.holders.empty()) {
      step.set_commits(true);
    }
    failure_ahead |= can_fail;
  }
  undo.mutable_inputs()->Add(saved.tensors.begin(), saved.tensors.end());
  undo.mutable_toggled()->Add(saved.toggled.begin(), saved.toggled.end());
  undo.mutable_holders()->Add(saved.holders.begin(), saved.holders.end());
}

}  // namespace sotd::compiler
