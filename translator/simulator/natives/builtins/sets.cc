// set and frozenset. Their order depends on hashes, so whatever would show it is refused.

#include <algorithm>

#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/table.h"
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

bool IsSubset(Machine& m, Value a, Value b) {
  return std::ranges::all_of(Members(m, a),
                             [&](Value item) { return Find(m, b, item) != nullptr; });
}

// The items of a set come in an order that depends on their hashes. It cannot show if a loop takes
// them all and no trip changes anything, as in `[key for key in banned if key in options]`.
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
      throw Interrupt{Reason::kHashing, "the order of a set", iterator->born};
    };
    Frame& frame = *m.frames().at(m.frames().size() - 1);
    if (frame.instruction().opcode != bytecode::Opcode::kForIter || frame.stack.back() != iterator)
      refuse();
    const bytecode::Instruction& store = frame.program->instructions[frame.next];
    if (store.opcode != bytecode::Opcode::kStoreLocal) refuse();
    frame.slots[store.arg] = last_item;
    // Each trip counts as one change itself.
    Snapshot now = {frame.slots, m.changes() + m.tensors().op_count() + m.effects().size() - taken};
    if (taken > 0 && now != before) refuse();
    before = std::move(now);
    state.must_finish = taken < members.size();
    return state.must_finish ? members[taken++] : nullptr;
  };
  return iterator;
}

// Which of 1, 1.0 and True an intersection keeps depends on how Python goes about it.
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

// An operation on two sets, by which members it keeps.
struct SetOperation {
  const char* stem;
  const char* method;
  const char* in_place;
  bool keeps_left_only;
  bool keeps_shared;
  bool keeps_right_only;

  void Apply(Machine& m, Value left, Value iterable) const {
    // A union or a difference takes each item as it comes, and the iterable may see that.
    if (keeps_left_only && keeps_shared == keeps_right_only && !IsSet(m, iterable)) {
      const Value iterator = GetIterator(m, iterable);
      while (const Value item = Next(m, iterator)) {
        if (keeps_shared) {
          Insert(m, left, item, m.Bool(true));
        } else {
          Remove(m, left, item);
        }
      }
      return;
    }
    const Value right = SetOf(m, iterable);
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
    const Value result = SetOf(m, a[0]);
    for (const Value other : a.From(1)) operation.Apply(m, result, other);
    result->type = m.Named(type);
    return result;
  };
  const size_t most = std::string_view(operation.stem) == "xor" ? 2 : kMany;
  n.Add(type + "." + operation.method, {2, most}, combine);
  n.Add(type + ".__" + operation.stem + "__", {2, 2}, [combine](Machine& m, const Arguments& a) {
    return IsSet(m, a[1]) ? combine(m, a) : m.NotImplemented();
  });
  if (type != "set") return;
  n.Add(type + "." + operation.in_place, {2, 2}, [operation](Machine& m, const Arguments& a) {
    operation.Apply(m, a[0], a[1]);
    return m.None();
  });
  n.Add(type + ".__i" + operation.stem + "__", {2, 2}, [operation](Machine& m, const Arguments& a) {
    if (!IsSet(m, a[1])) return m.NotImplemented();
    operation.Apply(m, a[0], a[1]);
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

}  // namespace

Values CollectInAnyOrder(Machine& m, Value iterable) {
  const std::string& type = m.TypeNameOf(iterable);
  if (type.empty() && IsSet(m, iterable)) Refuse(Reason::kNativeCall, "a subclass of set");
  return type == "set" || type == "frozenset" ? Members(m, iterable) : Collect(m, iterable);
}

void AddSetNatives(Natives& n) {
  AddSharedSetMethods(n, "set");
  AddSharedSetMethods(n, "frozenset");
  n.Add("set.__new__", {1, kMany, {"*"}}, [](Machine& m, const Arguments& a) {
    return Allocate(m, "set.__new__", a[0], std::make_unique<Table>(Table{.is_set = true}));
  });
  n.Add("frozenset.__new__", {1, 2}, [](Machine& m, const Arguments& a) {
    if (a.size() == 2 && m.NameOf(a[0]) == "frozenset" && m.TypeNameOf(a[1]) == "frozenset")
      return a[1];
    const Value members = a.size() == 2 ? SetOf(m, a[1]) : m.Set();
    return Allocate(m, "frozenset.__new__", a[0], std::move(members->storage));
  });
  const Model refill = [](Machine& m, const Arguments& a) {
    for (const Value item : Members(m, a[0])) Remove(m, a[0], item);
    if (a.size() == 2) kSetOperations[0].Apply(m, a[0], a[1]);
    return m.None();
  };
  n.Add("set.__init__", {1, 2}, refill);
  n.Add("set.clear", {1, 1}, refill);
  n.Add("set.copy", {1, 1}, [](Machine& m, const Arguments& a) { return SetOf(m, a[0]); });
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
