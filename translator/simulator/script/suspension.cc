#include "translator/simulator/script/suspension.h"

#include <algorithm>

#include "base/digest.h"
#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/libraries.h"
#include "translator/simulator/script/writer.h"

namespace sotd::simulator {
namespace {

// Whether the value at that depth is the iterator of a `for` statement, which no code can reach.
bool DrivesLoop(const Frame& frame, int depth) {
  const Value value = frame.stack[depth];
  const auto* iterator = std::get_if<Iterator>(&value->storage);
  if (iterator == nullptr || !iterator->is_looping || value->source) return false;
  for (int index = 0; index <= frame.current; ++index) {
    const bytecode::Instruction& head = frame.decoded->instructions[index];
    if (head.opcode == bytecode::Opcode::kForIter && head.stack_depth == depth + 1 &&
        head.target > frame.current) {
      return true;
    }
  }
  return false;
}

// Where the callee of the frame's current instruction lies on its stack, or -1.
int DepthOfCallee(const Frame& frame) {
  const bytecode::Instruction& call = frame.instruction();
  if (call.opcode != bytecode::Opcode::kCall && call.opcode != bytecode::Opcode::kCallStar)
    return -1;
  const int base = call.stack_depth - EffectOf(call).pops;
  return frame.stack[base] == nullptr ? base + 1 : base;
}

// Whether the generator ignores what its current yield gives.
bool DropsSentValue(const Frame& frame) {
  int index = frame.current + 1;
  if (frame.decoded->instructions[index].opcode == bytecode::Opcode::kResume) ++index;
  return frame.decoded->instructions[index].opcode == bytecode::Opcode::kPop;
}

// Whether the frame is about to branch on a new tensor, by the methods that Paddle came with.
bool BranchesOnPlainTensor(Machine& m, const Frame& frame) {
  using bytecode::Condition;
  if (frame.instruction().opcode != bytecode::Opcode::kJumpIf) return false;
  const auto condition = frame.instruction().As<Condition>();
  const Value tensor = frame.stack.back();
  const auto is_of_paddle = [&](const char* name) {
    const Value method = Lookup(m, m.TypeOf(tensor), name);
    if (method == nullptr || m.TypeNameOf(method) != "function") return false;
    const Value code = m.GetField(method, "function.__code__");
    m.CodeOf(code);  // Guards it.
    return LibraryFileOf(m, code).starts_with("paddle/");
  };
  return (condition == Condition::kTrue || condition == Condition::kFalse) && !tensor->source &&
         m.As<Tensor>(tensor) != nullptr && is_of_paddle("__bool__") && is_of_paddle("__nonzero__");
}

v1::ResumePoint PointOfKind(v1::ResumePoint::Kind kind) {
  v1::ResumePoint point;
  point.set_kind(kind);
  return point;
}

// The arguments of a Suspension: the resume point, the frame's values, its function and its code.
// `point` is yet to be told about the frame. `top` is pushed on the stack. `recomputer` is the
// depth at which Paddle's `recompute` lies there, if that is the callee: it is wrapped, so that the
// block which it runs is captured.
std::vector<Operand> WriteFrame(Machine& m, const Frame& frame, v1::ResumePoint point,
                                const std::optional<Operand>& top, ScriptWriter& writer,
                                int recomputer = -1) {
  point.set_code_digest(m.CodeOf(frame.code).digest);
  point.set_instruction(frame.current);
  std::vector<Operand> values;
  for (const Value value : frame.slots) {
    point.add_bound_slots(value != nullptr);
    if (value != nullptr) values.push_back(writer.Rebuild(value));
  }
  for (int depth = 0; depth < std::ssize(frame.stack); ++depth) {
    point.add_stack_nulls(frame.stack[depth] == nullptr);
    if (frame.stack[depth] == nullptr) continue;
    Operand value = writer.RebuildPending(frame.stack[depth]);
    if (DrivesLoop(frame, depth)) value = writer.Call(helpers::loops::kLoop, {value});
    // Paddle's way through NumPy would cost more than all the rest of the break.
    if (!top && depth + 1 == std::ssize(frame.stack) && BranchesOnPlainTensor(m, frame))
      value = writer.Call(helpers::native::kAsCondition, {value});
    if (depth == recomputer) value = writer.Call(helpers::blocks::kCapturing, {value});
    values.push_back(std::move(value));
  }
  if (top) {
    point.add_stack_nulls(false);
    values.push_back(*top);
  }
  writer.points().push_back(point);
  return {{.constant = Constant(Constant::Bytes{CanonicalBytes(point)})},
          writer.List(std::move(values)),
          writer.Rebuild(frame.function),
          writer.Rebuild(frame.code)};
}

}  // namespace

Operand SuspendFrames(Machine& m, Reason reason, const std::vector<uint32_t>& interlude,
                      ScriptWriter& writer) {
  // A debugger needs a frame that goes on after the instruction.
  v1::ResumePoint step = PointOfKind(reason == Reason::kDebugger ? v1::ResumePoint::AFTER_CALL
                                                                 : v1::ResumePoint::STEP);
  step.mutable_interlude()->Add(interlude.begin(), interlude.end());
  std::optional<Operand> inner;
  for (auto it = m.frames().rbegin(); it != m.frames().rend(); ++it) {
    const int recomputer = !inner && reason == Reason::kRecompute ? DepthOfCallee(**it) : -1;
    inner = writer.Call(helpers::native::kSuspension,
                        WriteFrame(m, **it, inner ? PointOfKind(v1::ResumePoint::STEP_INTO) : step,
                                   inner, writer, recomputer));
  }
  return inner.value_or(Operand{});
}

void NoteLearnedAxes(Machine& m, v1::Interruption& interruption) {
  uint32_t root = 0;
  for (const Frame* frame : m.frames()) {
    root += 2;  // Its function and its code.
    for (const Value value : frame->slots) {
      if (value == nullptr) continue;
      for (const int axis : m.tensors().LearnedAxesOf(value)) {
        v1::AxisOfRoot& learned = *interruption.add_learned_axes();
        learned.set_root(root);
        learned.set_axis(axis);
      }
      ++root;
    }
    root += frame->stack.size() - std::ranges::count(frame->stack, nullptr);
  }
}

bool CanPause(Machine& m, const Generator& generator) {
  const Frame& frame = *generator.frame;
  return generator.state == Generator::State::kSuspended && generator.creator != nullptr &&
         !frame.instruction().in_handler && frame.decoded->IsLastYield(frame.current) &&
         DropsSentValue(frame) && LibraryFileOf(m, generator.creator->code) == "contextlib.py";
}

Operand Pause(Machine& m, const Generator& generator, ScriptWriter& writer) {
  return writer.Call(helpers::paused::kPause,
                     WriteFrame(m, *generator.frame, PointOfKind(v1::ResumePoint::INLINED_CALL),
                                Operand{}, writer));
}

}  // namespace sotd::simulator
