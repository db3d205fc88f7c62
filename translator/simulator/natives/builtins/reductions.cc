// The built-in functions that consume an iterable.

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/builtins/mappings.h"
#include "translator/simulator/natives/builtins/sequences.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

bool IsGiven(Machine& m, Value argument) { return argument != nullptr && !m.IsNone(argument); }

bool IsPlainNumber(Machine& m, Value value) {
  const std::string& type = m.TypeNameOf(value);
  return type == "int" || type == "float" || type == "bool";
}

// Whether the value has a place in a total order that no Python code takes part in.
bool SortsPlainly(Machine& m, Value value) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  if (m.IsScalar(value)) return Truth(m, Compare(m, Comparison::kEqual, value, value));  // No NaN.
  if (m.TypeNameOf(value) != "tuple" && m.TypeNameOf(value) != "list") return false;
  m.Spend(std::ssize(ItemsOf(m, value)));
  return std::ranges::all_of(ItemsOf(m, value), [&](Value item) { return SortsPlainly(m, item); });
}

Value Sum(Machine& m, const Arguments& a) {
  const Value start = a.Optional(1, "start");
  if (start != nullptr && (IsA(m, start, "str") || IsA(m, start, "bytes")))
    Refuse(Reason::kRaises, "sum() of strings");
  const Value iterator = GetIterator(m, a[0]);
  // `sum` compensates for rounding from Python 3.12 on, so the worker adds up each run of numbers.
  Values run = {start == nullptr ? m.Int(0) : start};
  const auto total = [&] {
    const bool has_float =
        std::ranges::any_of(run, [&](Value v) { return m.TypeNameOf(v) == "float"; });
    if (has_float && run.size() > 2) return Fold(m, helpers::queries::kAddUp, run);
    Value sum = run[0];
    for (size_t i = 1; i < run.size(); ++i) sum = Binary(m, BinaryOperator::kAdd, sum, run[i]);
    return sum;
  };
  while (const Value item = Next(m, iterator)) {
    if (IsPlainNumber(m, run[0]) && IsPlainNumber(m, item)) {
      run.push_back(item);
    } else {
      run = {Binary(m, BinaryOperator::kAdd, total(), item)};
    }
  }
  return total();
}

// Whether the guards can choose between two numbers, so that either choice fits one variant. That
// is not done for sizes of tensors, about which the graph should learn.
bool IsChosenByGuards(Machine& m, const Arguments& a, bool wants_least) {
  return a.size() == 2 && a.keywords.empty() && IsPlainNumber(m, a[0]) && IsPlainNumber(m, a[1]) &&
         (m.As<Symbol>(a[0]) != nullptr || m.As<Symbol>(a[1]) != nullptr) &&
         !m.tensors()
              .CompareSizes(a[wants_least ? 1 : 0], true, a[wants_least ? 0 : 1],
                            /*in_library=*/false)
              .has_value();
}

Value Extreme(Machine& m, const Arguments& a, Comparison beats) {
  const bool wants_least = beats == Comparison::kLess;
  if (IsChosenByGuards(m, a, wants_least)) return Fold(m, wants_least ? "min" : "max", a.values);
  if (a.size() > 1 && a.Keyword("default") != nullptr) Refuse(Reason::kRaises);
  const Value iterator = GetIterator(m, a.size() == 1 ? a[0] : m.Tuple(a.From(0)));
  Value best = a.Keyword("default");
  Value best_key = nullptr;
  while (const Value item = Next(m, iterator)) {
    const Value key = IsGiven(m, a.Keyword("key")) ? Call(m, a.Keyword("key"), {{item}}) : item;
    if (best_key == nullptr || Truth(m, Compare(m, beats, key, best_key))) {
      best = item;
      best_key = key;
    }
  }
  if (best == nullptr) Raise(m, "ValueError");
  return best;
}

Value HasItemThatIs(Machine& m, Value iterable, bool truth) {
  const Value iterator = GetIterator(m, iterable);
  while (const Value item = Next(m, iterator)) {
    if (Truth(m, item) == truth) return item;
  }
  return nullptr;
}

Value Reduce(Machine& m, Value function, Value iterable, Value total) {
  const Value iterator = GetIterator(m, iterable);
  while (const Value item = Next(m, iterator)) {
    total = total == nullptr ? item : Call(m, function, {{total, item}});
  }
  return Present(total);
}

}  // namespace

Values Sorted(Machine& m, const Values& items, Value key, Value reverse) {
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value item : items)
    keyed.emplace_back(IsGiven(m, key) ? Call(m, key, {{item}}) : item, item);
  // With other keys, Python code could observe which pairs CPython's sort compares.
  for (const auto& entry : keyed) {
    if (keyed.size() > 1 && !SortsPlainly(m, entry.first))
      Refuse(Reason::kNativeArguments, "sorting such keys");
  }
  const bool descends = reverse != nullptr && IntOf(m, reverse) != 0;
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    m.Spend(1);
    return Truth(m, descends ? Compare(m, Comparison::kLess, b.first, a.first)
                             : Compare(m, Comparison::kLess, a.first, b.first));
  });
  Values sorted;
  for (const auto& entry : keyed) sorted.push_back(entry.second);
  return sorted;
}

void AddReductionNatives(Natives& n) {
  n.Add("sum", {1, 2, {"start"}}, Sum);
  n.Add("min", {1, kMany, {"key", "default"}},
        [](Machine& m, const Arguments& a) { return Extreme(m, a, Comparison::kLess); });
  n.Add("max", {1, kMany, {"key", "default"}},
        [](Machine& m, const Arguments& a) { return Extreme(m, a, Comparison::kGreater); });
  n.Add("any", {1, 1}, [](Machine& m, const Arguments& a) {
    return m.Bool(HasItemThatIs(m, a[0], true) != nullptr);
  });
  n.Add("all", {1, 1}, [](Machine& m, const Arguments& a) {
    return m.Bool(HasItemThatIs(m, a[0], false) == nullptr);
  });
  n.Add("sorted", {1, 1, {"key", "reverse"}}, [](Machine& m, const Arguments& a) {
    const Value key = a.Keyword("key");
    // With a key, ties would keep a set's order.
    const Values items = IsGiven(m, key) ? Collect(m, a[0]) : CollectInAnyOrder(m, a[0]);
    return m.List(Sorted(m, items, key, a.Keyword("reverse")));
  });
  n.Add("_functools.reduce", {2, 3},
        [](Machine& m, const Arguments& a) { return Reduce(m, a[0], a[1], a.Optional(2)); });
  n.Add("math.fsum", {1, 1}, [](Machine& m, const Arguments& a) {
    return Fold(m, "math.fsum", {m.Tuple(Collect(m, a[0]))});
  });
  n.Add("math.prod", {1, 1, {"start"}}, [](Machine& m, const Arguments& a) {
    return Reduce(m, m.Named("_operator.mul"), a[0],
                  a.Keyword("start") == nullptr ? m.Int(1) : a.Keyword("start"));
  });
}

}  // namespace sotd::simulator
