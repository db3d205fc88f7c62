#include "translator/pycode/resume_points.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "base/digest.h"
#include "base/status_macros.h"

namespace sotd::pycode {
namespace {

using bytecode::Function;
using bytecode::Instruction;
using bytecode::Opcode;
using v1::ResumePoint;

int StackDepthAt(const Instruction& instruction, const ResumePoint& point) {
  if (!AwaitsCallee(point)) return instruction.stack_depth;
  const bytecode::StackEffect effect = EffectOf(instruction);
  const int results = LoadsMethod(instruction) ? 1 : std::max(effect.pushes, 1);
  return instruction.stack_depth - effect.pops + results;
}

// Why no frame can be rebuilt at the point, or null if one can.
const char* FaultOf(const Function& function, const ResumePoint& point) {
  if (!ResumePoint::Kind_IsValid(point.kind())) return "the kind is unknown";

  if (point.instruction() >= function.instructions.size()) return "there is no such instruction";
  const Instruction& instruction = function.instructions[point.instruction()];
  if (function.Suspends() && (point.kind() != ResumePoint::INLINED_CALL ||
                              !function.IsLastYield(static_cast<int>(point.instruction())))) {
    return "a generator can be rebuilt only at its last yield";
  }
  if (instruction.in_handler) return "an exception is being handled";
  if (AwaitsCallee(point) && (CanJump(instruction) || !FallsThrough(instruction))) {
    return "no callee can stand for this instruction";
  }
  if (point.stack_nulls_size() != StackDepthAt(instruction, point)) {
    return "the stack has another depth";
  }
  if (point.bound_slots_size() != std::ssize(function.slots)) {
    return "the frame has another number of slots";
  }
  for (int slot = 0; slot < point.bound_slots_size(); ++slot) {
    if (function.slots[slot].kind == bytecode::Slot::kFree && !point.bound_slots(slot)) {
      return "a free variable has no cell";
    }
  }
  for (const uint32_t index : point.interlude()) {
    if (point.kind() != ResumePoint::STEP || index >= function.instructions.size() ||
        (function.instructions[index].handler != instruction.handler &&
         function.instructions[index].opcode != Opcode::kJump)) {
      return "the interlude does not fit";
    }
  }
  return nullptr;
}

ResumePoint::Kind KindAfter(const Instruction& instruction, bool jumped) {
  if (instruction.opcode == Opcode::kForIter) {
    return jumped ? ResumePoint::AFTER_LOOP : ResumePoint::LOOP_BODY;
  }
  return CanJump(instruction) && FallsThrough(instruction) ? ResumePoint::AFTER_BRANCH
                                                           : ResumePoint::AFTER_CALL;
}

// At the next instruction, or if `jumped` at the target.
ResumePoint PointAfterStep(const Function& function, const ResumePoint& step, bool jumped) {
  const Instruction& instruction = function.instructions[step.instruction()];
  ResumePoint next = step;
  next.set_kind(KindAfter(instruction, jumped));
  next.set_instruction(jumped ? instruction.target : step.instruction() + 1);

  const bytecode::StackEffect effect = EffectOf(instruction, jumped);
  const int base = instruction.stack_depth - effect.pops;
  const int top = base + effect.pushes - 1;
  auto& nulls = *next.mutable_stack_nulls();
  // An instruction such as SWAP or LIST_APPEND leaves the values that it reaches past.
  if (OperandOf(instruction.opcode) != bytecode::Operand::kDepth) nulls.Truncate(base);
  nulls.Resize(top + 1, false);

  if (LoadsMethod(instruction)) {
    nulls[function.dialect->null_slot == bytecode::NullSlot::kAboveCallable ? top : base] = true;
  }
  switch (instruction.opcode) {
    case Opcode::kPushNull:
      nulls[top] = true;
      break;
    case Opcode::kSwap:
      nulls.SwapElements(base, top);
      break;
    case Opcode::kRotate:
      std::rotate(nulls.begin() + base, nulls.begin() + top, nulls.end());
      break;
    case Opcode::kStoreLocal:
      next.set_bound_slots(instruction.arg, !step.stack_nulls(base));
      break;
    case Opcode::kTakeLocal:
      nulls[top] = !step.bound_slots(instruction.arg);
      [[fallthrough]];
    case Opcode::kDeleteLocal:
      next.set_bound_slots(instruction.arg, false);
      break;
    case Opcode::kMakeCell:
      next.set_bound_slots(instruction.arg, true);
      break;
    default:
      break;
  }
  return next;
}

}  // namespace

bool AwaitsCallee(const ResumePoint& point) {
  return point.kind() == ResumePoint::STEP_INTO || point.kind() == ResumePoint::INLINED_CALL ||
         point.kind() == ResumePoint::INLINED_LOOP_BODY;
}

bool LoadsMethod(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  return opcode == Opcode::kLoadMethod || opcode == Opcode::kLoadSuperMethod ||
         opcode == Opcode::kLoadSpecial;
}

absl::Status CheckPoint(const Function& function, const ResumePoint& point) {
  const char* fault = FaultOf(function, point);
  if (fault == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("cannot resume %s at instruction %d: %s",
                                                    function.name, point.instruction(), fault));
}

std::vector<Station> StationsOf(const Function& function, const ResumePoint& step) {
  constexpr int kMostCopies = 8;  // Each branch that binds a variable doubles them.
  constexpr int kMostExits = 32;  // Each gets resume code, with a copy of the function.
  int exits = 0;
  std::vector<Station> stations;
  absl::flat_hash_map<std::string, int> indices;
  absl::flat_hash_map<uint32_t, int> copies;
  const auto arrive = [&](ResumePoint point, bool may_run) {
    ResumePoint running = point;
    running.set_kind(ResumePoint::STEP);
    if (may_run && (indices.contains(CanonicalBytes(running)) ||
                    (exits < kMostExits && ++copies[point.instruction()] <= kMostCopies)))
      point = std::move(running);
    const auto [entry, is_new] = indices.try_emplace(CanonicalBytes(point), stations.size());
    exits += is_new && point.kind() != ResumePoint::STEP ? 1 : 0;
    if (is_new) stations.push_back({std::move(point)});
    ++stations[entry->second].arrivals;
    return entry->second;
  };
  const auto follow = [&](size_t from, bool jumped) {
    const ResumePoint point = PointAfterStep(function, stations[from].point, jumped);
    return arrive(point, std::ranges::binary_search(step.interlude(), point.instruction()));
  };

  ResumePoint first = step;
  first.clear_interlude();
  arrive(first, /*may_run=*/true);
  for (size_t index = 0; index < stations.size(); ++index) {
    if (stations[index].point.kind() != ResumePoint::STEP) continue;
    const Instruction& instruction = function.instructions[stations[index].point.instruction()];
    const int next = FallsThrough(instruction) ? follow(index, /*jumped=*/false) : -1;
    const int target = CanJump(instruction) ? follow(index, /*jumped=*/true) : -1;
    stations[index].next = next;
    stations[index].target = target;
  }
  return stations;
}

ResumePoint PointAfterStepInto(const Function& function, const ResumePoint& step) {
  ResumePoint next = step;
  next.set_kind(function.instructions[step.instruction()].in_loop ? ResumePoint::INLINED_LOOP_BODY
                                                                  : ResumePoint::INLINED_CALL);
  return next;
}

absl::StatusOr<std::vector<ResumePoint>> SuccessorsOf(const Function& function,
                                                      const ResumePoint& point) {
  RETURN_IF_ERROR(CheckPoint(function, point));
  std::vector<ResumePoint> points;
  if (point.kind() == ResumePoint::STEP_INTO) {
    points.push_back(PointAfterStepInto(function, point));
  } else if (point.kind() == ResumePoint::STEP) {
    for (Station& station : StationsOf(function, point)) {
      if (station.point.kind() != ResumePoint::STEP) points.push_back(std::move(station.point));
    }
  }
  return points;
}

}  // namespace sotd::pycode
