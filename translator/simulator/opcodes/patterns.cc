// The `match` statement.

#include "absl/container/flat_hash_set.h"
#include "base/helpers.h"
#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/opcodes/handlers.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// Bits of a type's flags.
constexpr int64_t kMatchesAsSequence = 1 << 5;
constexpr int64_t kMatchesAsMapping = 1 << 6;
constexpr int64_t kMatchesSelf = 1 << 22;

bool HasFlag(Machine& m, Value type, int64_t flag) {
  return Truth(m, Query(m, helpers::queries::kHasFlag, {type, m.Int(flag)}));
}

// Null stands for a failed match.
void PushMatch(const Execution& x, Value values) {
  x.Push(values == nullptr ? x.m.None() : values);
  if (x.instruction.second != 0) x.Push(x.m.Bool(values != nullptr));
}

Value ValuesOfKeys(Machine& m, Value subject, const Values& keys) {
  const Value seen = m.Set();
  const Value missing = m.New(m.Named("object"));
  Values values;
  for (const Value key : keys) {
    if (Find(m, seen, key) != nullptr) Refuse(Reason::kRaises, "a repeated key in a pattern");
    Insert(m, seen, key, m.Bool(true));
    values.push_back(Call(m, GetAttribute(m, subject, "get"), {{key, missing}}));
    if (values.back() == missing) return nullptr;
  }
  return m.Tuple(std::move(values));
}

Value AttributesOfClass(Machine& m, Value subject, Value type, int positional, Values names) {
  if (!IsA(m, type, "type")) Refuse(Reason::kRaises, "a pattern that is no class");
  if (!IsInstance(m, subject, type)) return nullptr;
  Values values;
  if (positional > 0) {
    const Value order = FindAttribute(m, type, "__match_args__");
    if (order == nullptr && positional == 1 && HasFlag(m, type, kMatchesSelf)) {
      values.push_back(subject);
    } else if (m.TypeNameOf(Present(order)) == "tuple" &&
               std::ssize(ItemsOf(m, order)) >= positional) {
      const Values& leading = ItemsOf(m, order);
      names.insert(names.begin(), leading.begin(), leading.begin() + positional);
    } else {
      Refuse(Reason::kRaises, "too many positional patterns");
    }
  }
  absl::flat_hash_set<std::string> seen;
  for (const Value name : names) {
    if (!seen.insert(TextOf(m, name)).second) Refuse(Reason::kRaises, "a repeated attribute");
    values.push_back(FindAttribute(m, subject, TextOf(m, name)));
    if (values.back() == nullptr) return nullptr;
  }
  return m.Tuple(std::move(values));
}

}  // namespace

void AddPatternOpcodes(Handlers& on) {
  on[Opcode::kGetLength] = [](const Execution& x) { x.Push(Length(x.m, x.Peek())); };
  on[Opcode::kMatchMapping] = [](const Execution& x) {
    x.Push(x.m.Bool(HasFlag(x.m, x.m.TypeOf(x.Peek()), kMatchesAsMapping)));
  };
  on[Opcode::kMatchSequence] = [](const Execution& x) {
    x.Push(x.m.Bool(HasFlag(x.m, x.m.TypeOf(x.Peek()), kMatchesAsSequence)));
  };
  on[Opcode::kMatchKeys] = [](const Execution& x) {
    PushMatch(x, ValuesOfKeys(x.m, x.Peek(2), ItemsOf(x.m, x.Peek())));
  };
  on[Opcode::kMatchClass] = [](const Execution& x) {
    const Values operands = x.Pop(3);
    PushMatch(x,
              AttributesOfClass(x.m, operands[0], operands[1], x.arg(), ItemsOf(x.m, operands[2])));
  };
  on[Opcode::kDictWithoutKeys] = [](const Execution& x) {
    const Value rest = x.m.Dict();
    for (const auto& [key, value] : PairsOfMapping(x.m, x.Peek(2))) Insert(x.m, rest, key, value);
    for (const Value key : ItemsOf(x.m, x.Pop())) Present(Remove(x.m, rest, key));
    x.Push(rest);
  };
}

}  // namespace sotd::simulator
