#include "translator/simulator/protocols/iteration.h"

#include <memory>

#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/protocols/callbacks.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/generators.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// For a type that has `__getitem__` and no `__iter__`.
Value IterateByIndex(Machine& m, Value sequence) {
  auto index = std::make_shared<int64_t>(0);
  auto next = [&m, sequence, index]() -> Value {
    const Value item = *index < 0 ? nullptr : ItemOrEnd(m, sequence, m.Int(*index));
    *index = item == nullptr ? -1 : *index + 1;
    return item;
  };
  return NewIterator(m, "iterator", next, [&m, sequence, index]() -> DeferredCall {
    return {helpers::scripts::kIterateFrom, {m.Named("iter"), sequence, m.Int(*index)}};
  });
}

// Null unless the object's class has that method in Python.
Value CallWithoutEffects(Machine& m, Value object, const std::string& name) {
  const Value type = m.TypeOf(object);
  if (!m.NameOf(type).empty() || m.As<Tensor>(object) != nullptr) return nullptr;
  const Value method = Lookup(m, type, name);
  if (method == nullptr || !m.NameOf(method).empty()) return nullptr;
  return WithoutEffects(m, name, [&] { return CallBound(m, method, object, {}); });
}

void AskForSize(Machine& m, Value object) {
  for (const char* name : {"__len__", "__length_hint__"}) {
    const Value size = CallWithoutEffects(m, object, name);
    if (size != nullptr &&
        (m.TypeNameOf(size) != "int" || Truth(m, Compare(m, Comparison::kLess, size, m.Int(0)))))
      Refuse(Reason::kRaises, std::string(name) + " gives no length");
  }
}

}  // namespace

Value ItemOrEnd(Machine& m, Value sequence, Value index) {
  // Iteration ends on an IndexError, but an op that raises cannot enter a graph. So ask the length.
  if (m.As<Tensor>(sequence) != nullptr &&
      !Truth(m, Compare(m, Comparison::kLess, index, Length(m, sequence))))
    return nullptr;
  return Unless(m, "IndexError", [&] { return GetItem(m, sequence, index); });
}

Value NewIterator(Machine& m, std::string_view type, std::function<Value()> next,
                  std::function<DeferredCall()> rebuild) {
  return m.New(m.Named(type), Iterator{std::move(next), std::move(rebuild)});
}

Value GetIterator(Machine& m, Value iterable) {
  if (m.As<Iterator>(iterable) != nullptr || m.As<Generator>(iterable) != nullptr) return iterable;
  const Value type = m.TypeOf(iterable);
  const Value method = Lookup(m, type, "__iter__");
  if (method == nullptr) {
    if (Lookup(m, type, "__getitem__") == nullptr) Raise(m, "TypeError");
    return IterateByIndex(m, iterable);
  }
  const bool is_builtin = !m.NameOf(type).empty() && m.NameOf(type).find('.') == std::string::npos;
  if (is_builtin && Lookup(m, type, "__next__") != nullptr) return iterable;
  const Value iterator = CallBound(m, method, iterable, {});
  if (m.As<Iterator>(iterator) == nullptr) Present(Lookup(m, m.TypeOf(iterator), "__next__"));
  return iterator;
}

Value Next(Machine& m, Value iterator) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  m.Spend(1);
  m.NoteChange();
  if (const auto* native = m.As<Iterator>(iterator)) return native->next();
  if (m.As<Generator>(iterator) != nullptr) {
    const Resumption resumption = Send(m, iterator, m.None());
    return resumption.is_finished ? nullptr : resumption.value;
  }
  const Value method = Present(Lookup(m, m.TypeOf(iterator), "__next__"));
  if (!m.NameOf(method).empty()) Refuse(Reason::kOpaqueIterator, DescribeType(m, iterator));
  return Unless(m, "StopIteration", [&] { return CallBound(m, method, iterator, {}); });
}

Values IteratorsOf(Machine& m, const Values& iterables) {
  Values iterators;
  for (const Value iterable : iterables) iterators.push_back(GetIterator(m, iterable));
  return iterators;
}

Value CallForItem(Machine& m, Value function, Values arguments) {
  return Unless(m, "StopIteration", [&] { return Call(m, function, {std::move(arguments)}); });
}

// Whether CPython asks the iterable or its iterator for a length varies with the built-in and the
// version. So both are asked here, and a method that has effects is refused.
Value GetSizedIterator(Machine& m, Value iterable) {
  AskForSize(m, iterable);
  const Value iterator = GetIterator(m, iterable);
  if (m.Open(iterator) == m.Open(iterable)) return iterator;
  AskForSize(m, iterator);
  const Value again = CallWithoutEffects(m, iterator, "__iter__");
  if (again != nullptr && m.Open(again) != m.Open(iterator))
    Refuse(Reason::kNativeCall, "an iterator whose __iter__ gives another");
  return iterator;
}

Values Collect(Machine& m, Value iterable) {
  const Value iterator = GetSizedIterator(m, iterable);
  Values items;
  while (const Value item = Next(m, iterator)) items.push_back(item);
  return items;
}

}  // namespace sotd::simulator
