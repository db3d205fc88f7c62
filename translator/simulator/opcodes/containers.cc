// Displays, comprehensions and unpacking.

#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"

namespace sotd::simulator {
namespace {

// (iterable -- last ... first)
void Unpack(const Execution& x) {
  const Value iterator = GetIterator(x.m, x.Pop());
  Values items;
  while (std::ssize(items) <= x.arg()) {
    const Value item = Next(x.m, iterator);
    if (item == nullptr) break;
    items.push_back(item);
  }
  if (std::ssize(items) != x.arg()) Raise(x.m, "ValueError");
  x.frame.stack.insert(x.frame.stack.end(), items.rbegin(), items.rend());
}

// (iterable -- last ... list ... first)
void UnpackStar(const Execution& x) {
  const Values items = Collect(x.m, x.Pop());
  const int after = x.instruction.second;
  if (std::ssize(items) < x.arg() + after) Raise(x.m, "ValueError");
  x.frame.stack.insert(x.frame.stack.end(), items.rbegin(), items.rbegin() + after);
  x.Push(x.m.List({items.begin() + x.arg(), items.end() - after}));
  x.frame.stack.insert(x.frame.stack.end(), items.rend() - x.arg(), items.rend());
}

// (dict ... mapping -- dict ...)
void MergeMapping(const Execution& x) {
  const Value mapping = x.Pop();
  const Value dict = x.Peek(x.arg());
  for (const auto& [key, value] : PairsOfMapping(x.m, mapping)) {
    if (x.instruction.opcode == Opcode::kDictMerge && Find(x.m, dict, key) != nullptr) {
      Refuse(Reason::kRaises, "a repeated keyword");
    }
    Insert(x.m, dict, key, value);
  }
}

}  // namespace

void AddContainerOpcodes(Handlers& on) {
  on[Opcode::kBuildTuple] = [](const Execution& x) { x.Push(x.m.Tuple(x.Pop(x.arg()))); };
  on[Opcode::kBuildList] = [](const Execution& x) { x.Push(x.m.List(x.Pop(x.arg()))); };
  on[Opcode::kBuildSet] = [](const Execution& x) {
    const Value set = x.m.Set();
    for (const Value item : x.Pop(x.arg())) Insert(x.m, set, item, x.m.Bool(true));
    x.Push(set);
  };
  on[Opcode::kBuildDict] = [](const Execution& x) {
    const Value dict = x.m.Dict();
    const Values items = x.Pop(2 * x.arg());
    for (size_t i = 0; i < items.size(); i += 2) Insert(x.m, dict, items[i], items[i + 1]);
    x.Push(dict);
  };
  on[Opcode::kBuildKeyedDict] = [](const Execution& x) {
    const Value dict = x.m.Dict();
    const Values keys = ItemsOf(x.m, x.Pop());
    const Values values = x.Pop(x.arg());
    if (keys.size() != values.size()) Refuse(Reason::kRaises);
    for (size_t i = 0; i < keys.size(); ++i) Insert(x.m, dict, keys[i], values[i]);
    x.Push(dict);
  };
  on[Opcode::kBuildSlice] = [](const Execution& x) {
    Values bounds = x.Pop(x.arg());
    bounds.resize(3, x.m.None());
    x.Push(x.m.Slice(bounds[0], bounds[1], bounds[2]));
  };

  on[Opcode::kListAppend] = [](const Execution& x) {
    const Value item = x.Pop();
    Append(x.m, x.Peek(x.arg()), item);
  };
  on[Opcode::kListExtend] = [](const Execution& x) {
    for (const Value item : Collect(x.m, x.Pop())) Append(x.m, x.Peek(x.arg()), item);
  };
  on[Opcode::kSetAdd] = [](const Execution& x) {
    const Value item = x.Pop();
    Insert(x.m, x.Peek(x.arg()), item, x.m.Bool(true));
  };
  on[Opcode::kSetUpdate] = [](const Execution& x) {
    const Value iterable = x.Pop();
    CallNative(x.m, "set.update", {{x.Peek(x.arg()), iterable}});
  };
  on[Opcode::kDictAdd] = [](const Execution& x) {
    const Values pair = x.Pop(2);
    Insert(x.m, x.Peek(x.arg()), pair[0], pair[1]);
  };
  on[Opcode::kDictUpdate] = on[Opcode::kDictMerge] = MergeMapping;
  on[Opcode::kListToTuple] = [](const Execution& x) { x.Push(x.m.Tuple(ItemsOf(x.m, x.Pop()))); };
  on[Opcode::kUnpack] = Unpack;
  on[Opcode::kUnpackStar] = UnpackStar;
}

}  // namespace sotd::simulator
