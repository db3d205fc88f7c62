// set and frozenset. Their order depends on hashes, so whatever would show it is refused. For those
// that outlive the simulation, the script does again what their SetHistory holds.

#include <algorithm>

#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/callbacks.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"

namespace sotd::simulator {
namespace {

bool IsSet(Machine& m, Value value) {
  const Table* table = m.AsTable(value);
  return table != nullptr && table->is_set;
}

Values Members(Machine& m, Value set) {
  Values members;
  for (const auto& entry : EntriesOf(m, set)) members.push_back(entry.first);
  return members;
}

Value SetOf(Machine& m, Value iterable) {
  const Value set = m.Set();
  for (const Value item : CollectInAnyOrder(m, iterable)) Insert(m, set, item, m.Bool(true));
  return set;
}

// A copy of an operand as it is now, for the script to repeat the call with. It stays a set or a
// dict, since CPython inserts from those in another way than from other iterables.
Value SnapshotOf(Machine& m, Value operand) {
  operand = m.Open(operand);
  const std::string& type = m.TypeNameOf(operand);
  if (type == "frozenset") return operand;
  const Values items = CollectInAnyOrder(m, operand);
  if (type != "set" && type != "dict") return m.Tuple(items);
  const Value snapshot = type == "set" ? m.Set() : m.Dict();
  for (const Value item : items) Insert(m, snapshot, item, m.Bool(true));
  if (type == "set") {
    SetHistory& history = TableOf(m, snapshot).history = TableOf(m, operand).history;
    m.Spend(std::ssize(history.calls));
    if (operand->source) history.snapshot_of = operand;
  }
  return snapshot;
}

// Some Pythons stop reading the operand once they know the answer, which an iterator would reveal.
void RefuseIterator(Machine& m, Value operand) {
  if (m.As<Sequence>(operand) == nullptr && m.AsTable(operand) == nullptr &&
      (m.TypeNameOf(operand).empty() || m.As<Iterator>(operand) != nullptr ||
       m.As<Generator>(operand) != nullptr)) {
    Refuse(Reason::kNativeCall, "a set and an iterator that it may not finish");
  }
}

bool IsSubset(Machine& m, Value a, Value b) {
  return std::ranges::all_of(Members(m, a),
                             [&](Value item) { return Find(m, b, item) != nullptr; });
}

// The order of a set depends on hashes, which differ between processes. It cannot matter if a loop
// takes every item and no iteration changes anything. Any other loop is refused. This one passes
// if it finds nothing: `[key for key in banned if key in options]`.
Value IterateUnordered(Machine& m, Values members) {
  const Value iterator = NewIterator(m, "set_iterator", nullptr);
  Iterator& state = *m.As<Iterator>(iterator);
  state.must_finish = true;
  m.watched().push_back(iterator);
  const Value last_item = m.New(m.Named("object"), Unknowable{});
  struct Snapshot {
    Values slots;
    size_t progress = 0;
    bool operator==(const Snapshot&) const = default;
  };
  state.next = [=, &m, &state, taken = size_t{0}, before = Snapshot{}]() mutable -> Value {
    if (!state.must_finish) return nullptr;
    const auto refuse = [&] {
      throw Interrupt{Reason::kHashing, "the order of a set", iterator->created_at};
    };
    Frame& frame = *m.frames().at(m.frames().size() - 1);
    if (frame.instruction().opcode != bytecode::Opcode::kForIter || frame.stack.back() != iterator)
      refuse();
    const bytecode::Instruction& store = frame.decoded->instructions[frame.next];
    if (store.opcode != bytecode::Opcode::kStoreLocal) refuse();
    frame.slots[store.arg] = last_item;
    // Taking an item counts as progress too, so that is subtracted.
    Snapshot now = {frame.slots, m.Progress() - taken};
    if (taken > 0 && now != before) refuse();
    before = std::move(now);
    state.must_finish = taken < members.size();
    return state.must_finish ? members[taken++] : nullptr;
  };
  return iterator;
}

// Which of 1, 1.0 and True an intersection keeps depends on which operand CPython iterates over.
void RefuseUnlikeEquals(Machine& m, Value left, Value right) {
  const Value as_in_left = m.Dict();
  for (const Value item : Members(m, left)) Insert(m, as_in_left, item, item);
  for (const Value item : Members(m, right)) {
    const Value equal = Find(m, as_in_left, item);
    if (equal != nullptr && m.TypeOf(equal) != m.TypeOf(item)) {
      Refuse(Reason::kHashing, "equal members of different types");
    }
  }
}

void RecordCall(Machine& m, Value set, DeferredCall call) {
  TableOf(m, set).history.calls.push_back(std::move(call));
  m.NoteWrite(set);
}

void Clear(Machine& m, Value set) {
  std::vector<DeferredCall>& calls = TableOf(m, set).history.calls;
  const size_t earlier = calls.size();
  for (const Value item : Members(m, set)) Remove(m, set, item);
  calls.resize(earlier);
  if (m.Open(set)->source || m.Open(set)->writes > 0) RecordCall(m, set, {"set.clear"});
}

// An operation on two sets, by which members it keeps.
struct SetOperation {
  const char* stem;
  const char* method;
  const char* in_place;
  bool keeps_left_only;
  bool keeps_shared;
  bool keeps_right_only;

  void Update(Machine& m, Value set, Value iterable) const {
    std::vector<DeferredCall>& calls = TableOf(m, set).history.calls;
    const std::string callee = std::string("set.") + in_place;
    // A union or a difference takes each item as it comes, and the iterable may see that.
    if (keeps_left_only && keeps_shared == keeps_right_only && !IsSet(m, iterable) &&
        m.TypeNameOf(iterable) != "dict") {
      const Value iterator = GetIterator(m, iterable);
      while (const Value item = Next(m, iterator)) {
        if (keeps_shared) {
          Insert(m, set, item, m.Bool(true));
        } else {
          Remove(m, set, item);
        }
      }
      // CPython's `difference_update` ends by compacting the table, which can reorder it.
      if (!keeps_shared) RecordCall(m, set, {callee, {m.Tuple({})}});
      return;
    }
    const Value operand = OperandFor(m, set, iterable);
    const size_t earlier = calls.size();
    Apply(m, set, operand);
    calls.resize(earlier);
    RecordCall(m, set, {callee, {operand}});
  }

  Value Combine(Machine& m, const std::string& type, const Arguments& a) const {
    DeferredCall origin = {type + "." + method, {SnapshotOf(m, a[0])}};
    const Value result = SetOf(m, origin.arguments[0]);
    for (const Value other : a.From(1))
      Apply(m, result, origin.arguments.emplace_back(OperandFor(m, a[0], other)));
    result->type = m.Named(type);
    TableOf(m, result).history = {std::move(origin)};
    return result;
  }

  Value OperandFor(Machine& m, Value set, Value iterable) const {
    if (m.Open(set) == m.Open(iterable)) Refuse(Reason::kHashing, "a set and itself");
    if (!keeps_left_only) RefuseIterator(m, iterable);
    return WhileUnchanged(m, {set}, [&] { return SnapshotOf(m, iterable); });
  }

  void Apply(Machine& m, Value left, Value operand) const {
    const Value right = SetOf(m, operand);
    if (!keeps_left_only) RefuseUnlikeEquals(m, left, right);
    for (const Value item : keeps_left_only ? Values() : Members(m, left)) {
      if (Find(m, right, item) == nullptr) Remove(m, left, item);
    }
    for (const Value item : Members(m, right)) {
      if (Find(m, left, item) == nullptr) {
        if (keeps_right_only) Insert(m, left, item, m.Bool(true));
      } else if (!keeps_shared) {
        Remove(m, left, item);
      }
    }
  }
};

constexpr SetOperation kSetOperations[] = {
    {"or", "union", "update", true, true, true},
    {"and", "intersection", "intersection_update", false, true, false},
    {"sub", "difference", "difference_update", true, false, false},
    {"xor", "symmetric_difference", "symmetric_difference_update", true, false, true},
};

void AddAlgebra(Natives& n, const std::string& type, const SetOperation& operation) {
  const auto combine = [type, operation](Machine& m, const Arguments& a) {
    return operation.Combine(m, type, a);
  };
  const size_t most = std::string_view(operation.stem) == "xor" ? 2 : kMany;
  n.Add(type + "." + operation.method, {2, most}, combine);
  n.Add(type + ".__" + operation.stem + "__", {2, 2}, [combine](Machine& m, const Arguments& a) {
    return IsSet(m, a[1]) ? combine(m, a) : m.NotImplemented();
  });
  if (type != "set") return;
  n.Add(type + "." + operation.in_place, {2, 2}, [operation](Machine& m, const Arguments& a) {
    operation.Update(m, a[0], a[1]);
    return m.None();
  });
  n.Add(type + ".__i" + operation.stem + "__", {2, 2}, [operation](Machine& m, const Arguments& a) {
    if (!IsSet(m, a[1])) return m.NotImplemented();
    operation.Update(m, a[0], a[1]);
    return a[0];
  });
}

void AddSharedSetMethods(Natives& n, const std::string& type) {
  n.Add(type + ".__len__", {1, 1},
        [](Machine& m, const Arguments& a) { return SizeOfTable(m, a[0]); });
  n.Add(type + ".__contains__", {2, 2},
        [](Machine& m, const Arguments& a) { return m.Bool(Find(m, a[0], a[1]) != nullptr); });
  n.Add(type + ".__iter__", {1, 1}, [](Machine& m, const Arguments& a) {
    const Values members = Members(m, a[0]);
    if (members.size() > 1) return IterateUnordered(m, members);
    const Table& table = TableOf(m, a[0]);
    const Value snapshot = GetIterator(m, m.Tuple(members));
    return NewIterator(m, "set_iterator", [&m, &table, snapshot, changes = table.key_changes] {
      if (table.key_changes != changes)
        Refuse(Reason::kRaises, "a set changes while it is iterated");
      return Next(m, snapshot);
    });
  });
  const auto relation = [&](const char* method, bool of_sets_only, auto holds) {
    n.Add(type + "." + method, {2, 2}, [=](Machine& m, const Arguments& a) {
      if (of_sets_only && !IsSet(m, a[1])) return m.NotImplemented();
      if (std::string_view(method) == "issuperset") RefuseIterator(m, a[1]);
      const Value other = SetOf(m, a[1]);
      return m.Bool(holds(IsSubset(m, a[0], other), IsSubset(m, other, a[0])));
    });
  };
  relation("__eq__", true, [](bool subset, bool superset) { return subset && superset; });
  relation("__ne__", true, [](bool subset, bool superset) { return !subset || !superset; });
  relation("__lt__", true, [](bool subset, bool superset) { return subset && !superset; });
  relation("__gt__", true, [](bool subset, bool superset) { return !subset && superset; });
  relation("__le__", true, [](bool subset, bool) { return subset; });
  relation("__ge__", true, [](bool, bool superset) { return superset; });
  relation("issubset", false, [](bool subset, bool) { return subset; });
  relation("issuperset", false, [](bool, bool superset) { return superset; });
  for (const SetOperation& operation : kSetOperations) AddAlgebra(n, type, operation);
}

// Null unless it is a set, or the keys of a plain dict.
Value SnapshotOfKeys(Machine& m, Value keys) {
  if (m.TypeNameOf(keys) == "set") return SnapshotOf(m, keys);
  const Value dict = m.Open(keys)->fields.at(0).value;
  return m.TypeNameOf(dict) == "dict" ? CallNative(m, "dict.keys", {{SnapshotOf(m, dict)}})
                                      : nullptr;
}

void AddOperatorsOfKeys(Natives& n) {
  for (const std::string method :
       {"__and__", "__or__", "__sub__", "__xor__", "__eq__", "__le__", "__ge__"}) {
    const std::string name = "dict_keys." + method;
    n.Add(name, {2, 2}, [=](Machine& m, const Arguments& a) {
      const std::string& other = m.TypeNameOf(a[1]);
      if (other != "set" && other != "dict_keys") Refuse(Reason::kNativeCall, name);
      const Value left = SetOf(m, a[0]);
      const Value result = CallNative(m, "set." + method, {{left, SetOf(m, a[1])}});
      if (Table* set = m.AsTable(result)) {
        const Values operands = {SnapshotOfKeys(m, a[0]), SnapshotOfKeys(m, a[1])};
        set->history = {.origin = DeferredCall{name, operands},
                        .is_known = std::ranges::count(operands, nullptr) == 0};
      }
      return result;
    });
  }
}

}  // namespace

Values CollectInAnyOrder(Machine& m, Value iterable) {
  const std::string& type = m.TypeNameOf(iterable);
  if (type.empty() && IsSet(m, iterable)) Refuse(Reason::kNativeCall, "a subclass of set");
  return type == "set" || type == "frozenset" ? Members(m, iterable) : Collect(m, iterable);
}

void AddSetNatives(Natives& n) {
  AddSharedSetMethods(n, "set");
  AddSharedSetMethods(n, "frozenset");
  AddOperatorsOfKeys(n);
  n.Add("set.__new__", {1, kMany, {"*"}}, [](Machine& m, const Arguments& a) {
    return Allocate(m, "set.__new__", a[0], std::make_unique<Table>(Table{.is_set = true}));
  });
  n.Add("frozenset.__new__", {1, 2}, [](Machine& m, const Arguments& a) {
    if (a.size() == 2 && m.NameOf(a[0]) == "frozenset" && m.TypeNameOf(a[1]) == "frozenset")
      return a[1];
    const Value source = a.size() == 2 ? SnapshotOf(m, a[1]) : m.Tuple({});
    const Value members = SetOf(m, source);
    TableOf(m, members).history = {DeferredCall{"frozenset.__new__", {a[0], source}}};
    return Allocate(m, "frozenset.__new__", a[0], std::move(members->storage));
  });
  const Model refill = [](Machine& m, const Arguments& a) {
    Clear(m, a[0]);
    if (a.size() == 2) kSetOperations[0].Update(m, a[0], a[1]);
    return m.None();
  };
  n.Add("set.__init__", {1, 2}, refill);
  n.Add("set.clear", {1, 1}, refill);
  n.Add("set.copy", {1, 1}, [](Machine& m, const Arguments& a) {
    const Value source = SnapshotOf(m, a[0]);
    const Value copy = SetOf(m, source);
    TableOf(m, copy).history = {DeferredCall{"set.copy", {source}}};
    return copy;
  });
  n.Add("set.add", {2, 2}, [](Machine& m, const Arguments& a) {
    Insert(m, a[0], a[1], m.Bool(true));
    return m.None();
  });
  n.Add("set.discard", {2, 2}, [](Machine& m, const Arguments& a) {
    Remove(m, a[0], a[1]);
    return m.None();
  });
  n.Add("set.remove", {2, 2}, [](Machine& m, const Arguments& a) {
    if (Remove(m, a[0], a[1]) == nullptr) Raise(m, "KeyError", {a[1]});
    return m.None();
  });
}

}  // namespace sotd::simulator
