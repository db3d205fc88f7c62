#include "translator/compiler/partition/usage.h"

#include <algorithm>

#include "base/status_macros.h"
#include "translator/compiler/lowering/lower.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::ValueId;

// Whether a region can make the op's side writes, such as those of a batch norm to its running
// statistics. They must go to inputs of the graph, and the strides of all inputs must be known, so
// that the worker can check before each call that no other input overlaps a written one.
bool CanWrite(const sir::Graph& graph, const sir::Op& op) {
  const auto is_input = [&](ValueId value) { return value < graph.input_count; };
  const auto has_known_span = [](const sir::Value& input) {
    return !input.meta || input.meta->strides;
  };
  return op.writes.empty() || op.form.in_place ||
         (std::ranges::all_of(op.writes, is_input) &&
          std::all_of(graph.values.begin(), graph.values.begin() + graph.input_count,
                      has_known_span));
}

// Whether the op splits a tensor and returns a piece that needs a gradient to the caller. Paddle
// runs the hooks of all pieces once any piece has a gradient. That takes one autograd node for all
// of them, whereas a region would give each a node of its own.
bool HandsOutPieces(const sir::Op& op, const std::set<ValueId>& outputs) {
  return ops::Has(op, ops::kGivesPieces) && op.results.size() > 1 &&
         std::ranges::any_of(op.results, [&](const sir::Result& piece) {
           return !piece.meta.stop_gradient && outputs.contains(piece.value);
         });
}

// Paddle draws random masks before the region runs, which keeps the random stream as it is in eager
// mode. A recurrent layer's mask takes the autograd shim. Any other comes from running the op on a
// tensor of ones, so the op must have no second tensor.
bool CanDraw(const sir::Graph& graph, const sir::Op& op, const Target& target) {
  if (ops::Is(op, ops::Kind::kRecurrent)) return target.can_record_gradients;
  return TensorsUsedBy(graph, op).size() == 1;
}

}  // namespace

std::vector<ValueId> TensorsUsedBy(const sir::Graph& graph, const sir::Op& op) {
  std::vector<ValueId> values;
  for (const sir::Argument& argument : op.arguments) {
    argument.ForEachValue([&](ValueId value) {
      if (graph.values[value].meta) values.push_back(value);
    });
  }
  return values;
}

Usage::Usage(const sir::Graph& graph, const Target& target)
    : graph_(graph),
      aliases_(graph),
      end_of_use_(graph.values.size()),
      end_of_writes_(graph.values.size()) {
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const sir::Op& op = graph.ops[index];
    for (const ValueId value : TensorsUsedBy(graph, op)) end_of_use_[value] = index + 1;
    for (const ValueId value : op.writes) end_of_writes_[StorageOf(value)] = index + 1;
  }
  const size_t caller = graph.ops.size() + 1;
  for (ValueId input = 0; input < graph.input_count; ++input)
    end_of_writes_[StorageOf(input)] = caller;
  for (const ValueId output : graph.outputs) {
    end_of_use_[output] = end_of_writes_[StorageOf(output)] = caller;
  }
  const std::set<ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    verdicts_.push_back(Judge(index, target, outputs));
  }
}

absl::Status Usage::Judge(size_t index, const Target& target,
                          const std::set<ValueId>& outputs) const {
  const sir::Op& op = graph_.ops[index];
  ASSIGN_OR_RETURN(const DryRun dry_run, TryLowering(graph_, op));
  if (dry_run.has_convolution && !target.has_convolutions) {
    return ops::Refuse("this worker cannot run compiled convolutions");
  }
  if (!op.results[0].meta.stop_gradient && !target.can_record_gradients) {
    return ops::Refuse("it needs a gradient, and this Paddle has no autograd shim");
  }
  if (ops::NeedsDraw(op) && !CanDraw(graph_, op, target))
    return ops::Refuse("its mask cannot be drawn ahead");
  const auto is_covered = [&](const sir::Result& result) {
    return end_of_use(result.value) == 0 || std::ranges::count(dry_run.bound, result.value) != 0;
  };
  if (!std::ranges::all_of(op.results, is_covered))
    return ops::Refuse("a result that only Paddle makes is used");
  if (!CanWrite(graph_, op)) return ops::Refuse("what it writes may overlap another tensor");
  if (HandsOutPieces(op, outputs))
    return ops::Refuse("its pieces need gradients, and leave the graph");
  if (WouldMissAWrite(index))
    return ops::Refuse("its backward reads a tensor of unknown strides, which may change");
  return absl::OkStatus();
}

// A region works on a copy of any tensor whose strides are unknown. If eager's backward reads the
// tensor itself and something writes to it first, a backward that read the copy would differ.
bool Usage::WouldMissAWrite(size_t index) const {
  const sir::Op& op = graph_.ops[index];
  return std::ranges::any_of(ops::SavesOf(op).operands, [&](size_t position) {
    const sir::Operand& operand = op.form.operands[position];
    return operand.meta && !operand.meta->strides && end_of_writes(operand.id()) > index + 1;
  });
}

}  // namespace sotd::compiler
