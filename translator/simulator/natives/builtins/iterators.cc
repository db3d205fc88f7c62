// The lazy built-in iterators, and the methods of generators.

#include <memory>

#include "base/helpers.h"
#include "translator/simulator/machine/restore.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/generators.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// One item of each, or as many as came before the first that ran out.
Values NextOfEach(Machine& m, const Values& iterators) {
  Values items;
  for (const Value iterator : iterators) {
    const Value item = Next(m, iterator);
    if (item == nullptr) break;
    items.push_back(item);
  }
  return items;
}

Value Zip(Machine& m, const Arguments& a) {
  const Values iterators = IteratorsOf(m, a.From(0));
  const bool is_strict = a.Keyword("strict") != nullptr && Truth(m, a.Keyword("strict"));
  auto next = [=, &m]() -> Value {
    Values items = NextOfEach(m, iterators);
    if (!items.empty() && items.size() == iterators.size()) return m.Tuple(std::move(items));
    for (size_t i = 1; is_strict && i < iterators.size(); ++i) {
      if (!items.empty() || Next(m, iterators[i]) != nullptr) Raise(m, "ValueError");
    }
    return nullptr;
  };
  return NewIterator(m, "zip", next, [=, &m] {
    DeferredCall call = {"zip", iterators, {"strict"}};
    call.arguments.push_back(m.Bool(is_strict));
    return call;
  });
}

Value Enumerate(Machine& m, const Arguments& a) {
  const Value iterator = GetIterator(m, a[0]);
  const Value start = a.Optional(1, "start");
  auto count = std::make_shared<Value>(m.Int(start == nullptr ? 0 : IndexOf(m, start)));
  auto next = [=, &m]() -> Value {
    const Value item = Next(m, iterator);
    return item == nullptr ? nullptr : m.Tuple({std::exchange(*count, Plus(m, *count, 1)), item});
  };
  return NewIterator(m, "enumerate", next, [=]() -> DeferredCall {
    return {"enumerate", {iterator, *count}};
  });
}

Value Map(Machine& m, const Arguments& a) {
  const Value function = a[0];
  const Values iterators = IteratorsOf(m, a.From(1));
  auto next = [=, &m]() -> Value {
    Values items = NextOfEach(m, iterators);
    return items.size() == iterators.size() ? CallForItem(m, function, std::move(items)) : nullptr;
  };
  return NewIterator(m, "map", next, [=]() -> DeferredCall {
    return {"map", Arguments{iterators}.Prepending(function).values};
  });
}

Value Filter(Machine& m, const Arguments& a) {
  const Value test = a[0];
  const Value iterator = GetIterator(m, a[1]);
  auto next = [=, &m]() -> Value {
    while (const Value item = Next(m, iterator)) {
      if (Truth(m, m.IsNone(test) ? item : Present(CallForItem(m, test, {item})))) return item;
    }
    return nullptr;
  };
  return NewIterator(m, "filter", next, [=]() -> DeferredCall {
    return {"filter", {test, iterator}};
  });
}

Value Backwards(Machine& m, Value sequence, std::string_view type) {
  auto index = std::make_shared<int64_t>(IntOf(m, Length(m, sequence)) - 1);
  auto next = [=, &m]() -> Value {
    const Value item =
        *index < 0 ? nullptr
                   : Unless(m, "IndexError", [&] { return GetItem(m, sequence, m.Int(*index)); });
    *index = item == nullptr ? -1 : *index - 1;
    return item;
  };
  return NewIterator(m, type, next, [=, &m]() -> DeferredCall {
    if (*index >= IntOf(m, Length(m, sequence))) Refuse(Reason::kLiveObject);
    return {helpers::scripts::kIterateFrom, {m.Named("reversed"), sequence, m.Int(*index)}};
  });
}

Value Yielded(Machine& m, const Resumption& resumption) {
  if (!resumption.is_finished) return resumption.value;
  Raise(m, "StopIteration", m.IsNone(resumption.value) ? Values() : Values{resumption.value});
}

// What `sotd._runtime.paused.finish` does: runs the rest of a generator that a script paused.
Value FinishPaused(Machine& m, const Arguments& a) {
  const Values parts = ItemsOf(m, a[0]);
  const Constant* bytes = m.ConstantOf(parts.at(0));
  v1::ResumePoint point;
  if (bytes == nullptr || !bytes->Is<Constant::Bytes>() ||
      !point.ParseFromString(bytes->As<Constant::Bytes>()->data)) {
    Refuse(Reason::kRaises, "a damaged resume point");
  }
  int64_t index = 0;
  Frame& frame = RestoreFrame(m, point, parts.at(2), parts.at(3), 1,
                              [&] { return Present(ItemAt(m, parts.at(1), index++)); });
  if (!frame.decoded->IsLastYield(frame.current)) Refuse(Reason::kRaises, "no paused generator");
  const Value generator = m.New(m.Named("generator"),
                                Generator{.frame = &frame, .state = Generator::State::kSuspended});
  return (m.IsNone(a[1]) ? Send(m, generator, m.None()) : ThrowInto(m, generator, a[1])).value;
}

void AddGenerators(Natives& n) {
  n.Add(helpers::paused::kFinish, {2, 2}, FinishPaused);
  n.Add("generator.__next__", {1, 1},
        [](Machine& m, const Arguments& a) { return Yielded(m, Send(m, a[0], m.None())); });
  n.Add("generator.send", {2, 2},
        [](Machine& m, const Arguments& a) { return Yielded(m, Send(m, a[0], a[1])); });
  n.Add("generator.throw", {2, 4}, [](Machine& m, const Arguments& a) {
    if (a.size() > 2 && m.TypeOf(a[2]) != m.Open(a[1]))
      Refuse(Reason::kNativeCall, "generator.throw");
    return Yielded(m, ThrowInto(m, a[0], a.size() > 2 ? a[2] : a[1]));
  });
  n.Add("generator.close", {1, 1}, [](Machine& m, const Arguments& a) {
    Unless(m, "GeneratorExit", [&] {
      const Resumption end = ThrowInto(m, a[0], m.Named("GeneratorExit"));
      if (!end.is_finished || !m.IsNone(end.value)) Refuse(Reason::kNativeCall, "generator.close");
      return end.value;
    });
    return m.None();
  });
}

}  // namespace

void AddIteratorNatives(Natives& n) {
  AddGenerators(n);

  n.Add("iter", {1, 1}, [](Machine& m, const Arguments& a) { return GetIterator(m, a[0]); });
  n.Add("next", {1, 2}, [](Machine& m, const Arguments& a) {
    const bool is_native = m.As<Iterator>(a[0]) != nullptr;
    if (a.size() == 1 && !is_native) return Present(CallSpecial(m, a[0], "__next__"));
    const Value item = Next(m, a[0]);
    if (item == nullptr && a.size() == 1) Raise(m, "StopIteration", {});
    return item == nullptr ? a[1] : item;
  });
  n.Add("zip", {0, kMany, {"strict"}}, Zip);
  n.Add("enumerate", {1, 2, {"start"}}, Enumerate);
  n.Add("map", {2, kMany}, Map);
  n.Add("filter", {2, 2}, Filter);
  n.Add("list.__reversed__", {1, 1}, [](Machine& m, const Arguments& a) {
    if (m.TypeNameOf(a[0]).empty()) Refuse(Reason::kNativeCall, "reversed() of a subclass of list");
    return Backwards(m, a[0], "list_reverseiterator");
  });
  n.Add("reversed", {1, 1}, [](Machine& m, const Arguments& a) {
    const Value own = CallSpecial(m, a[0], "__reversed__");
    if (own != nullptr) return own;
    if (Lookup(m, m.TypeOf(a[0]), "__getitem__") == nullptr) Raise(m, "TypeError");
    return Backwards(m, a[0], "reversed");
  });
}

}  // namespace sotd::simulator
