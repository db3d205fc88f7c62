#include "translator/simulator/opcodes/handlers.h"

namespace sotd::simulator {

Value Execution::Pop() const {
  const Value value = Peek();
  if (value == nullptr) Refuse(Reason::kUnsupportedCode, "a NULL is used as a value");
  frame.stack.pop_back();
  return value;
}

Values Execution::Pop(int count) const {
  Values values(count);
  for (auto value = values.rbegin(); value != values.rend(); ++value) *value = Pop();
  return values;
}

void Execution::PushCallable(Value callable) const {
  const bool is_null_below =
      frame.decoded->dialect->null_slot == bytecode::NullSlot::kBelowCallable;
  Push(is_null_below ? nullptr : callable);
  Push(is_null_below ? callable : nullptr);
}

void Execute(const Execution& x) {
  static Handlers handlers = [] {
    Handlers on;
    AddVariableOpcodes(on);
    AddExpressionOpcodes(on);
    AddContainerOpcodes(on);
    AddCallOpcodes(on);
    AddControlOpcodes(on);
    AddExceptionOpcodes(on);
    AddPatternOpcodes(on);
    return on;
  }();
  const Handlers::Handler handler = handlers[x.instruction.opcode];
  if (handler == nullptr) {
    Refuse(Reason::kUnsupportedCode, std::string(bytecode::NameOf(x.instruction.opcode)));
  }
  handler(x);
}

}  // namespace sotd::simulator
