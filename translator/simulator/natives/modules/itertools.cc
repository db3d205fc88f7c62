// The module `itertools`.

#include <algorithm>
#include <memory>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// More items than any simulation can take.
constexpr int64_t kEndless = int64_t{1} << 40;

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
  return NewIterator(m, "itertools.chain", next, [=]() -> DeferredCall {
    return {helpers::scripts::kChainAfter, {*current, iterables}};
  });
}

Value SliceOfIterator(Machine& m, const Arguments& a) {
  const auto bound = [&](size_t index, int64_t otherwise) {
    const int64_t value =
        index >= a.size() || m.IsNone(a[index]) ? otherwise : IndexOf(m, a[index]);
    if (value < (index == 3 ? 1 : 0)) Raise(m, "ValueError");
    return std::min(value, kEndless);
  };
  const int64_t start = a.size() == 2 ? 0 : bound(1, 0);
  const int64_t stop = bound(a.size() == 2 ? 1 : 2, kEndless);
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
                       seen = kEndless;
                       return nullptr;
                     });
}

// For `product`, `combinations` and the like, which read all their input and then only pick items
// from it. The worker runs the real one on indices, to learn which.
Value Picks(Machine& m, const std::string& type, const std::vector<Values>& pools, Value size) {
  Values arguments = {m.Named(type), size};
  for (const Values& pool : pools) arguments.push_back(m.Int(std::ssize(pool)));
  Values rows;
  for (const Value picks : ItemsOf(m, Fold(m, helpers::queries::kPicks, arguments))) {
    Values row;
    for (const Value pick : ItemsOf(m, picks)) {
      row.push_back(pools.at(row.size() % pools.size()).at(IntOf(m, pick)));
    }
    rows.push_back(m.Tuple(std::move(row)));
  }
  const Value iterator = GetIterator(m, m.Tuple(std::move(rows)));
  return NewIterator(m, type, [=, &m] { return Next(m, iterator); });
}

}  // namespace

void AddItertoolsNatives(Natives& n) {
  n.Add("itertools.chain", {0, kMany},
        [](Machine& m, const Arguments& a) { return Chain(m, GetIterator(m, m.Tuple(a.values))); });
  n.Add("itertools.chain.from_iterable", {2, 2},
        [](Machine& m, const Arguments& a) { return Chain(m, GetIterator(m, a[1])); });
  n.Add("itertools.islice", {2, 4}, SliceOfIterator);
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
    auto left = std::make_shared<int64_t>(a.size() == 2 ? IndexOf(m, a[1]) : kEndless);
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
        [=]() -> DeferredCall {
          return {"itertools.count", {*count, step}};
        });
  });
  n.Add("itertools.cycle", {1, 1}, [](Machine& m, const Arguments& a) {
    return NewIterator(
        m, "itertools.cycle",
        [&m, iterator = GetIterator(m, a[0]), seen = Values(), again = size_t{0}]() mutable {
          if (const Value item = again == 0 ? Next(m, iterator) : nullptr)
            return seen.emplace_back(item);
          return seen.empty() ? nullptr : seen[again++ % seen.size()];
        });
  });
  for (const std::string type : {"itertools.takewhile", "itertools.dropwhile"}) {
    n.Add(type, {2, 2}, [type](Machine& m, const Arguments& a) {
      return NewIterator(
          m, type,
          [&m, takes = type.ends_with("takewhile"), test = a[0], iterator = GetIterator(m, a[1]),
           holds = true]() mutable -> Value {
            while (const Value item = takes && !holds ? nullptr : Next(m, iterator)) {
              holds = holds && Truth(m, Present(CallForItem(m, test, {item})));
              if (holds == takes) return item;
            }
            return nullptr;
          });
    });
  }
  n.Add("itertools.accumulate", {1, 2, {"initial"}}, [](Machine& m, const Arguments& a) {
    const Value initial = a.Keyword("initial");
    const Value first =
        m.Tuple(initial == nullptr || m.IsNone(initial) ? Values() : Values{initial});
    const Value iterator = Chain(m, GetIterator(m, m.Tuple({first, GetIterator(m, a[0])})));
    const Value function = a.size() == 2 && !m.IsNone(a[1]) ? a[1] : m.Named("_operator.add");
    return NewIterator(m, "itertools.accumulate", [=, &m, total = Value{}]() mutable -> Value {
      const Value item = Next(m, iterator);
      if (item == nullptr) return nullptr;
      return total = total == nullptr ? item : Present(CallForItem(m, function, {total, item}));
    });
  });
  n.Add("itertools.starmap", {2, 2}, [](Machine& m, const Arguments& a) {
    return NewIterator(
        m, "itertools.starmap", [&m, function = a[0], iterator = GetIterator(m, a[1])] {
          const Value item = Next(m, iterator);
          return item == nullptr ? nullptr : CallForItem(m, function, Collect(m, item));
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

}  // namespace sotd::simulator
