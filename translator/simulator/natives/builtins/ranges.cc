// `range`, and its iterator.

#include <algorithm>
#include <memory>

#include "translator/simulator/natives/builtins/sequences.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// Keeps all arithmetic on ranges inside 64 bits.
constexpr int64_t kLargestBound = int64_t{1} << 40;

Value NewRange(Machine& m, Value start, Value stop, int64_t step) {
  if (step == 0) Raise(m, "ValueError");
  return m.Record("range", {{"start", start}, {"stop", stop}, {"step", m.Int(step)}});
}

// A symbol stays one.
Value BoundOf(Machine& m, Value value) {
  const Symbol* symbol = m.As<Symbol>(value);
  return symbol != nullptr && symbol->hint.Is<int64_t>() ? value : m.Int(IndexOf(m, value));
}

Positions NumbersOf(Machine& m, Value range) {
  const auto bound = [&](std::string_view name) {
    const int64_t value = IntOf(m, m.GetField(range, name));
    if (value > kLargestBound || value < -kLargestBound)
      Refuse(Reason::kNativeArguments, "a huge range");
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
      [=, &m]() -> DeferredCall {
        const Value stop = m.Int(numbers[numbers.count]);
        return {"iter", {NewRange(m, m.Int(numbers[*taken]), stop, numbers.step)}};
      });
}

// The bounds stay symbols for one turn, so a loop that breaks in that needs no variant for each.
Value IterateRange(Machine& m, Value range) {
  const Value start = m.GetField(range, "range.start");
  const Value stop = m.GetField(range, "range.stop");
  const int64_t step = IntOf(m, m.GetField(range, "range.step"));
  if (step != 1 || (m.As<Symbol>(start) == nullptr && m.As<Symbol>(stop) == nullptr))
    return IterateNumbers(m, NumbersOf(m, range));
  auto taken = std::make_shared<int64_t>(0);
  const auto next = [=, &m]() -> Value {
    const bool has_more = *taken == 0 ? Truth(m, Compare(m, Comparison::kLess, start, stop))
                                      : *taken < NumbersOf(m, range).count;
    return has_more ? Plus(m, start, (*taken)++) : nullptr;
  };
  const auto rebuild = [=, &m]() -> DeferredCall {
    return {"iter", {NewRange(m, Plus(m, start, *taken), stop, 1)}};
  };
  return m.New(m.Named("range_iterator"),
               Iterator{.next = next, .rebuild = rebuild, .has_varying_length = true});
}

}  // namespace

void AddRangeNatives(Natives& n) {
  n.Add("range", {1, 3}, [](Machine& m, const Arguments& a) {
    const Value first = BoundOf(m, a[0]);
    if (a.size() == 1) return NewRange(m, m.Int(0), first, 1);
    const Value stop = BoundOf(m, a[1]);
    return NewRange(m, first, stop, a.size() == 3 ? IndexOf(m, a[2]) : 1);
  });
  n.Add("range.__iter__", {1, 1},
        [](Machine& m, const Arguments& a) { return IterateRange(m, a[0]); });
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
    if (m.TypeNameOf(a[1]) != "int") Refuse(Reason::kNativeArguments, "range.__contains__");
    const int64_t offset =
        std::clamp(IntOf(m, a[1]), -2 * kLargestBound, 2 * kLargestBound) - numbers.start;
    return m.Bool(numbers.count > 0 && offset % numbers.step == 0 && offset / numbers.step >= 0 &&
                  offset / numbers.step < numbers.count);
  });
  n.Add("range.__getitem__", {2, 2}, [](Machine& m, const Arguments& a) {
    const Positions numbers = NumbersOf(m, a[0]);
    if (m.TypeNameOf(a[1]) == "slice") {
      // The new range's `start` and `stop` must be CPython's own, so the worker computes them.
      const Values bounds = ItemsOf(m, Fold(m, "slice.indices", {a[1], m.Int(numbers.count)}));
      const Value start = m.Int(numbers[IntOf(m, bounds.at(0))]);
      const Value stop = m.Int(numbers[IntOf(m, bounds.at(1))]);
      return CallNative(
          m, "range",
          {{start, stop, Fold(m, "_operator.mul", {m.Int(numbers.step), bounds.at(2)})}});
    }
    const int64_t index = IndexOf(m, a[1]);
    if (index < -numbers.count || index >= numbers.count) Raise(m, "IndexError");
    return m.Int(numbers[index < 0 ? index + numbers.count : index]);
  });
}

}  // namespace sotd::simulator
