// Attributes, items, operators and formatted strings.

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// (super class self -- )
Value SuperAttribute(const Execution& x) {
  const Values operands = x.Pop(3);
  const bool is_explicit = x.instruction.second != 0 || x.m.NameOf(operands[0]) == "super";
  const Arguments arguments = is_explicit ? Arguments{{operands[1], operands[2]}} : Arguments{};
  return GetAttribute(x.m, Call(x.m, operands[0], arguments), x.name());
}

// Whether this is like `self.steps += 1`: in place, by a constant, and stored outside the frame.
// The next call will find another number there, so it is best made a symbol at once.
bool UpdatesCounter(const Execution& x, Value amount) {
  const bool is_constant = !amount->source && amount->type == nullptr;
  return x.instruction.second != 0 && is_constant &&
         x.frame.decoded->instructions[x.frame.next].opcode != Opcode::kStoreLocal;
}

Value Converted(const Execution& x, Value value) {
  switch (x.instruction.As<bytecode::Conversion>()) {
    case bytecode::Conversion::kStr:
      return Str(x.m, value);
    case bytecode::Conversion::kRepr:
      return Repr(x.m, value);
    case bytecode::Conversion::kAscii:
      return Call(x.m, x.m.Named("ascii"), {{value}});
    default:
      return value;
  }
}

}  // namespace

void AddExpressionOpcodes(Handlers& on) {
  on[Opcode::kLoadAttr] = [](const Execution& x) { x.Push(GetAttribute(x.m, x.Pop(), x.name())); };
  on[Opcode::kLoadMethod] = [](const Execution& x) {
    x.PushCallable(GetAttribute(x.m, x.Pop(), x.name()));
  };
  on[Opcode::kLoadSuperAttr] = [](const Execution& x) { x.Push(SuperAttribute(x)); };
  on[Opcode::kLoadSuperMethod] = [](const Execution& x) { x.PushCallable(SuperAttribute(x)); };
  on[Opcode::kLoadSpecial] = [](const Execution& x) {
    const Value owner = x.Pop();
    const Value type = x.m.TypeOf(owner);
    x.PushCallable(Present(Bind(x.m, Present(Lookup(x.m, type, x.name())), owner, type)));
  };
  on[Opcode::kStoreAttr] = [](const Execution& x) {
    const Values operands = x.Pop(2);
    SetAttribute(x.m, operands[1], x.name(), operands[0]);
  };
  on[Opcode::kDeleteAttr] = [](const Execution& x) {
    SetAttribute(x.m, x.Pop(), x.name(), nullptr);
  };

  on[Opcode::kLoadItem] = [](const Execution& x) {
    const Values operands = x.Pop(2);
    x.Push(GetItem(x.m, operands[0], operands[1], Tail::kYes));
  };
  on[Opcode::kStoreItem] = [](const Execution& x) {
    const Values operands = x.Pop(3);
    SetItem(x.m, operands[1], operands[2], operands[0]);
  };
  on[Opcode::kDeleteItem] = [](const Execution& x) {
    const Values operands = x.Pop(2);
    SetItem(x.m, operands[0], operands[1], nullptr);
  };

  on[Opcode::kUnary] = [](const Execution& x) {
    x.Push(Unary(x.m, x.instruction.As<UnaryOperator>(), x.Pop()));
  };
  on[Opcode::kBinary] = [](const Execution& x) {
    const Values operands = x.Pop(2);
    if (UpdatesCounter(x, operands[1])) x.m.ExpectToVary(operands[0]);
    x.Push(Binary(x.m, x.instruction.As<BinaryOperator>(), operands[0], operands[1],
                  x.instruction.second != 0));
  };
  on[Opcode::kCompare] = [](const Execution& x) {
    const Values operands = x.Pop(2);
    x.Push(Compare(x.m, x.instruction.As<Comparison>(), operands[0], operands[1]));
  };

  on[Opcode::kConvert] = [](const Execution& x) { x.Push(Converted(x, x.Pop())); };
  on[Opcode::kFormat] = [](const Execution& x) {
    const Value spec = x.instruction.second != 0 ? x.Pop() : x.m.Text("");
    x.Push(Format(x.m, Converted(x, x.Pop()), spec));
  };
  on[Opcode::kBuildString] = [](const Execution& x) { x.Push(Concatenate(x.m, x.Pop(x.arg()))); };
}

}  // namespace sotd::simulator
