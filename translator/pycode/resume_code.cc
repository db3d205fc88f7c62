// Resume code has three parts: a prologue that rebuilds the frame from a list of values; then one
// instruction or an interlude, and a new Suspension, or a jump into the body, as the point's kind
// says; then a copy of the whole original body, from which the assembler drops what cannot be
// reached.
#include "translator/pycode/resume_code.h"

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "base/helpers.h"
#include "base/status_macros.h"
#include "translator/bytecode/builder.h"
#include "translator/pycode/resume_points.h"

namespace sotd::pycode {
namespace {

class ResumeWriter {
  using Function = bytecode::Function;
  using Handler = bytecode::Handler;
  using Instruction = bytecode::Instruction;
  using Label = bytecode::Builder::Label;
  using Slot = bytecode::Slot;
  using enum bytecode::Opcode;

 public:
  ResumeWriter(const Function& function, const v1::ResumePoint& point)
      : function_(function),
        point_(point),
        index_(static_cast<int>(point.instruction())),
        instruction_(function.instructions[index_]),
        added_slots_(function.slots.empty() || !function.slots[0].IsVariable() ? 1 : 0),
        code_(Outline()) {
    // The id of each instruction's label is its index, so targets need no translation.
    for (size_t i = 0; i < function.instructions.size(); ++i) code_.NewLabel();
    for (const Instruction& instruction : function.instructions) {
      if (instruction.in_handler && instruction.position)
        handler_lines_.insert(instruction.position->line);
    }
  }

  absl::StatusOr<v1::Code> Write() && {
    EnterFrame();
    code_.SetPosition(instruction_.position);
    RestoreStack();
    RestoreSlots();
    // On the way into a `finally` or an `__exit__`, an error would skip them.
    const bool admits_at_once =
        !AwaitsCallee(point_) && (FollowsCall() || !IsCleanup(instruction_));
    if (admits_at_once) AdmitDeferredError(FollowsCall() ? index_ - 1 : index_);
    if (point_.kind() == v1::ResumePoint::STEP) {
      Steps();
    } else if (point_.kind() == v1::ResumePoint::STEP_INTO) {
      ResumeCallee();
      Suspend(PointAfterStepInto(function_, point_));
    } else if (AwaitsCallee(point_)) {
      ResumeCallee();
      FinishInstruction();
      code_.Jump({index_ + 1});
    } else {
      code_.Jump({index_});
    }
    for (int index = 0; index < std::ssize(function_.instructions); ++index) {
      code_.Bind({index});
      if (!admits_at_once && EndsInterruptibleTurn(index)) {
        code_.SetPosition(function_.instructions[index].position);
        AdmitDeferredError(index);
      }
      CopyInstruction(function_.instructions[index]);
    }
    return std::move(code_).Finish();
  }

 private:
  // The list of values arrives in the first variable, and is gone before the user's code runs. So
  // locals() shows nothing new, and super() finds `self` where it looks for it.
  static constexpr int kListSlot = 0;

  Function Outline() const {
    Function outline = function_;
    outline.argument_count = 1;
    outline.positional_only_count = outline.keyword_only_count = 0;
    outline.flags &= ~(bytecode::kVarArgs | bytecode::kVarKeywords | bytecode::kGenerator);
    outline.slots.insert(outline.slots.begin(), added_slots_, Slot{".values"});
    for (int index = 0; index < outline.own_constant_count; ++index) {
      outline.constants[index] = Constant(Constant::Original{index});
    }
    return outline;
  }

  // RestoreSlots replaces the cells that are made here. They are made all the same, since CPython
  // treats a slot as a cell only if the code has a MAKE_CELL for it.
  void EnterFrame() {
    const auto free_count = std::ranges::count(function_.slots, Slot::kFree, &Slot::kind);
    if (free_count > 0) code_.Emit(kCopyFreeVars, static_cast<int>(free_count));
    for (int slot = 0; slot < std::ssize(function_.slots); ++slot) {
      if (IsOwnCell(slot)) code_.Emit(kMakeCell, added_slots_ + slot);
    }
    if (std::ranges::count(function_.instructions, kResume, &Instruction::opcode) > 0) {
      code_.Emit(kResume);
    }
  }

  void RestoreStack() {
    std::vector<Handler> blocks = BlocksAt(instruction_);
    int64_t value = std::ranges::count(point_.bound_slots(), true);
    for (int depth = 0;; ++depth) {
      for (; !blocks.empty() && blocks.back().depth == depth; blocks.pop_back()) {
        code_.Emit({.opcode = kSetupBlock, .target = blocks.back().target});
      }
      if (depth == point_.stack_nulls_size()) return;
      if (point_.stack_nulls(depth)) {
        code_.Emit(kPushNull);
      } else {
        LoadList();
        code_.LoadConst(Constant::Int(value++));
        code_.Emit(kLoadItem);
      }
    }
  }

  void RestoreSlots() {
    const auto on_stack = static_cast<int>(std::ranges::count(point_.stack_nulls(), false));
    LoadList();
    code_.Emit(kUnpack,
               static_cast<int>(std::ranges::count(point_.bound_slots(), true)) + on_stack);
    LoadList();
    code_.LoadConst(Constant());
    code_.Emit(kCopy, 1);
    code_.Emit(kBuildSlice, 2);
    code_.Emit(kDeleteItem);

    if (added_slots_ > 0) code_.Emit(kDeleteLocal, kListSlot);
    for (int slot = 0; slot < point_.bound_slots_size(); ++slot) {
      if (function_.slots[slot].kind == Slot::kFree) {
        code_.Emit(kPop);  // The closure holds the same cell.
      } else if (point_.bound_slots(slot)) {
        code_.StoreLocal(added_slots_ + slot);
      } else if (IsOwnCell(slot) || added_slots_ + slot == kListSlot) {
        code_.Emit(kDeleteLocal, added_slots_ + slot);
      }
    }
    for (int i = 0; i < on_stack; ++i) code_.Emit(kPop);
  }

  bool FollowsCall() const {
    return point_.kind() == v1::ResumePoint::AFTER_CALL && index_ > 0 &&
           function_.instructions[index_ - 1].opcode == kCall;
  }

  // Raises what a signal handler raised while the frame was suspended, such as a KeyboardInterrupt.
  // It does so under the handler that CPython would use at that instruction.
  void AdmitDeferredError(int index) {
    const Instruction& instruction = function_.instructions[index];
    // Some Pythons leave a loop's jump back out of the `try` that holds the loop.
    const bool jumps_back = instruction.opcode == kJump && instruction.target <= index;
    code_.SetHandler(function_.instructions[jumps_back ? instruction.target : index].handler);
    code_.LoadConst(Constant());
    SubscriptByTop(helpers::native::kResume);
    code_.Emit(kPop);
    code_.SetHandler(std::nullopt);
  }

  // Whether it ends a turn of a loop that an error from before the resume point may leave. The loop
  // of a cleanup that is still to come must run whole.
  bool EndsInterruptibleTurn(int index) const {
    const Instruction& jump = function_.instructions[index];
    if (!CanJump(jump) || jump.target > index) return false;
    const Instruction& head = function_.instructions[jump.target];
    if (head.in_handler != jump.in_handler) return false;  // It only leaves a handler.
    return (jump.target <= index_ && index_ <= index) || !IsCleanup(head);
  }

  // Whether it belongs to a `finally` or to the exit of a `with`. CPython compiles those lines
  // twice, and the second copy lies in an exception handler.
  bool IsCleanup(const Instruction& instruction) const {
    return !instruction.position || handler_lines_.contains(instruction.position->line);
  }

  void Steps() {
    const std::vector<Station> stations = StationsOf(function_, point_);
    std::vector<std::optional<Label>> labels(stations.size());
    std::vector<std::pair<Label, int>> jumps = {{code_.NewLabel(), 0}};
    while (!jumps.empty()) {
      auto [jumped, index] = jumps.back();
      jumps.pop_back();
      code_.Bind(jumped);
      for (; index >= 0; index = stations[index].next) {
        const Station& station = stations[index];
        if (station.point.kind() != v1::ResumePoint::STEP) {
          code_.SetHandler(std::nullopt);
          Suspend(station.point);
          break;
        }
        // A signal's exception at a jump back goes to the handler of the jump or, in some Pythons,
        // to that of the instruction before its target.
        code_.SetHandler(instruction_.handler);
        std::optional<Label>& label = labels[index];
        if (label) {
          code_.Jump(*label);
          break;
        }
        if (station.arrivals > 1) {
          code_.Emit(kNop);
          code_.Bind(label.emplace(code_.NewLabel()));
        }
        Instruction step = function_.instructions[station.point.instruction()];
        if (CanJump(step))
          step.target = jumps.emplace_back(code_.NewLabel(), station.target).first.id;
        Step(std::move(step));
      }
    }
  }

  void Step(Instruction step) {
    const bool loads_method = LoadsMethod(step);
    // Whether a real method load leaves a NULL is known only when it runs.
    if (step.opcode == kLoadMethod) step.opcode = kLoadAttr;
    if (step.opcode == kLoadSuperMethod) step.opcode = kLoadSuperAttr;
    CopyInstruction(step);
    if (step.opcode == kLoadSpecial) {
      code_.SetHandler(std::nullopt);
      BindCallSlots();
    }
    if (loads_method) code_.AddNullToCallable();
  }

  // (callable self|NULL -- bound_callable)
  // No instruction tests for a NULL, but a call skips one. So this calls `slice` on the two slots,
  // reversed: it gets one argument or two, and the result's `start` is None or `self`.
  void BindCallSlots() {
    const Label unbound = code_.NewLabel();
    const Label done = code_.NewLabel();
    code_.Emit(kSwap, 2);
    CallOnTop("slice", 2);
    code_.Emit(kCopy, 1);
    code_.LoadAttr("stop");
    code_.Emit(kSwap, 2);
    code_.LoadAttr("start");
    code_.Emit(kCopy, 1);
    code_.JumpIf(bytecode::Condition::kNone, unbound);
    code_.Emit(kSwap, 2);
    code_.LoadAttr("__get__");
    code_.Emit(kSwap, 2);
    code_.Emit({.opcode = kCall, .two_call_slots = true});
    code_.Jump(done);
    code_.Bind(unbound);
    code_.Emit(kPop);
    code_.Bind(done);
  }

  void ResumeCallee() {
    code_.SetHandler(instruction_.handler);
    if (instruction_.opcode == kYield) {
      CallOnTop(helpers::scripts::kReceive, 1);
    } else {
      SubscriptByTop(helpers::native::kResume);
    }
    code_.SetHandler(std::nullopt);
  }

  // Turns the callee's result into what the instruction would have left on the stack.
  void FinishInstruction() {
    if (LoadsMethod(instruction_)) code_.AddNullToCallable();
    if (EffectOf(instruction_).pushes == 0) code_.Emit(kPop);
    if (instruction_.opcode == kEnterWith && instruction_.target != bytecode::kNoTarget) {
      code_.Emit({.opcode = kSetupBlock, .arg = 1, .target = instruction_.target});
    }
  }

  // Returns the Suspension of `next`, which describes the frame as it now is.
  void Suspend(const v1::ResumePoint& next) {
    const size_t blocks = BlocksAt(function_.instructions[next.instruction()]).size();
    for (size_t i = 0; i < blocks; ++i) code_.Emit(kPopBlock);

    int bound = 0;
    for (int slot = 0; slot < next.bound_slots_size(); ++slot) {
      if (!next.bound_slots(slot)) continue;
      code_.LoadLocal(added_slots_ + slot);
      ++bound;
    }
    code_.Emit(kBuildList, bound);
    CollectStack(next);
    code_.LoadConst(Constant(Constant::Bytes{CanonicalBytes(next)}));
    code_.Emit(kSwap, 2);
    code_.Emit(kBuildTuple, 2);
    SubscriptByTop(helpers::native::kSuspension);
    code_.Emit(kReturn);
  }

  // (stack... list -- list) Appends the stack's values to the list.
  void CollectStack(const v1::ResumePoint& next) {
    int values = 0;
    for (int depth = next.stack_nulls_size() - 1; depth >= 0; --depth) {
      if (!next.stack_nulls(depth)) {
        ++values;
        continue;
      }
      // Lifts the NULL over the values and the list. Only a store can take it off the stack.
      for (int place = 2; place <= values + 2; ++place) code_.Emit(kSwap, place);
      code_.StoreLocal(kListSlot);
    }
    if (values == 0) return;
    code_.Emit(kRotate, values + 1);
    code_.Emit(kBuildTuple, values);
    code_.Emit(kListExtend, 1);
  }

  // (arguments... -- result) The first argument serves as the second call slot.
  void CallOnTop(const char* callable, int count) {
    code_.LoadConst(Constant::Name(callable));
    code_.Emit(kRotate, count + 1);
    code_.Emit({.opcode = kCall, .arg = count - 1, .two_call_slots = true});
  }

  // (key -- result) A call after which no signal handler runs; see native/dispatch/subscripts.h.
  void SubscriptByTop(const char* type) {
    code_.LoadConst(Constant::Name(type));
    code_.Emit(kSwap, 2);
    code_.Emit(kLoadItem);
  }

  void CopyInstruction(Instruction instruction) {
    // A generator is resumed only after its last yield, as a plain function. These become no-ops.
    if (instruction.opcode == kStartGenerator || instruction.opcode == kYield ||
        instruction.opcode == kYieldFrom) {
      instruction = {.position = instruction.position, .handler = instruction.handler};
    }
    const bytecode::Operand operand = OperandOf(instruction.opcode);
    if (operand == bytecode::Operand::kSlot || operand == bytecode::Operand::kCellSlot) {
      instruction.arg += added_slots_;
    }
    code_.SetPosition(instruction.position);
    code_.SetHandler(instruction.handler);
    code_.Emit(std::move(instruction));
  }

  void LoadList() {
    code_.Emit(added_slots_ == 0 && IsOwnCell(0) ? kLoadCell : kLoadLocal, kListSlot);
  }

  bool IsOwnCell(int slot) const {
    return function_.slots[slot].IsCell() && function_.slots[slot].kind != Slot::kFree;
  }

  // The interpreter's block stack, innermost first, if it keeps one.
  std::vector<Handler> BlocksAt(const Instruction& instruction) const {
    std::vector<Handler> blocks;
    for (const Instruction* inner = &instruction;
         inner->handler && inner->handler->entry == Handler::kTriples;
         inner = &function_.instructions[inner->handler->target]) {
      blocks.push_back(*inner->handler);
    }
    return blocks;
  }

  const Function& function_;
  const v1::ResumePoint& point_;
  const int index_;
  const Instruction& instruction_;
  const int added_slots_;  // 1 if the function has no variable to receive the list in.
  std::set<int> handler_lines_;
  bytecode::Builder code_;
};

std::vector<v1::ResumePoint> ShortcutsOf(const bytecode::Function& function,
                                         const v1::ResumePoint& point) {
  using bytecode::Condition;
  if (point.kind() == v1::ResumePoint::STEP_INTO) return {PointAfterStepInto(function, point)};
  const bytecode::Instruction& branch = function.instructions[point.instruction()];
  if (point.kind() != v1::ResumePoint::STEP || !point.interlude().empty() ||
      branch.opcode != bytecode::Opcode::kJumpIf)
    return {};
  const std::vector<Station> stations = StationsOf(function, point);
  const v1::ResumePoint& next = stations[stations[0].next].point;
  const v1::ResumePoint& target = stations[stations[0].target].point;
  if (branch.As<Condition>() == Condition::kFalse) return {target, next};
  if (branch.As<Condition>() == Condition::kTrue) return {next, target};
  return {};
}

}  // namespace

absl::StatusOr<v1::ResumeCode> GenerateResumeCode(const bytecode::Function& function,
                                                  const v1::ResumePoint& point) {
  RETURN_IF_ERROR(CheckPoint(function, point));
  v1::ResumeCode resume;
  resume.set_point(CanonicalBytes(point));
  ASSIGN_OR_RETURN(*resume.mutable_code(), ResumeWriter(function, point).Write());
  for (int slot = 0, value = 0; slot < point.bound_slots_size(); ++slot) {
    if (function.slots[slot].kind == bytecode::Slot::kFree) resume.add_closure(value);
    if (point.bound_slots(slot)) ++value;
  }
  for (const v1::ResumePoint& after : ShortcutsOf(function, point))
    resume.add_shortcuts(CanonicalBytes(after));
  return resume;
}

}  // namespace sotd::pycode
