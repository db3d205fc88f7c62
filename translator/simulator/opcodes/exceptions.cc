// `raise`, `try` and `with`. Machine::Unwind takes an exception to its handler.

#include "translator/simulator/protocols/exceptions.h"

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/calls.h"

namespace sotd::simulator {
namespace {

// ([exception [cause]] -- )
void RaiseStatement(const Execution& x) {
  Machine& m = x.m;
  if (x.arg() == 0) RaiseObject(m, Present(m.HandledException()));
  if (x.arg() == 2) {
    // Reading `__cause__` is refused, so it need not be kept.
    const Value cause = x.Pop();
    if (!m.IsNone(cause) && !IsA(m, cause, "BaseException")) Refuse(Reason::kRaises);
  }
  RaiseObject(m, x.Pop());
}

// (manager -- bound_exit result)
void EnterWith(const Execution& x) {
  const Value manager = x.Pop();
  const Value type = x.m.TypeOf(manager);
  const Value enter = Present(Lookup(x.m, type, "__enter__"));
  x.Push(Present(Bind(x.m, Present(Lookup(x.m, type, "__exit__")), manager, type)));
  x.Push(CallBound(x.m, enter, manager, {}));
}

void CallExit(const Execution& x, Value exit, Value exception) {
  x.Push(Call(x.m, exit,
              {{x.m.TypeOf(exception), exception,
                x.m.GetField(exception, "BaseException.__traceback__")}}));
}

void EndHandling(const Execution& x, int saved_values) {
  x.Drop(saved_values);
  if (!x.frame.handling.empty()) x.frame.handling.pop_back();
}

}  // namespace

void AddExceptionOpcodes(Handlers& on) {
  on[Opcode::kRaise] = RaiseStatement;
  on[Opcode::kEnterWith] = EnterWith;
  on[Opcode::kBeginHandling] = [](const Execution& x) {
    const Value exception = x.Pop();
    x.frame.handling.push_back({exception, x.frame.stack.size()});
    x.Push(x.m.None());
    x.Push(exception);
  };
  on[Opcode::kEndHandling] = [](const Execution& x) { EndHandling(x, 1); };
  on[Opcode::kMatchException] = [](const Execution& x) {
    const Value pattern = x.Pop();
    x.Push(x.m.Bool(Catches(x.m, pattern, x.m.TypeOf(x.Peek()))));
  };
  on[Opcode::kReraise] = [](const Execution& x) { RaiseObject(x.m, x.Pop()); };
  on[Opcode::kExitWithException] = [](const Execution& x) {
    CallExit(x, x.Peek(4) != nullptr ? x.Peek(4) : x.Peek(5), x.Peek());
  };

  on[Opcode::kSetupBlock] = on[Opcode::kPopBlock] = [](const Execution&) {};
  on[Opcode::kJumpIfNoMatch] = [](const Execution& x) {
    const Values classes = x.Pop(2);
    if (!Catches(x.m, classes[1], classes[0])) x.Jump();
  };
  on[Opcode::kEndHandlingTriple] = [](const Execution& x) { EndHandling(x, 3); };
  on[Opcode::kReraiseTriple] = [](const Execution& x) { RaiseObject(x.m, x.Pop(3)[1]); };
  on[Opcode::kExitWithTriple] = [](const Execution& x) { CallExit(x, x.Peek(7), x.Peek(2)); };
}

}  // namespace sotd::simulator
