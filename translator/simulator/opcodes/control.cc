// Jumps, loops, returns and yields.

#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/generators.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/loops.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

using bytecode::Condition;

// (value -- )
void JumpIf(const Execution& x) {
  const auto condition = x.instruction.As<Condition>();
  const Value value = x.Pop();
  const bool is_taken = condition == Condition::kTrue || condition == Condition::kFalse
                            ? Truth(x.m, value) == (condition == Condition::kTrue)
                            : x.m.IsNone(value) == (condition == Condition::kNone);
  if (is_taken) x.Jump();
}

// (iterator -- iterator item), or (iterator -- ) and jumps
void ForIter(const Execution& x) {
  TakeOverLoop(x.m, x.Peek());
  if (const Value item = Next(x.m, x.Peek())) {
    if (auto* iterator = x.m.As<Iterator>(x.Peek())) iterator->is_looping = true;
    return x.Push(item);
  }
  x.Drop(1);
  x.Jump();
}

void Leave(const Execution& x, Frame::Exit exit, Value result) {
  if (exit == Frame::Exit::kYield) x.m.NoteChange();
  x.frame.exit = exit;
  x.frame.result = result;
}

// (iterator sent -- iterator)
Resumption Delegate(const Execution& x) {
  const Value sent = x.Pop();
  if (x.m.As<Generator>(x.Peek()) != nullptr) return Send(x.m, x.Peek(), sent);
  // A Python iterator can return a value through its StopIteration.
  if (x.m.As<Iterator>(x.Peek()) == nullptr || !x.m.IsNone(sent)) {
    Refuse(Reason::kOpaqueIterator, "`yield from`");
  }
  const Value item = Next(x.m, x.Peek());
  return {item == nullptr ? x.m.None() : item, item == nullptr};
}

}  // namespace

void AddControlOpcodes(Handlers& on) {
  on[Opcode::kJump] = [](const Execution& x) { x.Jump(); };
  on[Opcode::kJumpIf] = JumpIf;
  on[Opcode::kGetIter] =
      on[Opcode::kGetYieldFromIter] = [](const Execution& x) { x.Push(GetIterator(x.m, x.Pop())); };
  on[Opcode::kForIter] = ForIter;
  on[Opcode::kReturn] = [](const Execution& x) { Leave(x, Frame::Exit::kReturn, x.Pop()); };

  on[Opcode::kStartGenerator] = [](const Execution&) {};
  on[Opcode::kYield] = [](const Execution& x) { Leave(x, Frame::Exit::kYield, x.Pop()); };
  on[Opcode::kYieldFrom] = [](const Execution& x) {
    const Resumption inner = Delegate(x);
    if (inner.is_finished) {
      x.Peek() = inner.value;
    } else {
      x.frame.next = x.frame.current;
      Leave(x, Frame::Exit::kYield, inner.value);
    }
  };
  on[Opcode::kSend] = [](const Execution& x) {
    const Resumption inner = Delegate(x);
    if (inner.is_finished) x.Jump();
    if (inner.is_finished && x.arg() == 0) x.Drop(1);
    x.Push(inner.value);
  };
  on[Opcode::kEndSend] = [](const Execution& x) {
    const Value result = x.Pop();
    x.Peek() = result;
  };
}

}  // namespace sotd::simulator
