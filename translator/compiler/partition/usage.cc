#include "translator/compiler/partition/usage.h"

#include <algorithm>
#include <map>

#include "translator/compiler/partition/derivatives.h"
#include "translator/ops/state/tape.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::ValueId;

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
// mode. Random floats and a recurrent layer's mask take the shim. Any other mask comes from running
// the op on a tensor of ones, so the op must have no second tensor.
bool CanDraw(const sir::Graph& graph, const sir::Op& op, const Target& target) {
  if (!ops::Is(op, ops::Kind::kDropout)) return target.can_record_gradients;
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

Usage::Usage(const sir::Graph& graph, const Target& target, bool expects_derivatives)
    : graph_(graph),
      aliases_(graph),
      end_of_use_(graph.values.size()),
      end_of_writes_(graph.values.size()),
      end_of_storage_use_(graph.values.size()),
      end_of_tape_(graph.ops.size()) {
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const sir::Op& op = graph.ops[index];
    for (const ValueId value : TensorsUsedBy(graph, op)) end_of_use_[value] = index + 1;
    for (const ValueId value : op.writes) end_of_writes_[StorageOf(value)] = index + 1;
  }
  const size_t caller = graph.ops.size() + 1;
  for (ValueId input = 0; input < graph.input_count; ++input) {
    const std::optional<sir::TensorMeta>& meta = graph.values[input].meta;
    end_of_writes_[StorageOf(input)] = caller;
    are_spans_known_ &= !meta || meta->strides;
  }
  for (const ValueId output : graph.outputs) {
    end_of_use_[output] = end_of_writes_[StorageOf(output)] = caller;
  }
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    size_t& end = end_of_storage_use_[StorageOf(value)];
    end = std::max(end, end_of_use_[value]);
  }
  FindEndsOfTapes();
  const std::set<ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const sir::Op& op = graph.ops[index];
    const absl::StatusOr<DryRun> dry_run = TryLowering(graph, op);
    verdicts_.push_back(dry_run.ok() ? Judge(index, *dry_run, target, outputs) : dry_run.status());
    if (dry_run.ok() && dry_run->places_rows) placing_rows_.insert(index);
    outside_verdicts_.push_back(dry_run.ok() ? JudgeOutsideWrites(op, *dry_run) : dry_run.status());
  }
  for (const size_t index : KeepersOfWatchedResults(graph, aliases_, expects_derivatives))
    verdicts_[index] =
        ops::Refuse("a derivative is made of its result, whose gradient can be seen");
}

void Usage::FindEndsOfTapes() {
  const size_t caller = graph_.ops.size() + 1;
  std::vector<size_t> reached_until(graph_.values.size());
  std::map<size_t, size_t> freed_at;
  for (const ValueId output : graph_.outputs) reached_until[output] = caller;
  for (size_t index = graph_.ops.size(); index-- > 0;) {
    const sir::Op& op = graph_.ops[index];
    size_t end = 0;
    for (const sir::Result& result : op.results) {
      if (!result.meta.stop_gradient) end = std::max(end, reached_until[result.value]);
    }
    if (ops::Is(op, ops::Kind::kGrad)) {
      for (const ValueId used : TensorsUsedBy(graph_, op))
        reached_until[used] = std::max(reached_until[used], index + 1);
    } else if (ops::Is(op, ops::Kind::kBackward)) {
      size_t& until = reached_until[op.form.operands[0].id()];
      until = std::max(until, index + 1);
      for (const size_t earlier : op.tape) {
        if (ops::FreesTape(op)) freed_at[earlier] = index + 1;
      }
    }
    if (freed_at.contains(index)) {
      end = freed_at[index];
    } else if (MayHandHistoryOut(op)) {
      end = caller;
    } else if (op.form.exists() && !ops::IsRecorded(op)) {
      continue;
    }
    if (ops::IsRecorded(op)) end_of_tape_[index] = end;
    for (const ValueId used : TensorsUsedBy(graph_, op))
      reached_until[used] = std::max(reached_until[used], end);
  }
}

// Whether the op may give a history to a tensor other than its results, or bring an old one back.
bool Usage::MayHandHistoryOut(const sir::Op& op) const {
  if (ops::Is(op, ops::Kind::kSetStopGradient)) return ops::ChangesStopGradient(op);
  if (op.writes.empty()) return false;
  return !op.form.exists() ||
         (op.form.in_place && ops::IsRecorded(op) && aliases_.SharersOf(op.writes[0]).size() > 1);
}

absl::Status Usage::JudgeOutsideWrites(const sir::Op& op, const DryRun& dry_run) const {
  // The worker checks before each call that no other input overlaps a written one.
  if (!are_spans_known_) return ops::Refuse("what it writes may overlap another tensor");
  if (op.form.in_place && ops::IsRecorded(op))
    return ops::Refuse("autograd records its write to a tensor that other code can see");
  // A kernel would store every element again.
  if (op.form.in_place && !dry_run.is_all_loops)
    return ops::Refuse("it writes a part of a tensor that other code can see");
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.meta && !operand.meta->IsSurelyContiguous() &&
        std::ranges::count(op.writes, operand.id()) != 0) {
      return ops::Refuse("it writes to a strided tensor");
    }
  }
  return absl::OkStatus();
}

absl::Status Usage::Judge(size_t index, const DryRun& dry_run, const Target& target,
                          const std::set<ValueId>& outputs) const {
  const sir::Op& op = graph_.ops[index];
  if (dry_run.has_convolution && !target.has_convolutions) {
    return ops::Refuse("this worker cannot run compiled convolutions");
  }
  if ((ops::IsRecorded(op) || ops::Has(op, ops::kMovesGradients) || ops::RunsTape(op)) &&
      !target.can_record_gradients) {
    return ops::Refuse("it needs a gradient, and this Paddle has no autograd shim");
  }
  if (ops::SparseOperandOf(op) != nullptr && !target.can_record_gradients)
    return ops::Refuse("it has a sparse tensor, and this Paddle has no shim");
  if (ops::NeedsDraw(op) && !CanDraw(graph_, op, target))
    return ops::Refuse("its random numbers cannot be drawn ahead");
  const auto is_covered = [&](const sir::Result& result) {
    return end_of_use(result.value) == 0 || ops::RunsTape(op) ||
           std::ranges::count(dry_run.bound, result.value) != 0;
  };
  if (!std::ranges::all_of(op.results, is_covered))
    return ops::Refuse("a result that only Paddle makes is used");
  if (HandsOutPieces(op, outputs))
    return ops::Refuse("its pieces need gradients, and leave the graph");
  if (WouldMissAWrite(index))
    return ops::Refuse("its backward reads a tensor of unknown strides, which may change");
  return ops::RunsTape(op) ? JudgeTape(graph_, op) : absl::OkStatus();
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
