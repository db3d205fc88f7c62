// range, the lazy built-in iterators, itertools, and the methods of generators.

#include <algorithm>
#include <memory>

#include "translator/simulator/natives/registry.h"
#include "translator/simulator/natives/sequences.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/generators.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// Keeps all arithmetic on ranges inside 64 bits.
constexpr int64_t kLargestBound = int64_t{1} << 40;

Value NewRange(Machine& m, int64_t start, int64_t stop, int64_t step) {
  if (step == 0) Raise(m, "ValueError");
  return m.Record("range", {{"start", m.Int(start)}, {"stop", m.Int(stop)}, {"step", m.Int(step)}});
}

Positions NumbersOf(Machine& m, Value range) {
  const auto bound = [&](std::string_view name) {
    const int64_t value = IntOf(m, m.GetField(range, name));
    if (value > kLargestBound || value < -kLargestBound)
      Refuse(Reason::kNativeCall, "a huge range");
    return value;
  };
  const int64_t start = bound("range.start");
  const int64_t step = bound("range.step");
  const int64_t span = step < 0 ? start - bound("range.stop") : bound("range.stop") - start;
  return {start, step, span <= 0 || step == 0 ? 0 : (span - 1) / std::abs(step) + 1};
}

Value IterateNumbers(Machine& m, Positions numbers) {
  auto taken = std::make_shared<int64_t>(0);
  return NewIterator(
      m, "range_iterator",
      [=, &m] { return *taken < numbers.count ? m.Int(numbers[(*taken)++]) : nullptr; },
      [=, &m]() -> Recipe {
        return {"iter", {NewRange(m, numbers[*taken], numbers[numbers.count], numbers.step)}};
      });
}

Values IteratorsOf(Machine& m, const Values& iterables) {
  Values iterators;
  for (const Value iterable : iterables) iterators.push_back(GetIterator(m, iterable));
  return iterators;
}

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
    Recipe recipe = {"zip", iterators, {"strict"}};
    recipe.arguments.push_back(m.Bool(is_strict));
    return recipe;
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
  return NewIterator(m, "enumerate", next,
                     [=]() -> Recipe { return {"enumerate", {iterator, *count}}; });
}

// Native code that calls a function would take a StopIteration from it for its own end.
Value Apply(Machine& m, Value function, Values arguments) {
  return Unless(m, "StopIteration", [&] { return Call(m, function, {std::move(arguments)}); });
}

Value Map(Machine& m, const Arguments& a) {
  const Value function = a[0];
  const Values iterators = IteratorsOf(m, a.From(1));
  auto next = [=, &m]() -> Value {
    Values items = NextOfEach(m, iterators);
    return items.size() == iterators.size() ? Apply(m, function, std::move(items)) : nullptr;
  };
  return NewIterator(m, "map", next, [=]() -> Recipe {
    return {"map", Arguments{iterators}.Prepending(function).values};
  });
}

Value Filter(Machine& m, const Arguments& a) {
  const Value test = a[0];
  const Value iterator = GetIterator(m, a[1]);
  auto next = [=, &m]() -> Value {
    while (const Value item = Next(m, iterator)) {
      if (Truth(m, m.IsNone(test) ? item : Present(Apply(m, test, {item})))) return item;
    }
    return nullptr;
  };
  return NewIterator(m, "filter", next, [=]() -> Recipe { return {"filter", {test, iterator}}; });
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
  return NewIterator(m, type, next, [=, &m]() -> Recipe {
    return {"sotd._runtime.iterate_from", {m.Named("reversed"), sequence, m.Int(*index)}};
  });
}

void AddRange(Natives& n) {
  n.Add("range", {1, 3}, [](Machine& m, const Arguments& a) {
    const int64_t first = IndexOf(m, a[0]);
    if (a.size() == 1) return NewRange(m, 0, first, 1);
    const int64_t stop = IndexOf(m, a[1]);
    return NewRange(m, first, stop, a.size() == 3 ? IndexOf(m, a[2]) : 1);
  });
  n.Add("range.__iter__", {1, 1},
        [](Machine& m, const Arguments& a) { return IterateNumbers(m, NumbersOf(m, a[0])); });
  n.Add("range.__reversed__", {1, 1}, [](Machine& m, const Arguments& a) {
    const Positions numbers = NumbersOf(m, a[0]);
    return IterateNumbers(m, {numbers[numbers.count - 1], -numbers.step, numbers.count});
  });
  n.Add("range.__len__", {1, 1},
        [](Machine& m, const Arguments& a) { return m.Int(NumbersOf(m, a[0]).count); });
  n.Add("range.__bool__", {1, 1},
        [](Machine& m, const Arguments& a) { return m.Bool(NumbersOf(m, a[0]).count > 0); });
  n.Add("range.__contains__", {2, 2}, [](Machine& m, const Arguments& a) {
    const Positions numbers = NumbersOf(m, a[0]);
    if (m.TypeNameOf(a[1]) != "int") Refuse(Reason::kNativeCall, "range.__contains__");
    const int64_t offset =
        std::clamp(IntOf(m, a[1]), -2 * kLargestBound, 2 * kLargestBound) - numbers.start;
    return m.Bool(numbers.count > 0 && offset % numbers.step == 0 && offset / numbers.step >= 0 &&
                  offset / numbers.step < numbers.count);
  });
  n.Add("range.__getitem__", {2, 2}, [](Machine& m, const Arguments& a) {
    const Positions numbers = NumbersOf(m, a[0]);
    const int64_t index = IndexOf(m, a[1]);
    if (index < -numbers.count || index >= numbers.count) Raise(m, "IndexError");
    return m.Int(numbers[index < 0 ? index + numbers.count : index]);
  });
}

Value Yielded(Machine& m, const Resumption& resumption) {
  if (!resumption.is_finished) return resumption.value;
  Raise(m, "StopIteration", m.IsNone(resumption.value) ? Values() : Values{resumption.value});
}

void AddGenerators(Natives& n) {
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

Value Chain(Machine& m, Value iterables) {
  auto current = std::make_shared<Value>(GetIterator(m, m.Tuple({})));
  auto next = [=, &m]() -> Value {
    while (true) {
      if (const Value item = Next(m, *current)) return item;
      const Value iterable = Next(m, iterables);
      if (iterable == nullptr) return nullptr;
      *current = GetIterator(m, iterable);
    }
  };
  return NewIterator(m, "itertools.chain", next, [=]() -> Recipe {
    return {"sotd._runtime.chain_after", {*current, iterables}};
  });
}

Value Slice(Machine& m, const Arguments& a) {
  const auto bound = [&](size_t index, int64_t otherwise) {
    const int64_t value =
        index >= a.size() || m.IsNone(a[index]) ? otherwise : IndexOf(m, a[index]);
    if (value < (index == 3 ? 1 : 0)) Raise(m, "ValueError");
    return std::min(value, kLargestBound);
  };
  const int64_t start = a.size() == 2 ? 0 : bound(1, 0);
  const int64_t stop = bound(a.size() == 2 ? 1 : 2, kLargestBound);
  const int64_t step = bound(3, 1);
  const Value iterator = GetIterator(m, a[0]);
  return NewIterator(m, "itertools.islice",
                     [=, &m, seen = int64_t{0}, wanted = start]() mutable -> Value {
                       for (; seen < wanted || seen < stop; ++seen) {
                         const Value item = Next(m, iterator);
                         if (item == nullptr) break;
                         if (seen < wanted) continue;
                         ++seen;
                         wanted = std::min(wanted + step, stop);
                         return item;
                       }
                       seen = kLargestBound;
                       return nullptr;
                     });
}

// For an iterator that reads all its input first, and then only picks from it. Python says which.
Value Picks(Machine& m, const std::string& type, const std::vector<Values>& pools, Value size) {
  Values arguments = {m.Named(type), size};
  for (const Values& pool : pools) arguments.push_back(m.Int(std::ssize(pool)));
  Values rows;
  for (const Value picks : ItemsOf(m, Fold(m, "sotd._runtime.picks", arguments))) {
    Values row;
    for (const Value pick : ItemsOf(m, picks)) {
      row.push_back(pools.at(row.size() % pools.size()).at(IntOf(m, pick)));
    }
    rows.push_back(m.Tuple(std::move(row)));
  }
  const Value iterator = GetIterator(m, m.Tuple(std::move(rows)));
  return NewIterator(m, type, [=, &m] { return Next(m, iterator); });
}

void AddItertools(Natives& n) {
  n.Add("itertools.chain", {0, kMany},
        [](Machine& m, const Arguments& a) { return Chain(m, GetIterator(m, m.Tuple(a.values))); });
  n.Add("itertools.chain.from_iterable", {2, 2},
        [](Machine& m, const Arguments& a) { return Chain(m, GetIterator(m, a[1])); });
  n.Add("itertools.islice", {2, 4}, Slice);
  n.Add("itertools.product", {1, kMany, {"repeat"}}, [](Machine& m, const Arguments& a) {
    std::vector<Values> pools;
    for (const Value iterable : a.From(0)) pools.push_back(Collect(m, iterable));
    return Picks(m, "itertools.product", pools,
                 a.Keyword("repeat") == nullptr ? m.Int(1) : a.Keyword("repeat"));
  });
  for (const std::string type : {"itertools.combinations", "itertools.permutations"}) {
    n.Add(type, {1, 2}, [type](Machine& m, const Arguments& a) {
      return Picks(m, type, {Collect(m, a[0])}, a.size() == 2 ? a[1] : m.None());
    });
  }
  n.Add("itertools.repeat", {1, 2}, [](Machine& m, const Arguments& a) {
    auto left = std::make_shared<int64_t>(a.size() == 2 ? IndexOf(m, a[1]) : kLargestBound);
    return NewIterator(m, "itertools.repeat",
                       [left, item = a[0]] { return *left <= 0 ? nullptr : (--*left, item); });
  });
  n.Add("itertools.count", {0, 2}, [](Machine& m, const Arguments& a) {
    auto count = std::make_shared<Value>(a.size() > 0 ? a[0] : m.Int(0));
    const Value step = a.size() > 1 ? a[1] : m.Int(1);
    if (m.TypeNameOf(*count) != "int" || m.TypeNameOf(step) != "int")
      Refuse(Reason::kNativeCall, "itertools.count");
    return NewIterator(
        m, "itertools.count",
        [=, &m] { return std::exchange(*count, Binary(m, BinaryOperator::kAdd, *count, step)); },
        [=]() -> Recipe { return {"itertools.count", {*count, step}}; });
  });
  n.Add("itertools.accumulate", {1, 2}, [](Machine& m, const Arguments& a) {
    const Value function = a.size() == 2 && !m.IsNone(a[1]) ? a[1] : m.Named("_operator.add");
    return NewIterator(
        m, "itertools.accumulate",
        [=, &m, iterator = GetIterator(m, a[0]), total = Value{}]() mutable -> Value {
          const Value item = Next(m, iterator);
          if (item == nullptr) return nullptr;
          return total = total == nullptr ? item : Present(Apply(m, function, {total, item}));
        });
  });
  n.Add("itertools.starmap", {2, 2}, [](Machine& m, const Arguments& a) {
    return NewIterator(m, "itertools.starmap",
                       [&m, function = a[0], iterator = GetIterator(m, a[1])] {
                         const Value item = Next(m, iterator);
                         return item == nullptr ? nullptr : Apply(m, function, Collect(m, item));
                       });
  });
  n.Add("itertools.pairwise", {1, 1}, [](Machine& m, const Arguments& a) {
    return NewIterator(m, "itertools.pairwise",
                       [&m, iterator = GetIterator(m, a[0]), last = Value{}]() mutable {
                         const Value first = last != nullptr ? last : Next(m, iterator);
                         last = first == nullptr ? nullptr : Next(m, iterator);
                         return last == nullptr ? nullptr : m.Tuple({first, last});
                       });
  });
  n.Add("itertools.zip_longest", {0, kMany, {"fillvalue"}}, [](Machine& m, const Arguments& a) {
    const Value fill = a.Keyword("fillvalue") == nullptr ? m.None() : a.Keyword("fillvalue");
    return NewIterator(m, "itertools.zip_longest",
                       [=, &m, iterators = IteratorsOf(m, a.From(0))]() mutable -> Value {
                         Values row;
                         for (Value& iterator : iterators) {
                           const Value item = iterator == nullptr ? nullptr : Next(m, iterator);
                           if (item == nullptr) iterator = nullptr;
                           row.push_back(item == nullptr ? fill : item);
                         }
                         return std::ranges::count(iterators, nullptr) == std::ssize(iterators)
                                    ? nullptr
                                    : m.Tuple(row);
                       });
  });
}

}  // namespace

void AddIteratorNatives(Natives& n) {
  AddRange(n);
  AddGenerators(n);
  AddItertools(n);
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
    return own != nullptr ? own : Backwards(m, a[0], "reversed");
  });
}

}  // namespace sotd::simulator
