// dict, OrderedDict, defaultdict, and views of them.

#include "translator/simulator/natives/builtins/mappings.h"

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/callbacks.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/iteration.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

constexpr const char* kOrderedDict = "collections.OrderedDict";

using Store = void (*)(Machine&, Value, Value, Value);
constexpr Store kDirectly = [](Machine& m, Value d, Value k, Value v) { Insert(m, d, k, v); };

// OrderedDict's methods go through a subclass's `__setitem__`; dict's do not.
Store StoreOf(const std::string& type) { return type == "dict" ? kDirectly : SetItem; }

Value Update(Machine& m, const Arguments& a, Store store) {
  if (a.size() == 2 && FindAttribute(m, a[1], "keys") != nullptr) {
    const auto pairs = PairsOfMapping(m, a[1]);
    WhileUnchanged(m, {a[1]}, [&] {
      for (const auto& [key, value] : pairs) store(m, a[0], key, value);
      return nullptr;
    });
  } else if (a.size() == 2) {
    const Value iterator = GetIterator(m, a[1]);
    while (const Value item = Next(m, iterator)) {
      const Values pair = Collect(m, item);
      if (pair.size() != 2) Refuse(Reason::kRaises, "an item that is no pair");
      store(m, a[0], pair[0], pair[1]);
    }
  }
  for (const std::string& name : a.keywords) store(m, a[0], m.Text(name), a.Keyword(name));
  return m.None();
}

Value CopyOf(Machine& m, const std::string& type, Value table) {
  const Value copy = m.New(m.Named(type), std::make_unique<Table>());
  for (const auto& [key, value] : PairsOfMapping(m, table)) Insert(m, copy, key, value);
  return copy;
}

// OrderedDict would call the methods of a subclass here.
void RequireExact(Machine& m, const std::string& type, Value table) {
  if (type != "dict" && m.TypeNameOf(table) != type) {
    Refuse(Reason::kNativeCall, "a method of OrderedDict on a subclass");
  }
}

// Refuses `dict.method(an_ordered_dict)`, which bypasses the order that an OrderedDict keeps.
Model OfOwnType(const std::string& type, const Model& model) {
  return [=](Machine& m, const Arguments& a) {
    if (NativeTypeOfTable(m, a[0]) != type)
      Refuse(Reason::kNativeCall, "a method of dict on an OrderedDict");
    return model(m, a);
  };
}

// `view` is "keys", "values" or "items".
Value IterateTable(Machine& m, const std::string& type, const std::string& view, Value value) {
  struct Cursor {
    size_t entry = 0;
    int64_t taken = 0;
    bool is_done = false;
  };
  const Table& table = LoadTable(m, value);
  auto cursor = std::make_shared<Cursor>();
  const auto check_unchanged = [&table, cursor, changes = table.key_changes] {
    if (table.key_changes != changes && !cursor->is_done) {
      Refuse(Reason::kRaises, "a dict changes while it is iterated");
    }
  };
  auto next = [=, &m, &table]() -> Value {
    check_unchanged();
    while (!cursor->is_done && cursor->entry < table.entries.size()) {
      const Table::Entry& entry = table.entries[cursor->entry++];
      if (entry.value == nullptr) {
        m.Spend(1);
        continue;
      }
      ++cursor->taken;
      if (view == "items") return m.Tuple({entry.key, entry.value});
      return view == "keys" ? entry.key : entry.value;
    }
    cursor->is_done = true;
    return nullptr;
  };
  const std::string iterator_type =
      type == "dict" ? "dict_" + view.substr(0, view.size() - 1) + "iterator" : "odict_iterator";
  return NewIterator(m, iterator_type, next, [=, &m]() -> DeferredCall {
    check_unchanged();
    return {helpers::scripts::kIterateAfter,
            {m.Named(type + "." + view), value, m.Int(cursor->is_done ? -1 : cursor->taken)}};
  });
}

Value IterateTableBackwards(Machine& m, const std::string& type, const std::string& view,
                            Value value) {
  const Table& table = LoadTable(m, value);
  Values keys = Collect(m, IterateTable(m, type, "keys", value));
  const std::string iterator_type =
      type == "dict" ? "dict_reverse" + view.substr(0, view.size() - 1) + "iterator"
                     : "odict_iterator";
  return NewIterator(m, iterator_type,
                     [=, &m, &table, changes = table.key_changes]() mutable -> Value {
                       if (table.key_changes != changes)
                         Refuse(Reason::kRaises, "a dict changes while it is iterated");
                       if (keys.empty()) return nullptr;
                       const Value key = keys.back();
                       keys.pop_back();
                       return view == "keys"     ? key
                              : view == "values" ? Find(m, value, key)
                                                 : m.Tuple({key, Find(m, value, key)});
                     });
}

Value TablesEqual(Machine& m, Value left, Value right, bool in_order) {
  const auto a = EntriesOf(m, left);
  const auto b = EntriesOf(m, right);
  if (a.size() != b.size()) return m.Bool(false);
  for (const auto& [key, value] : a) {
    const Value other = Find(m, right, key);
    if (other == nullptr || !Equal(m, value, other)) return m.Bool(false);
  }
  for (size_t i = 0; in_order && i < a.size(); ++i) {
    if (!Equal(m, a[i].first, b[i].first)) return m.Bool(false);
  }
  return m.Bool(true);
}

Value PopItem(Machine& m, Value table, bool last) {
  const auto entries = EntriesOf(m, table);
  if (entries.empty()) Raise(m, "KeyError");
  const auto [key, value] = last ? entries.back() : entries.front();
  Remove(m, table, key);
  return m.Tuple({key, value});
}

Value MoveToEnd(Machine& m, const Arguments& a) {
  const Value last = a.Optional(2, "last");
  const bool to_back = last == nullptr || Truth(m, last);
  if (Find(m, a[0], a[1]) == nullptr) Raise(m, "KeyError", {a[1]});
  MoveToBack(m, a[0], a[1]);
  if (to_back) return m.None();
  const auto entries = EntriesOf(m, a[0]);
  for (size_t i = 0; i + 1 < entries.size(); ++i) MoveToBack(m, a[0], entries[i].first);
  return m.None();
}

void AddViews(Natives& n, const std::string& type, const std::string& view) {
  const std::string maker = type + "." + view;
  const std::string view_type = (type == "dict" ? "dict_" : "odict_") + view;
  n.Add(maker, {1, 1}, OfOwnType(type, [=](Machine& m, const Arguments& a) {
          const Value result = m.New(m.Named(view_type));
          m.SetField(result, m.Named(maker), a[0]);
          return result;
        }));
  const auto table_of = [](Machine& m, Value self) {
    if (m.Open(self)->source) Refuse(Reason::kOpaqueIterator, "a view of a dict");
    return m.Open(self)->fields.at(0).value;
  };
  n.Add(view_type + ".__iter__", {1, 1}, [=](Machine& m, const Arguments& a) {
    return IterateTable(m, type, view, table_of(m, a[0]));
  });
  n.Add(view_type + ".__reversed__", {1, 1}, [=](Machine& m, const Arguments& a) {
    return IterateTableBackwards(m, type, view, table_of(m, a[0]));
  });
  if (type != "dict") return;  // An OrderedDict's views inherit the rest.
  n.Add(view_type + ".__len__", {1, 1},
        [=](Machine& m, const Arguments& a) { return SizeOfTable(m, table_of(m, a[0])); });
  if (view != "keys") return;
  n.Add("dict_keys.__contains__", {2, 2}, [=](Machine& m, const Arguments& a) {
    return m.Bool(Find(m, table_of(m, a[0]), a[1]) != nullptr);
  });
}

void AddSharedMappingMethods(Natives& n, const std::string& type) {
  const auto add = [&](const std::string& method, const Signature& signature, const Model& model) {
    n.Add(type + "." + method, signature, OfOwnType(type, model));
  };
  for (const char* method : {"__init__", "update"}) {
    add(method, {1, 2, {"*"}},
        [type](Machine& m, const Arguments& a) { return Update(m, a, StoreOf(type)); });
  }
  add("__ior__", {2, 2}, [type](Machine& m, const Arguments& a) {
    Update(m, a, StoreOf(type));
    return a[0];
  });
  add("__or__", {2, 2}, [type](Machine& m, const Arguments& a) {
    RequireExact(m, type, a[0]);
    if (!IsA(m, a[1], "dict")) return m.NotImplemented();
    const Value result = CopyOf(m, type, a[0]);
    Update(m, {{result, a[1]}}, kDirectly);
    return result;
  });
  add("copy", {1, 1}, [type](Machine& m, const Arguments& a) {
    RequireExact(m, type, a[0]);
    return CopyOf(m, type, a[0]);
  });
  add("__setitem__", {3, 3}, [](Machine& m, const Arguments& a) {
    Insert(m, a[0], a[1], a[2]);
    return m.None();
  });
  add("__delitem__", {2, 2}, [](Machine& m, const Arguments& a) {
    if (Remove(m, a[0], a[1]) == nullptr) Raise(m, "KeyError", {a[1]});
    return m.None();
  });
  add("pop", {2, 3}, [type](Machine& m, const Arguments& a) {
    RequireExact(m, type, a[0]);
    if (const Value removed = Remove(m, a[0], a[1])) return removed;
    if (a.size() == 2) Raise(m, "KeyError", {a[1]});
    return a[2];
  });
  add("setdefault", {2, 3}, [type](Machine& m, const Arguments& a) {
    RequireExact(m, type, a[0]);
    if (Find(m, a[0], a[1]) == nullptr) Insert(m, a[0], a[1], a.size() == 3 ? a[2] : m.None());
    return Find(m, a[0], a[1]);
  });
  add("clear", {1, 1}, [](Machine& m, const Arguments& a) {
    for (const auto& entry : EntriesOf(m, a[0])) Remove(m, a[0], entry.first);
    return m.None();
  });
  add("__iter__", {1, 1},
      [type](Machine& m, const Arguments& a) { return IterateTable(m, type, "keys", a[0]); });
  add("__reversed__", {1, 1}, [type](Machine& m, const Arguments& a) {
    return IterateTableBackwards(m, type, "keys", a[0]);
  });
  for (const bool equal : {true, false}) {
    add(equal ? "__eq__" : "__ne__", {2, 2}, [type, equal](Machine& m, const Arguments& a) {
      if (!IsA(m, a[1], "dict")) return m.NotImplemented();
      const bool in_order = type != "dict" && IsA(m, a[1], type);
      const Value same =
          WhileUnchanged(m, a.values, [&] { return TablesEqual(m, a[0], a[1], in_order); });
      return m.Bool(Truth(m, same) == equal);
    });
  }
  for (const char* view : {"keys", "values", "items"}) AddViews(n, type, view);
}

void AddDefaultDict(Natives& n) {
  constexpr std::string_view kFactory = "collections.defaultdict.default_factory";
  n.Add("collections.defaultdict.__init__", {1, 3, {"*"}}, [=](Machine& m, const Arguments& a) {
    Arguments rest = a;
    if (a.size() > 1) rest.values.erase(rest.values.begin() + 1);
    const Value factory = a.size() > 1 ? a[1] : m.None();
    if (!m.IsNone(factory)) Present(Lookup(m, m.TypeOf(factory), "__call__"));
    m.SetField(a[0], m.Named(kFactory), factory);
    return Update(m, rest, kDirectly);
  });
  n.Add("collections.defaultdict.copy collections.defaultdict.__copy__", {1, 1},
        [=](Machine& m, const Arguments& a) {
          return Call(m, m.TypeOf(a[0]), {{m.GetField(a[0], kFactory), a[0]}});
        });
  n.Add("collections.defaultdict.__missing__", {2, 2}, [=](Machine& m, const Arguments& a) {
    const Value factory = m.GetField(a[0], kFactory);
    if (m.IsNone(factory)) Raise(m, "KeyError", {a[1]});
    const Value value = Call(m, factory, {});
    SetItem(m, a[0], a[1], value);
    return value;
  });
}

// A read-only view, which hands each question to its mapping.
void AddMappingProxy(Natives& n) {
  const auto proxy_of = [](Machine& m, Value mapping) {
    return m.Record("mappingproxy", {{"mapping", mapping}});
  };
  n.Add("mappingproxy", {1, 1}, [=](Machine& m, const Arguments& a) {
    if (!IsA(m, a[0], "dict")) Refuse(Reason::kNativeCall, "mappingproxy");
    return proxy_of(m, a[0]);
  });
  n.Add("type.__dict__.__get__", {1, 1}, [=](Machine& m, const Arguments& a) {
    if (m.As<Class>(a[0]) != nullptr) Refuse(Reason::kNativeReflection, "__dict__ of a new class");
    return proxy_of(m, Present(m.DictOf(a[0])));
  });
  for (const std::string method : {"__getitem__", "__len__", "__iter__", "__contains__", "get",
                                   "keys", "values", "items", "copy"}) {
    n.Add("mappingproxy." + method, {1, 3}, [method](Machine& m, const Arguments& a) {
      const Value mapping = m.Open(a[0])->source ? Query(m, helpers::queries::kBehindProxy, {a[0]})
                                                 : m.GetField(a[0], "mappingproxy.mapping");
      return Call(m, GetAttribute(m, mapping, method), a.DroppingFirst());
    });
  }
}

}  // namespace

std::vector<std::pair<Value, Value>> PairsOfMapping(Machine& m, Value mapping) {
  const Value iterate = Lookup(m, m.TypeOf(mapping), "__iter__");
  if (m.TypeNameOf(mapping) == kOrderedDict ||
      (iterate != nullptr && m.NameOf(iterate) == "dict.__iter__")) {
    return EntriesOf(m, mapping);
  }
  std::vector<std::pair<Value, Value>> pairs;
  for (const Value key : Collect(m, Call(m, Present(FindAttribute(m, mapping, "keys")), {}))) {
    pairs.emplace_back(key, GetItem(m, mapping, key));
  }
  return pairs;
}

std::string NativeTypeOfTable(Machine& m, Value table) {
  return m.TypeNameOf(table) != "dict" && IsA(m, table, kOrderedDict) ? kOrderedDict : "dict";
}

void AddMappingNatives(Natives& n) {
  AddSharedMappingMethods(n, "dict");
  AddSharedMappingMethods(n, kOrderedDict);
  AddDefaultDict(n);
  AddMappingProxy(n);
  n.Add("dict.__new__", {1, kMany, {"*"}}, [](Machine& m, const Arguments& a) {
    return Allocate(m, "dict.__new__", a[0], std::make_unique<Table>());
  });
  n.Add("dict.__len__", {1, 1},
        [](Machine& m, const Arguments& a) { return SizeOfTable(m, a[0]); });
  n.Add("dict.__contains__", {2, 2},
        [](Machine& m, const Arguments& a) { return m.Bool(Find(m, a[0], a[1]) != nullptr); });
  n.Add("dict.__getitem__", {2, 2}, [](Machine& m, const Arguments& a) {
    Value value =
        IsTextSymbol(a[1]) ? nullptr : ItemAtSymbol(m, helpers::queries::kStoredValue, a[0], a[1]);
    if (value == nullptr) value = Find(m, a[0], a[1]);
    if (value == nullptr) value = CallSpecial(m, a[0], "__missing__", {a[1]});
    if (value == nullptr) Raise(m, "KeyError", {a[1]});
    return value;
  });
  n.Add("dict.get", {2, 3}, [](Machine& m, const Arguments& a) {
    if (const Value value = Find(m, a[0], a[1])) return value;
    return a.size() == 3 ? a[2] : m.None();
  });
  n.Add("dict.popitem", {1, 1},
        OfOwnType("dict", [](Machine& m, const Arguments& a) { return PopItem(m, a[0], true); }));
  n.Add("dict.fromkeys collections.OrderedDict.fromkeys", {2, 3},
        [](Machine& m, const Arguments& a) {
          const Value result = Call(m, a[0], {});
          for (const Value key : Collect(m, a[1]))
            SetItem(m, result, key, a.size() == 3 ? a[2] : m.None());
          return result;
        });
  n.Add("dict.__repr__", {1, 1}, [](Machine& m, const Arguments& a) {
    const auto text_of = [&](Value part) {
      return WhileUnchanged(m, {a[0]}, [&] { return Repr(m, part); });
    };
    Values parts = {m.Text("{")};
    for (const auto& [key, value] : EntriesOf(m, a[0])) {
      if (parts.size() > 1) parts.push_back(m.Text(", "));
      parts.insert(parts.end(), {text_of(key), m.Text(": "), text_of(value)});
    }
    parts.push_back(m.Text("}"));
    return Concatenate(m, parts);
  });
  n.Add("collections.OrderedDict.move_to_end", {2, 3, {"last"}}, MoveToEnd);
  n.Add("collections.OrderedDict.popitem", {1, 2, {"last"}}, [](Machine& m, const Arguments& a) {
    RequireExact(m, kOrderedDict, a[0]);
    const Value last = a.Optional(1, "last");
    return PopItem(m, a[0], last == nullptr || Truth(m, last));
  });
  // The loop of collections.Counter.
  n.Add("_collections._count_elements", {2, 2}, [](Machine& m, const Arguments& a) {
    const Value iterator = GetIterator(m, a[1]);
    while (const Value item = Next(m, iterator)) {
      const Value count = Call(m, GetAttribute(m, a[0], "get"), {{item, m.Int(0)}});
      SetItem(m, a[0], item, Binary(m, BinaryOperator::kAdd, count, m.Int(1)));
    }
    return m.None();
  });
}

}  // namespace sotd::simulator
