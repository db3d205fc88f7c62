// collections.deque.

#include <algorithm>

#include "translator/simulator/natives/builtins/sequences.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/callbacks.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

Value CapacityOf(Machine& m, Value deque) { return m.GetField(deque, "collections.deque.maxlen"); }

// An append does not read the length, which would guard it. So the items that appends pushed out of
// a bounded deque are dropped only here, when it is read.
const Values& ItemsOfDeque(Machine& m, Value deque) {
  const Value capacity = CapacityOf(m, deque);
  const int64_t excess =
      m.IsNone(capacity) ? 0 : std::ssize(ItemsOf(m, deque)) - IntOf(m, capacity);
  if (excess > 0) {
    Values& items = EditItems(m, deque);
    items.erase(items.begin(), items.begin() + std::min(excess, std::ssize(items)));
  }
  return ItemsOf(m, deque);
}

Value ExtendDeque(Machine& m, Value deque, Value iterable) {
  // A bounded deque may drop its first items.
  if (m.Open(deque)->source && m.Open(deque)->writes == 0 && !m.IsNone(CapacityOf(m, deque)))
    m.NoteRelease(deque);
  Extend(m, deque, iterable);
  return m.None();
}

Value NewDeque(Machine& m, const Arguments& a) {
  const Value given = a.Optional(1, "maxlen");
  const Value capacity = given == nullptr || m.IsNone(given) ? m.None() : m.Int(IntOf(m, given));
  if (!m.IsNone(capacity) && IntOf(m, capacity) < 0) Refuse(Reason::kRaises, "a negative maxlen");
  const Value deque = m.Record("collections.deque", {{"maxlen", capacity}});
  deque->storage = Sequence{.is_mutable = true, .is_deque = true};
  if (a.size() > 0) ExtendDeque(m, deque, a[0]);
  return deque;
}

Value PopEnd(Machine& m, Value deque, bool is_left) {
  if (ItemsOfDeque(m, deque).empty()) Raise(m, "IndexError");
  Values& items = EditItems(m, deque);
  const auto end = is_left ? items.begin() : items.end() - 1;
  const Value item = *end;
  items.erase(end);
  return item;
}

}  // namespace

void AddDequeNatives(Natives& n) {
  const auto add = [&](const std::string& method, size_t count, const Model& model) {
    n.Add("collections.deque." + method, {count, count}, model);
  };
  n.Add("collections.deque", {0, 2, {"maxlen"}}, NewDeque);
  add("append", 2,
      [](Machine& m, const Arguments& a) { return ExtendDeque(m, a[0], m.Tuple({a[1]})); });
  add("extend", 2, [](Machine& m, const Arguments& a) { return ExtendDeque(m, a[0], a[1]); });
  add("pop", 1, [](Machine& m, const Arguments& a) { return PopEnd(m, a[0], false); });
  add("popleft", 1, [](Machine& m, const Arguments& a) { return PopEnd(m, a[0], true); });
  add("appendleft", 2, [](Machine& m, const Arguments& a) {
    const Value size = m.Int(std::ssize(ItemsOfDeque(m, a[0])));
    Values& items = EditItems(m, a[0]);
    items.insert(items.begin(), a[1]);
    if (Equal(m, size, CapacityOf(m, a[0]))) items.pop_back();
    return m.None();
  });
  add("clear", 1, [](Machine& m, const Arguments& a) {
    EditItems(m, a[0]).clear();
    return m.None();
  });
  const Model length = [](Machine& m, const Arguments& a) {
    const Value size = SizeOfSequence(m, a[0]);
    const Value capacity = CapacityOf(m, a[0]);
    return m.IsNone(capacity) ? size : CallNative(m, "min", {{size, capacity}});
  };
  add("__len__", 1, length);
  add("__bool__", 1,
      [length](Machine& m, const Arguments& a) { return m.Bool(Truth(m, length(m, a))); });
  add("__getitem__", 2, [](Machine& m, const Arguments& a) {
    const int64_t index = IndexOf(m, a[1]);
    ItemsOfDeque(m, a[0]);
    return Present(ItemAt(m, a[0], index));
  });
  add("__contains__", 2, [](Machine& m, const Arguments& a) {
    const Value items = m.Tuple(ItemsOfDeque(m, a[0]));
    return WhileUnchanged(m, {a[0]}, [&] { return m.Bool(Contains(m, items, a[1])); });
  });
  add("__iter__", 1, [](Machine& m, const Arguments& a) {
    const Values items = ItemsOfDeque(m, a[0]);
    m.Spend(std::ssize(items));
    const Value deque = m.Open(a[0]);
    return NewIterator(m, "iterator",
                       [deque, items, writes = deque->writes, taken = size_t{0}]() mutable {
                         if (deque->writes != writes)
                           Refuse(Reason::kRaises, "a deque changes while it is iterated");
                         return taken < items.size() ? items[taken++] : nullptr;
                       });
  });
}

}  // namespace sotd::simulator
