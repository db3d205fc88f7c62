// `object`, `type`, and the built-in functions that inspect objects.

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

bool Inherits(Machine& m, Value type, std::string_view method) {
  return m.NameOf(Present(Lookup(m, type, method))) == "object." + std::string(method);
}

Value NewObject(Machine& m, const Arguments& a) {
  const Value type = a[0];
  if (a.values.size() > 1 && (!Inherits(m, type, "__new__") || Inherits(m, type, "__init__"))) {
    Refuse(Reason::kRaises, "object() takes no arguments");
  }
  if (!m.NameOf(type).empty() && m.NameOf(type) != "object")
    Refuse(Reason::kNativeCall, m.NameOf(type));
  if (const Value abstract = Lookup(m, type, "__abstractmethods__")) {
    if (Truth(m, abstract)) Refuse(Reason::kRaises, "an abstract class");
  }
  return Allocate(m, "object.__new__", type, Plain{});
}

Value InitObject(Machine& m, const Arguments& a) {
  const Value type = m.TypeOf(a[0]);
  if (a.values.size() > 1 && (!Inherits(m, type, "__init__") || Inherits(m, type, "__new__"))) {
    Refuse(Reason::kRaises, "object() takes no arguments");
  }
  return m.None();
}

// Only for an instance that the simulation made, between classes that add nothing to its layout.
Value SetClass(Machine& m, const Arguments& a) {
  const auto is_plain = [&](Value type) {
    const auto has = [&](std::string_view name) { return Lookup(m, type, name) != nullptr; };
    return IsA(m, type, "type") && Inherits(m, type, "__new__") && has("__dict__") &&
           has("__weakref__") && !has("__slots__") && !has("__del__");
  };
  if (m.As<Plain>(a[0]) == nullptr || m.Open(a[0])->source || !is_plain(m.TypeOf(a[0])) ||
      !is_plain(a[1]))
    Refuse(Reason::kNativeReflection, "a change of `__class__`");
  m.Open(a[0])->type = m.Open(a[1]);
  m.NoteChange();
  return m.None();
}

Value SetOrDelete(Machine& m, const Arguments& a, bool of_class) {
  if (IsA(m, a[0], "type") != of_class) Refuse(Reason::kRaises, "another type's __setattr__");
  const std::string& name = TextOf(m, a[1]);
  // Setting a special method of a class also changes a native slot, which is not modelled.
  if (of_class && (!m.NameOf(a[0]).empty() || name.starts_with("__"))) {
    Refuse(Reason::kNativeReflection, "type.__setattr__ of " + name);
  }
  GenericSetAttribute(m, a[0], name, a.Optional(2));
  if (of_class && std::ranges::count(m.written_class_dicts(), m.DictOf(a[0])) == 0) {
    m.written_class_dicts().push_back(m.DictOf(a[0]));
  }
  return m.None();
}

Value Super(Machine& m, const Arguments& a) {
  if (a.size() != 0) return NewSuper(m, a[0], a[1]);
  if (m.frames().empty()) Refuse(Reason::kRaises);
  const Frame& frame = *m.frames().back();
  const std::vector<bytecode::Slot>& slots = frame.decoded->slots;
  for (size_t i = 0; i < slots.size() && frame.decoded->argument_count > 0; ++i) {
    if (slots[i].name != "__class__" || slots[i].kind != bytecode::Slot::kFree) continue;
    const Value self = slots[0].kind == bytecode::Slot::kLocal
                           ? frame.slots[0]
                           : m.GetField(frame.slots[0], "cell.cell_contents");
    return NewSuper(m, Present(m.GetField(frame.slots[i], "cell.cell_contents")), Present(self));
  }
  Refuse(Reason::kRaises, "super() outside a method");
}

Value TypeInstanceCheck(Machine& m, const Arguments& a) {
  const Value type = m.TypeOf(a[1]);
  if (IsSubtype(m, type, a[0])) return m.Bool(true);
  if (m.As<Constant>(a[1]) != nullptr && m.Open(a[1])->type == nullptr) return m.Bool(false);
  const Value claimed = FindAttribute(m, a[1], "__class__");
  return m.Bool(claimed != nullptr && m.Open(claimed) != type && IsA(m, claimed, "type") &&
                IsSubtype(m, claimed, a[0]));
}

// The registry behind this is native and its answers are cached, so the guards simply ask it.
Value AbstractSubclassCheck(Machine& m, Value base, Value type) {
  if (m.As<Class>(type) == nullptr) return Query(m, "_abc._abc_subclasscheck", {base, type});
  Values members;
  Values nones;
  const Value seen = m.Set();
  for (; m.As<Class>(type) != nullptr; type = m.As<Class>(type)->base) {
    for (const auto& [name, member] : EntriesOf(m, m.DictOf(type))) {
      if (Find(m, seen, name) == nullptr) (m.IsNone(member) ? nones : members).push_back(name);
      Insert(m, seen, name, m.Bool(true));
    }
  }
  // The query makes a subclass, which must not show among those of the user's class.
  if (m.NameOf(type).empty()) Refuse(Reason::kUnsupportedCode, "a new class and an abstract one");
  return Query(m, helpers::queries::kWouldBeSubclass,
               {base, type, m.Tuple(members), m.Tuple(nones)});
}

// What `copy` and `pickle` get for an instance that has only a dictionary.
Value ReduceInstance(Machine& m, const Arguments& a) {
  const Value type = m.TypeOf(a[0]);
  const Value get_state = Lookup(m, type, "__getstate__");
  const bool is_plain = m.As<Plain>(a[0]) != nullptr && m.NameOf(type).empty() &&
                        AllocatorOf(m, type) == "object.__new__" &&
                        Inherits(m, type, "__reduce__") &&
                        (get_state == nullptr || Inherits(m, type, "__getstate__"));
  for (const char* hook : {"__slots__", "__getnewargs__", "__getnewargs_ex__"}) {
    if (!is_plain || Lookup(m, type, hook) != nullptr || IntOf(m, a[1]) < 2) {
      Refuse(Reason::kNativeCall, "object.__reduce_ex__");
    }
  }
  const Value slot_names = Lookup(m, type, "__slotnames__");  // Where `copyreg` notes the slots.
  if (slot_names != nullptr && Truth(m, slot_names)) Refuse(Reason::kNativeCall, "__slotnames__");
  const Value copyreg = Query(m, helpers::queries::kLoadedModule, {m.Text("copyreg")});
  const Value dict = Present(m.DictOf(a[0]));
  return m.Tuple({GetAttribute(m, copyreg, "__newobj__"), m.Tuple({type}),
                  Truth(m, dict) ? dict : m.None(), m.None(), m.None()});
}

// `locals()`. Whether a second call gives the same dict depends on the version, so that is refused.
Value Locals(Machine& m, const Arguments& /*arguments*/) {
  if (m.frames().empty() || std::exchange(m.frames().back()->has_given_locals, true)) {
    Refuse(Reason::kNativeReflection, "locals");
  }
  const Frame& frame = *m.frames().back();
  if (frame.names != nullptr) return frame.names;
  const Value locals = m.Dict();
  for (size_t i = 0; i < frame.slots.size(); ++i) {
    const bytecode::Slot& slot = frame.decoded->slots[i];
    Value value = frame.slots[i];
    if (value != nullptr && slot.kind != bytecode::Slot::kLocal)
      value = m.GetField(value, "cell.cell_contents");
    if (value != nullptr) Insert(m, locals, m.Text(slot.name), value);
  }
  return locals;
}

// `eval` of the name of a local variable, as in Paddle's `CyclicLR`.
Value EvalOfLocal(Machine& m, const Arguments& a) {
  if (m.frames().empty() || m.TypeNameOf(a[0]) != "str") Refuse(Reason::kNativeReflection, "eval");
  const Frame& frame = *m.frames().back();
  const std::vector<bytecode::Slot>& slots = frame.decoded->slots;
  const auto slot = std::ranges::find(slots, TextOf(m, a[0]), &bytecode::Slot::name);
  // It would bring an earlier result of `locals()` up to date.
  if (slot == slots.end() || slot->kind != bytecode::Slot::kLocal || slot->name.starts_with('.') ||
      frame.has_given_locals || frame.slots[slot - slots.begin()] == nullptr) {
    Refuse(Reason::kNativeReflection, "eval");
  }
  return frame.slots[slot - slots.begin()];
}

void AddSlots(Natives& n) {
  n.Add("object.__new__", {1, kMany, {"*"}}, NewObject);
  n.Add("object.__init__", {1, kMany, {"*"}}, InitObject);
  n.Add("object.__reduce_ex__", {2, 2}, ReduceInstance);
  n.Add("object.__class__.__get__", {1, 1},
        [](Machine& m, const Arguments& a) { return m.TypeOf(a[0]); });
  n.Add("object.__class__.__set__", {2, 2}, SetClass);
  n.Add("object.__eq__", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.Is(a[0], a[1]) ? m.Bool(true) : m.NotImplemented();
  });
  n.Add("object.__ne__", {2, 2}, [](Machine& m, const Arguments& a) {
    const Value equal = Present(CallSpecial(m, a[0], "__eq__", {a[1]}));
    return m.Is(equal, m.NotImplemented()) ? equal : m.Bool(!Truth(m, equal));
  });
  n.Add("object.__lt__ object.__le__ object.__gt__ object.__ge__", {2, 2},
        [](Machine& m, const Arguments&) { return m.NotImplemented(); });
  n.Add("object.__str__", {1, 1}, [](Machine& m, const Arguments& a) { return Repr(m, a[0]); });
  n.Add("object.__format__", {2, 2}, [](Machine& m, const Arguments& a) {
    if (Truth(m, a[1])) Refuse(Reason::kRaises, "a format for a plain object");
    return Str(m, a[0]);
  });

  for (const std::string owner :
       {"object", "dict", "list", "tuple", "module", "type", "_thread._local"}) {
    const std::string slot = owner + ".__getattribute__";
    n.Add(slot, {2, 2}, [slot](Machine& m, const Arguments& a) {
      const Value found = NativeGetAttribute(m, slot, a[0], TextOf(m, a[1]));
      if (found == nullptr) Raise(m, "AttributeError");
      return found;
    });
  }
  for (const std::string owner :
       {"object", "module", "_thread._local", "BaseException", "function", "types.SimpleNamespace",
        "type", "pybind11_builtins.pybind11_type"}) {
    const auto model = [of_class = owner.ends_with("type")](Machine& m, const Arguments& a) {
      return SetOrDelete(m, a, of_class);
    };
    n.Add(owner + ".__setattr__", {3, 3}, model);
    n.Add(owner + ".__delattr__", {2, 2}, model);
  }

  n.Add("type.__call__", {1, kMany, {"*"}},
        [](Machine& m, const Arguments& a) { return Construct(m, a[0], a.DroppingFirst()); });
  n.Add("type.__instancecheck__", {2, 2}, TypeInstanceCheck);
  n.Add("type.__subclasscheck__", {2, 2}, [](Machine& m, const Arguments& a) {
    if (!IsA(m, a[1], "type")) Refuse(Reason::kRaises, "issubclass() of what is no class");
    return m.Bool(IsSubtype(m, a[1], a[0]));
  });
  n.Add("type.__or__ types.UnionType.__or__ typing.Union.__or__", {2, 2},
        [](Machine& m, const Arguments& a) {
          return Query(m, helpers::queries::kUnion, {a[0], a[1]});
        });
  n.Add("type.__ror__", {2, 2}, [](Machine& m, const Arguments& a) {
    return Query(m, helpers::queries::kUnion, {a[1], a[0]});
  });
  n.Add(
      "list.__class_getitem__ tuple.__class_getitem__ dict.__class_getitem__ set.__class_getitem__",
      {2, 2}, [](Machine& m, const Arguments& a) {
        const Arguments parameters = {m.TypeNameOf(a[1]) == "tuple" ? ItemsOf(m, a[1])
                                                                    : Values{a[1]}};
        return Query(m, helpers::queries::kAlias, parameters.Prepending(a[0]).values);
      });
  n.Add("_abc._abc_subclasscheck", {2, 2},
        [](Machine& m, const Arguments& a) { return AbstractSubclassCheck(m, a[0], a[1]); });
  n.Add("_abc._abc_instancecheck", {2, 2}, [](Machine& m, const Arguments& a) {
    const Value type = m.TypeOf(a[1]);
    if (m.Open(GetAttribute(m, a[1], "__class__")) != type)
      Refuse(Reason::kNativeReflection, "a proxy");
    return AbstractSubclassCheck(m, a[0], type);
  });
  n.Add("types.SimpleNamespace.__new__", {1, 1, {"*"}}, [](Machine& m, const Arguments& a) {
    return Allocate(m, "types.SimpleNamespace.__new__", a[0], Plain{});
  });
  n.Add("types.SimpleNamespace.__init__", {1, 1, {"*"}}, [](Machine& m, const Arguments& a) {
    for (const std::string& name : a.keywords)
      Insert(m, m.DictOf(a[0]), m.Text(name), a.Keyword(name));
    return m.None();
  });
}

void AddInspection(Natives& n) {
  n.Add("type", {1, 1}, [](Machine& m, const Arguments& a) { return m.TypeOf(a[0]); });
  n.Add("super", {0, 2}, Super);
  n.Add("isinstance", {2, 2},
        [](Machine& m, const Arguments& a) { return m.Bool(IsInstance(m, a[0], a[1])); });
  n.Add("issubclass", {2, 2},
        [](Machine& m, const Arguments& a) { return m.Bool(IsSubclass(m, a[0], a[1])); });
  n.Add("callable", {1, 1}, [](Machine& m, const Arguments& a) {
    return m.Bool(Lookup(m, m.TypeOf(a[0]), "__call__") != nullptr);
  });
  n.Add("getattr", {2, 3}, [](Machine& m, const Arguments& a) {
    if (a.size() == 2) return GetAttribute(m, a[0], TextOf(m, a[1]));
    const Value found = FindAttribute(m, a[0], TextOf(m, a[1]));
    return found == nullptr ? a[2] : found;
  });
  n.Add("hasattr", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.Bool(FindAttribute(m, a[0], TextOf(m, a[1])) != nullptr);
  });
  const Model assign = [](Machine& m, const Arguments& a) {
    SetAttribute(m, a[0], TextOf(m, a[1]), a.Optional(2));
    return m.None();
  };
  n.Add("setattr", {3, 3}, assign);
  n.Add("delattr", {2, 2}, assign);
  n.Add("vars", {1, 1},
        [](Machine& m, const Arguments& a) { return Present(FindAttribute(m, a[0], "__dict__")); });
  n.Add("sys.getrecursionlimit", {0, 0},
        [](Machine& m, const Arguments&) { return Query(m, "sys.getrecursionlimit", {}); });
  n.Add("locals", {0, 0}, Locals);
  n.Add("eval", {1, 1}, EvalOfLocal);
  n.Add("globals", {0, 0}, [](Machine& m, const Arguments&) {
    if (m.frames().empty()) Refuse(Reason::kNativeReflection, "globals");
    return m.GetField(m.frames().back()->function, "function.__globals__");
  });
  n.Add("id", {1, 1},
        [](Machine& m, const Arguments& a) { return m.New(m.Named("int"), Unknowable{a[0]}); });
  n.Add("hash object.__hash__ object.__repr__", {1, 1}, [](Machine&, const Arguments&) -> Value {
    Refuse(Reason::kIdentity, "an address or a hash");
  });
}

}  // namespace

void AddObjectNatives(Natives& natives) {
  AddSlots(natives);
  AddInspection(natives);
}

}  // namespace sotd::simulator
