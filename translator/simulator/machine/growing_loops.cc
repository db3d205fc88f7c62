#include "translator/simulator/machine/growing_loops.h"

#include <algorithm>
#include <optional>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "translator/simulator/machine/machine.h"
#include "translator/sir/builder.h"

namespace sotd::simulator {
namespace {

// A break would cost a shorter turn more than its ops do.
constexpr size_t kFewestOpsOfTurn = 24;
// A loop stays unrolled until it has grown for so many turns, or ops.
constexpr size_t kMostUnrolledTurns = 8;
constexpr size_t kMostUnrolledOps = 2000;

template <typename Part>
void MixInto(size_t& hash, const Part& part) {
  hash = absl::Hash<std::pair<size_t, Part>>()({hash, part});
}

// Nothing if autograd records an op. A break would then give each live tensor a backward.
std::optional<Turn> TurnOf(const sir::Builder& builder, std::span<const sir::Op> ops) {
  Turn turn;
  for (const sir::Op& op : ops) {
    MixInto(turn.calls, op.callee);
    for (const sir::Operand& operand : op.form.operands) {
      if (operand.meta && builder.is_input(operand.id())) MixInto(turn.calls, operand.id());
    }
    for (const sir::Result& result : op.results) {
      if (op.grad_enabled && !result.meta.stop_gradient) return std::nullopt;
      for (const sir::Size& size : result.meta.shape) MixInto(turn.sizes, size.hint());
    }
  }
  return turn;
}

// Whether the ops, which are all of one call, write in place and use only tensors that they made.
bool FillOwnTensors(const sir::Builder& builder, std::span<const sir::Op> ops) {
  absl::flat_hash_set<sir::ValueId> made;
  bool are_own = true;
  for (const sir::Op& op : ops) {
    for (const sir::Argument& argument : op.arguments) {
      argument.ForEachValue([&](sir::ValueId value) {
        are_own = are_own && (!builder.is_tensor(value) || made.contains(value));
      });
    }
    for (const sir::Result& result : op.results) made.insert(result.value);
  }
  return are_own && !ops.empty() && !ops.back().writes.empty();
}

bool IsOfVaryingLength(const Frame& frame) {
  const bool is_for = frame.decoded->instructions[frame.next].opcode == bytecode::Opcode::kForIter;
  const auto* iterator = is_for ? std::get_if<Iterator>(&frame.stack.back()->storage) : nullptr;
  return iterator != nullptr && iterator->has_varying_length;
}

}  // namespace

void GrowingLoops::EndTurn(Machine& m, const Frame& frame) {
  if (frame.resumed_at == frame.next &&
      m.facts().unguarded().breaks().reasons.contains(InfoOf(Reason::kGrowingLoop).code)) {
    Refuse(Reason::kGrowingLoop);
  }
  const sir::Builder* builder = m.tensors().builder();
  if (builder == nullptr) return;
  const std::span ops = builder->ops();
  Loop& loop =
      loops_.try_emplace({&frame, frame.next}, Loop{m.safepoint(), ops.size()}).first->second;
  if (loop.first_jump == m.safepoint() && IsOfVaryingLength(frame) && !builder->grad_enabled() &&
      &frame != m.frames().front() && frame.called_at >= 0 &&
      FillOwnTensors(*builder, ops.subspan(std::min(frame.ops_before, ops.size())))) {
    throw Interrupt{Reason::kVaryingLoop, "", frame.called_at};
  }
  const std::span latest = ops.subspan(std::exchange(loop.op_count, ops.size()));
  const std::optional<Turn> turn =
      latest.size() < kFewestOpsOfTurn ? std::nullopt : TurnOf(*builder, latest);
  const bool grows = turn && turn->calls == loop.turn.calls && turn->sizes != loop.turn.sizes;
  loop.turn = turn.value_or(Turn{});
  loop.growing_turns = grows ? loop.growing_turns + 1 : 0;
  if (loop.growing_turns >= kMostUnrolledTurns ||
      loop.growing_turns * latest.size() >= kMostUnrolledOps) {
    throw Interrupt{Reason::kGrowingLoop, "", loop.first_jump};
  }
}

}  // namespace sotd::simulator
