// The stack, constants, locals, cells, globals, and the names of a class body.

#include <algorithm>

#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/exceptions.h"

namespace sotd::simulator {
namespace {

constexpr std::string_view kContents = "cell.cell_contents";

Value Bound(const Execution& x, Value value) {
  if (value != nullptr) return value;
  const bool is_free = x.frame.decoded->slots[x.arg()].kind == bytecode::Slot::kFree;
  Raise(x.m, is_free ? "NameError" : "UnboundLocalError");
}

void CopyFreeVars(const Execution& x) {
  const Value closure = x.m.GetField(x.frame.function, "function.__closure__");
  int64_t index = 0;
  for (size_t slot = 0; slot < x.frame.slots.size(); ++slot) {
    if (x.frame.decoded->slots[slot].kind == bytecode::Slot::kFree) {
      x.frame.slots[slot] = Present(ItemAt(x.m, closure, index++));
    }
  }
}

Value Namespace(const Execution& x, std::string_view field) {
  const Value dict = x.m.GetField(x.frame.function, field);
  if (x.m.TypeNameOf(dict) != "dict") Refuse(Reason::kUnsupportedCode, "globals of another type");
  return dict;
}

Value Globals(const Execution& x) { return Namespace(x, "function.__globals__"); }

Value ClassNamespace(const Execution& x) {
  if (x.frame.names == nullptr) Refuse(Reason::kUnsupportedCode, "the body of a module");
  return x.frame.names;
}

void LoadGlobal(const Execution& x) {
  const Value name = x.m.Text(x.name());
  Value value = Find(x.m, Globals(x), name);
  if (value == nullptr) value = Find(x.m, Namespace(x, "function.__builtins__"), name);
  if (value == nullptr) Raise(x.m, "NameError");
  x.Push(value);
}

void LoadKeyOrGlobal(const Execution& x, Value names) {
  const Value value = Find(x.m, names, x.m.Text(x.name()));
  value == nullptr ? LoadGlobal(x) : x.Push(value);
}

void LoadKeyOrCell(const Execution& x, Value names) {
  const Value value = Find(x.m, names, x.m.Text(x.frame.decoded->slots[x.arg()].name));
  x.Push(value == nullptr ? Bound(x, x.m.GetField(x.slot(), kContents)) : value);
}

void AddClassBodyOpcodes(Handlers& on) {
  on[Opcode::kLoadBuildClass] = [](const Execution& x) {
    x.Push(Present(Find(x.m, Namespace(x, "function.__builtins__"), x.m.Text("__build_class__"))));
  };
  on[Opcode::kLoadNamespace] = [](const Execution& x) { x.Push(ClassNamespace(x)); };
  on[Opcode::kLoadName] = [](const Execution& x) { LoadKeyOrGlobal(x, ClassNamespace(x)); };
  on[Opcode::kLoadKeyOrGlobal] = [](const Execution& x) { LoadKeyOrGlobal(x, x.Pop()); };
  on[Opcode::kLoadNameOrCell] = [](const Execution& x) { LoadKeyOrCell(x, ClassNamespace(x)); };
  on[Opcode::kLoadKeyOrCell] = [](const Execution& x) { LoadKeyOrCell(x, x.Pop()); };
  on[Opcode::kStoreName] = [](const Execution& x) {
    Insert(x.m, ClassNamespace(x), x.m.Text(x.name()), x.Pop());
  };
  on[Opcode::kDeleteName] = [](const Execution& x) {
    Present(Remove(x.m, ClassNamespace(x), x.m.Text(x.name())));
  };
}

}  // namespace

void AddVariableOpcodes(Handlers& on) {
  AddClassBodyOpcodes(on);
  on[Opcode::kNop] = on[Opcode::kResume] = [](const Execution&) {};
  on[Opcode::kPop] = [](const Execution& x) { x.Drop(1); };
  on[Opcode::kPushNull] = [](const Execution& x) { x.Push(nullptr); };
  on[Opcode::kCopy] = [](const Execution& x) { x.Push(x.Peek(x.arg())); };
  on[Opcode::kSwap] = [](const Execution& x) { std::swap(x.Peek(), x.Peek(x.arg())); };
  on[Opcode::kRotate] = [](const Execution& x) {
    const auto end = x.frame.stack.end();
    std::rotate(end - x.arg(), end - 1, end);
  };

  on[Opcode::kLoadConst] = [](const Execution& x) {
    x.Push(x.m.ConstantOfCode(x.frame.code, x.arg()));
  };
  on[Opcode::kLoadLocal] = [](const Execution& x) { x.Push(Bound(x, x.slot())); };
  on[Opcode::kStoreLocal] = [](const Execution& x) {
    x.slot() = x.Peek();
    x.Drop(1);
  };
  on[Opcode::kDeleteLocal] = [](const Execution& x) { Bound(x, std::exchange(x.slot(), nullptr)); };
  on[Opcode::kTakeLocal] = [](const Execution& x) { x.Push(std::exchange(x.slot(), nullptr)); };

  on[Opcode::kMakeCell] = [](const Execution& x) {
    x.slot() = x.m.Record("cell", {{"cell_contents", x.slot()}});
  };
  on[Opcode::kCopyFreeVars] = CopyFreeVars;
  on[Opcode::kLoadCell] = [](const Execution& x) {
    x.Push(Bound(x, x.m.GetField(x.slot(), kContents)));
  };
  on[Opcode::kStoreCell] = [](const Execution& x) {
    x.m.SetField(x.slot(), x.m.Named(kContents), x.Pop());
  };
  on[Opcode::kDeleteCell] = [](const Execution& x) {
    Bound(x, x.m.GetField(x.slot(), kContents));
    x.m.SetField(x.slot(), x.m.Named(kContents), nullptr);
  };

  on[Opcode::kLoadGlobal] = LoadGlobal;
  on[Opcode::kStoreGlobal] = [](const Execution& x) {
    Insert(x.m, Globals(x), x.m.Text(x.name()), x.Pop());
  };
  on[Opcode::kDeleteGlobal] = [](const Execution& x) {
    if (Remove(x.m, Globals(x), x.m.Text(x.name())) == nullptr) Raise(x.m, "NameError");
  };
}

}  // namespace sotd::simulator
