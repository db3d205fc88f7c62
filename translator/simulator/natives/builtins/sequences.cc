// Lists, tuples and slices.

#include "translator/simulator/natives/builtins/sequences.h"

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/callbacks.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

Value NewSequence(Machine& m, const std::string& type, Values items) {
  return m.New(m.Named(type), Sequence{.items = std::move(items), .is_mutable = type != "tuple"});
}

bool IsSlice(Machine& m, Value key) { return m.TypeNameOf(key) == "slice"; }

// Where an index lies in the list, or IndexError.
ptrdiff_t Checked(Machine& m, const Values& items, int64_t index) {
  if (index < -std::ssize(items) || index >= std::ssize(items)) Raise(m, "IndexError");
  return index < 0 ? index + std::ssize(items) : index;
}

// The bounds may have an `__index__` in Python.
Positions PositionsIn(Machine& m, Value slice, Value sequence) {
  Positions positions = {};
  WhileUnchanged(m, {sequence}, [&] {
    positions = PositionsOf(m, slice, std::ssize(ItemsOf(m, sequence)));
    return nullptr;
  });
  return positions;
}

Value Subscript(Machine& m, const std::string& type, Value sequence, Value key) {
  if (!IsSlice(m, key)) {
    const Value varying =
        ItemAtSymbol(m, type == "tuple" ? "tuple.__getitem__" : "list.__getitem__", sequence, key);
    const Value item = varying != nullptr ? varying : ItemAt(m, sequence, IndexOf(m, key));
    if (item == nullptr) Raise(m, "IndexError");
    return item;
  }
  const Positions positions = PositionsIn(m, key, sequence);
  if (m.TypeNameOf(sequence) == "tuple" && positions.step == 1 &&
      positions.count == std::ssize(ItemsOf(m, sequence))) {
    return sequence;
  }
  m.Spend(positions.count);
  Values items;
  for (int64_t i = 0; i < positions.count; ++i)
    items.push_back(ItemsOf(m, sequence).at(positions[i]));
  return NewSequence(m, type, std::move(items));
}

Value AssignOrDelete(Machine& m, const Arguments& a) {
  const bool deletes = a.size() == 2;
  if (!IsSlice(m, a[1])) {
    const int64_t index = IndexOf(m, a[1]);
    const ptrdiff_t at = Checked(m, ItemsOf(m, a[0]), index);
    Values& items = EditItems(m, a[0]);
    if (deletes) {
      items.erase(items.begin() + at);
    } else {
      items[at] = a[2];
    }
    return m.None();
  }
  const Positions positions = PositionsIn(m, a[1], a[0]);
  const Values incoming = ItemsOf(
      m, WhileUnchanged(m, {a[0]}, [&] { return m.Tuple(deletes ? Values() : Collect(m, a[2])); }));
  Values& items = EditItems(m, a[0]);
  m.Spend(positions.count);
  if (positions.step == 1) {
    const auto first = items.begin() + positions.start;
    items.insert(items.erase(first, first + positions.count), incoming.begin(), incoming.end());
  } else if (deletes || std::ssize(incoming) == positions.count) {
    for (int64_t i = 0; i < positions.count; ++i)
      items[positions[i]] = deletes ? nullptr : incoming[i];
    std::erase(items, nullptr);
  } else {
    Raise(m, "ValueError");
  }
  return m.None();
}

Value CompareItems(Machine& m, Comparison op, Value left, Value right) {
  const Values a = ItemsOf(m, left);
  const Values b = ItemsOf(m, right);
  const bool asks_equality = op == Comparison::kEqual || op == Comparison::kNotEqual;
  const bool is_list = m.As<Sequence>(left)->is_mutable;
  if (asks_equality && is_list && a.size() != b.size()) return m.Bool(op == Comparison::kNotEqual);
  m.Spend(std::ssize(a));
  return WhileUnchanged(m, {left, right}, [&] {
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (Equal(m, a[i], b[i])) continue;
      return asks_equality ? m.Bool(op == Comparison::kNotEqual) : Compare(m, op, a[i], b[i]);
    }
    return Compare(m, op, m.Int(std::ssize(a)), m.Int(std::ssize(b)));
  });
}

Values Joined(Machine& m, Value first, Value second) {
  Values items = ItemsOf(m, first);
  const Values& more = ItemsOf(m, second);
  m.Spend(std::ssize(items) + std::ssize(more));
  items.insert(items.end(), more.begin(), more.end());
  return items;
}

Values Repeated(Machine& m, Value sequence, Value times) {
  const int64_t count = std::clamp<int64_t>(IndexOf(m, times), 0, kMaxTicks);
  const Values& items = ItemsOf(m, sequence);
  m.Spend(count * std::ssize(items));
  Values result;
  for (int64_t i = 0; i < count && !items.empty(); ++i)
    result.insert(result.end(), items.begin(), items.end());
  return result;
}

// The first position of an equal item from `from` on, or -1.
int64_t Search(Machine& m, Value sequence, Value wanted, int64_t from = 0) {
  for (int64_t i = from; i < std::ssize(ItemsOf(m, sequence)); ++i) {
    m.Spend(1);
    if (Equal(m, ItemsOf(m, sequence)[i], wanted)) return i;
  }
  return -1;
}

bool HasEqualItem(Machine& m, Value sequence, Value wanted) {
  // One guard finds a parameter's name in a list of them, instead of one for each item.
  const Value list = m.Open(sequence);
  if (IsTextSymbol(wanted) && list->source && !list->is_written && m.TypeNameOf(list) == "list" &&
      !m.As<Sequence>(list)->unknown_since) {
    const Value strings = Query(m, helpers::queries::kStringsIn, {list});
    if (!m.IsNone(strings)) return Find(m, strings, wanted) != nullptr;
  }
  return Search(m, sequence, wanted) >= 0;
}

Value IndexOrRaise(Machine& m, const Arguments& a) {
  const int64_t from =
      a.size() == 3 ? PositionsIn(m, m.Slice(a[2], m.None(), m.None()), a[0]).start : 0;
  return WhileUnchanged(m, {a[0]}, [&] {
    const int64_t position = Search(m, a[0], a[1], from);
    if (position < 0) Raise(m, "ValueError");
    return m.Int(position);
  });
}

Value Represent(Machine& m, Value sequence, bool is_list) {
  const Values items = ItemsOf(m, sequence);
  Values parts = {m.Text(is_list ? "[" : "(")};
  for (const Value item : items) {
    if (parts.size() > 1) parts.push_back(m.Text(", "));
    parts.push_back(WhileUnchanged(m, {sequence}, [&] { return Repr(m, item); }));
  }
  parts.push_back(m.Text(is_list ? "]" : items.size() == 1 ? ",)" : ")"));
  return Concatenate(m, parts);
}

Value Iterate(Machine& m, Value sequence, const std::string& type) {
  auto index = std::make_shared<int64_t>(0);
  auto next = [&m, sequence, index]() -> Value {
    const Values& items = ItemsOf(m, sequence);
    if (*index >= 0 && *index < std::ssize(items)) return items[(*index)++];
    *index = -1;
    return nullptr;
  };
  return NewIterator(m, type + "_iterator", next, [&m, sequence, index, type]() -> DeferredCall {
    if (*index > std::ssize(ItemsOf(m, sequence))) Refuse(Reason::kLiveObject);
    return {helpers::scripts::kIterateFrom, {m.Named(type + ".__iter__"), sequence, m.Int(*index)}};
  });
}

// As in CPython, the list looks empty to the key function. An error is refused, since it leaves the
// list in an order that depends on CPython's algorithm.
void SortInPlace(Machine& m, const Arguments& a) {
  Values items = std::exchange(EditItems(m, a[0]), {});
  try {
    items = ItemsOf(m, WhileUnchanged(m, {a[0]}, [&] {
                      return m.Tuple(Sorted(m, items, a.Keyword("key"), a.Keyword("reverse")));
                    }));
  } catch (const Raised&) {
    Refuse(Reason::kRaises, "list.sort");
  }
  EditItems(m, a[0]) = std::move(items);
}

// What paddle.Size adds to list: its operators give a Size, and take a tuple too.
void AddSizeMethods(Natives& n) {
  const auto of_integers = [](Machine& m, Values items) {
    for (const Value item : items) {
      if (m.TypeNameOf(item) != "int") Refuse(Reason::kNativeArguments, "a Size of other things");
    }
    return NewSequence(m, "core.Size", std::move(items));
  };
  n.Add("core.Size", {1, 1},
        [=](Machine& m, const Arguments& a) { return of_integers(m, ItemsOf(m, a[0])); });
  n.Add("core.Size.__add__", {2, 2},
        [=](Machine& m, const Arguments& a) { return of_integers(m, Joined(m, a[0], a[1])); });
  n.Add("core.Size.__radd__", {2, 2},
        [=](Machine& m, const Arguments& a) { return of_integers(m, Joined(m, a[1], a[0])); });
  n.Add("core.Size.__mul__ core.Size.__rmul__", {2, 2},
        [=](Machine& m, const Arguments& a) { return of_integers(m, Repeated(m, a[0], a[1])); });
  n.Add("core.Size.numel", {1, 1},
        [](Machine& m, const Arguments& a) { return CallNative(m, "math.prod", a); });
  n.Add("core.Size.__getitem__", {2, 2},
        [](Machine& m, const Arguments& a) { return Subscript(m, "core.Size", a[0], a[1]); });
  for (const Comparison op : {Comparison::kEqual, Comparison::kNotEqual}) {
    n.Add("core.Size.__" + std::string(StemOf(op)) + "__", {2, 2},
          [op](Machine& m, const Arguments& a) {
            return m.As<Sequence>(a[1]) == nullptr || m.As<Sequence>(a[1])->is_deque
                       ? m.NotImplemented()
                       : CompareItems(m, op, a[0], a[1]);
          });
  }
}

void AddSharedMethods(Natives& n, const std::string& type) {
  const auto add = [&](const std::string& method, const Signature& signature, const Model& model) {
    n.Add(type + "." + method, signature, model);
  };
  add("__len__", {1, 1}, [](Machine& m, const Arguments& a) { return SizeOfSequence(m, a[0]); });
  add("__getitem__", {2, 2},
      [type](Machine& m, const Arguments& a) { return Subscript(m, type, a[0], a[1]); });
  add("__iter__", {1, 1},
      [type](Machine& m, const Arguments& a) { return Iterate(m, a[0], type); });
  add("__contains__", {2, 2},
      [](Machine& m, const Arguments& a) { return m.Bool(HasEqualItem(m, a[0], a[1])); });
  add("__repr__", {1, 1},
      [type](Machine& m, const Arguments& a) { return Represent(m, a[0], type == "list"); });
  add("__add__", {2, 2}, [type](Machine& m, const Arguments& a) {
    if (!IsA(m, a[1], type)) return m.NotImplemented();
    if (m.TypeNameOf(a[0]) == "tuple" && ItemsOf(m, a[1]).empty()) return a[0];
    if (m.TypeNameOf(a[1]) == "tuple" && ItemsOf(m, a[0]).empty()) return a[1];
    return NewSequence(m, type, Joined(m, a[0], a[1]));
  });
  for (const char* method : {"__mul__", "__rmul__"}) {
    add(method, {2, 2}, [type](Machine& m, const Arguments& a) {
      Values items = Repeated(m, a[0], a[1]);
      const bool is_itself =
          m.TypeNameOf(a[0]) == "tuple" && items.size() == ItemsOf(m, a[0]).size();
      return is_itself ? a[0] : NewSequence(m, type, std::move(items));
    });
  }
  add("index", {2, 3}, IndexOrRaise);
  add("count", {2, 2}, [](Machine& m, const Arguments& a) {
    int64_t count = 0;
    for (int64_t at = Search(m, a[0], a[1]); at >= 0; at = Search(m, a[0], a[1], at + 1)) ++count;
    return m.Int(count);
  });
  for (int i = 0; i <= static_cast<int>(Comparison::kGreaterEqual); ++i) {
    const auto op = static_cast<Comparison>(i);
    add("__" + std::string(StemOf(op)) + "__", {2, 2}, [type, op](Machine& m, const Arguments& a) {
      return IsA(m, a[1], type) ? CompareItems(m, op, a[0], a[1]) : m.NotImplemented();
    });
  }
}

void AddListMethods(Natives& n) {
  n.Add("list.__new__", {1, kMany, {"*"}}, [](Machine& m, const Arguments& a) {
    return Allocate(m, "list.__new__", a[0], Sequence{.is_mutable = true});
  });
  n.Add("list.__init__", {1, 2}, [](Machine& m, const Arguments& a) {
    EditItems(m, a[0]).clear();
    if (a.size() == 2) Extend(m, a[0], a[1]);
    return m.None();
  });
  n.Add("list.__setitem__", {3, 3}, AssignOrDelete);
  n.Add("list.__delitem__", {2, 2}, AssignOrDelete);
  n.Add("list.__iadd__", {2, 2},
        [](Machine& m, const Arguments& a) { return Extend(m, a[0], a[1]); });
  n.Add("list.__imul__", {2, 2}, [](Machine& m, const Arguments& a) {
    EditItems(m, a[0]) = Repeated(m, a[0], a[1]);
    return a[0];
  });
  n.Add("list.copy", {1, 1},
        [](Machine& m, const Arguments& a) { return m.List(Joined(m, a[0], m.Tuple({}))); });
  n.Add("list.pop", {1, 2}, [](Machine& m, const Arguments& a) {
    const int64_t index = a.size() == 2 ? IndexOf(m, a[1]) : -1;
    const ptrdiff_t at = Checked(m, ItemsOf(m, a[0]), index);
    Values& items = EditItems(m, a[0]);
    const Value item = items[at];
    items.erase(items.begin() + at);
    return item;
  });

  const auto procedure = [&](const char* name, const Signature& signature, auto body) {
    n.Add(name, signature, [body](Machine& m, const Arguments& a) {
      body(m, a);
      return m.None();
    });
  };
  procedure("list.append", {2, 2}, [](Machine& m, const Arguments& a) { Append(m, a[0], a[1]); });
  procedure("list.extend", {2, 2}, [](Machine& m, const Arguments& a) { Extend(m, a[0], a[1]); });
  procedure("list.clear", {1, 1},
            [](Machine& m, const Arguments& a) { EditItems(m, a[0]).clear(); });
  procedure("list.reverse", {1, 1}, [](Machine& m, const Arguments& a) {
    m.Spend(std::ssize(ItemsOf(m, a[0])));
    std::ranges::reverse(EditItems(m, a[0]));
  });
  procedure("list.remove", {2, 2}, [](Machine& m, const Arguments& a) {
    AssignOrDelete(m, {{a[0], IndexOrRaise(m, a)}});
  });
  procedure("list.insert", {3, 3}, [](Machine& m, const Arguments& a) {
    const int64_t index = IndexOf(m, a[1]);
    Values& items = EditItems(m, a[0]);
    const int64_t size = std::ssize(items);

    items.insert(items.begin() + std::clamp<int64_t>(index < 0 ? index + size : index, 0, size),
                 a[2]);
  });
  procedure("list.sort", {1, 1, {"key", "reverse"}}, SortInPlace);
}

}  // namespace

Value Extend(Machine& m, Value list, Value iterable) {
  if (m.As<Sequence>(iterable) != nullptr) {
    for (const Value item : Collect(m, iterable)) Append(m, list, item);
  } else {
    const Value iterator = GetSizedIterator(m, iterable);
    while (const Value item = Next(m, iterator)) Append(m, list, item);
  }
  return list;
}

Positions PositionsOf(Machine& m, Value slice, int64_t size) {
  const auto part = [&](std::string_view name) -> std::optional<int64_t> {
    const Value bound = m.GetField(slice, name);
    return m.IsNone(bound) ? std::nullopt : std::optional(IndexOf(m, bound));
  };
  const int64_t step = std::clamp<int64_t>(part("slice.step").value_or(1), -size - 2, size + 2);
  if (step == 0) Raise(m, "ValueError");
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t highest = lowest + size;
  const auto clip = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : otherwise;
  };
  const int64_t start = clip(part("slice.start"), step < 0 ? highest : lowest);
  const int64_t stop = clip(part("slice.stop"), step < 0 ? lowest : highest);
  const int64_t span = step < 0 ? start - stop : stop - start;
  return {start, step, span <= 0 ? 0 : (span - 1) / std::abs(step) + 1};
}

void AddSequenceNatives(Natives& n) {
  AddSharedMethods(n, "list");
  AddSharedMethods(n, "tuple");
  AddListMethods(n);
  AddSizeMethods(n);
  n.Add("tuple.__new__", {1, 2}, [](Machine& m, const Arguments& a) {
    if (a.size() == 2 && m.NameOf(a[0]) == "tuple" && m.TypeNameOf(a[1]) == "tuple") return a[1];
    return Allocate(m, "tuple.__new__", a[0],
                    Sequence{a.size() == 2 ? Collect(m, a[1]) : Values()});
  });
  n.Add("slice", {1, 3}, [](Machine& m, const Arguments& a) {
    if (a.size() == 1) return m.Slice(m.None(), a[0], m.None());
    return m.Slice(a[0], a[1], a.size() == 3 ? a[2] : m.None());
  });
  n.Add("slice.indices", {2, 2},
        [](Machine& m, const Arguments& a) { return Fold(m, "slice.indices", a.values); });
}

}  // namespace sotd::simulator
