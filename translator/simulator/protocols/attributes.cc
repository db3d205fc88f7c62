#include "translator/simulator/protocols/attributes.h"

#include <algorithm>
#include <array>

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/calls.h"
#include "translator/simulator/protocols/exceptions.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

// Whether that native type's `__getattribute__` is the same as `object`'s.
bool HasGenericAttributes(std::string_view type) {
  constexpr auto kGeneric = std::to_array<std::string_view>(
      {"_thread._local", "functools.partial", "types.SimpleNamespace", "collections.defaultdict",
       "collections.deque", "_collections._tuplegetter", "collections._tuplegetter",
       "functools._lru_cache_wrapper", "itertools.chain"});
  const bool is_builtin = type.find('.') == std::string_view::npos;
  return is_builtin ? type != "instancemethod"
                    : IsOneOf(type, kGeneric) || IsComputable(type) || type.starts_with("numpy.");
}

bool IsNativeField(Machine& m, Value descriptor) {
  const std::string& kind = m.TypeNameOf(descriptor);
  return kind == "getset_descriptor" || kind == "member_descriptor" ||
         (kind == "property" && !m.NameOf(descriptor).empty());
}

// Whether the descriptor only fetches a value that the object holds, and that no op changes.
bool IsPlainField(Machine& m, Value descriptor) {
  constexpr auto kOwners = std::to_array<std::string_view>(
      {"function", "code", "cell", "type", "property", "method", "builtin_function_or_method",
       "method_descriptor", "dtype", "VarType", "types.UnionType", "core._gpuDeviceProperties",
       "core._customDeviceProperties", "int", "float", "complex"});
  constexpr auto kFields = std::to_array<std::string_view>(
      {"BaseException.args", "collections.deque.maxlen", "core.pir.Program.random_seed",
       helpers::native::kDispatcherFunction, "core.Tracer._expected_place", "AmpLevel.value",
       "core.BlockDesc.id"});
  const std::string& name = m.NameOf(descriptor);
  if (name == "type.__dict__" || name == "type.__flags__" || name == "type.__annotations__") {
    return false;
  }
  return m.TypeNameOf(descriptor) == "member_descriptor" || IsOneOf(OwnerOf(name), kOwners) ||
         IsOneOf(name, kFields);
}

Value ReadNativeField(Machine& m, Value descriptor, Value instance) {
  const std::string& name = m.NameOf(descriptor);
  if (FindNative(name + ".__get__") != nullptr) {
    return CallNative(m, name + ".__get__", {{instance}});
  }
  if (const std::string_view owner = OwnerOf(name);
      IsComputable(owner) || owner.starts_with("numpy.")) {
    return CallComputable(m, "getattr", {{instance, m.Text(name.substr(owner.size() + 1))}});
  }
  if (!IsPlainField(m, descriptor)) Refuse(Reason::kNativeCall, name);
  const Value value = m.GetField(instance, descriptor);
  return m.TypeNameOf(descriptor) == "member_descriptor" ? value : Present(value);
}

void WriteNativeField(Machine& m, Value descriptor, Value instance, Value value) {
  const std::string& name = m.NameOf(descriptor);
  if (name.empty() && m.TypeNameOf(descriptor) == "member_descriptor") {
    if (value == nullptr) Present(m.GetField(instance, descriptor));
    m.SetField(instance, descriptor, value);
  } else if (value != nullptr) {
    CallNative(m, name + ".__set__", {{instance, value}});
  } else {
    Refuse(Reason::kNativeCall, "del of " + name);
  }
}

bool IsDataDescriptor(Machine& m, Value descriptor) {
  const Value type = m.TypeOf(descriptor);
  return Lookup(m, type, "__set__") != nullptr || Lookup(m, type, "__delete__") != nullptr;
}

bool OverridesInstance(Machine& m, Value descriptor) {
  return descriptor != nullptr && IsDataDescriptor(m, descriptor) &&
         Lookup(m, m.TypeOf(descriptor), "__get__") != nullptr;
}

Value GenericGetAttribute(Machine& m, Value object, const std::string& name) {
  const Value type = m.TypeOf(object);
  const Value descriptor = Lookup(m, name == "__dict__" ? ExistingBaseOf(m, type) : type, name);
  if (name == "__dict__" && (descriptor == nullptr || IsNativeField(m, descriptor))) {
    return m.DictOf(object);
  }
  if (OverridesInstance(m, descriptor)) return Bind(m, descriptor, object, type);
  if (const Value dict = m.DictOf(object)) {
    if (const Value own = Find(m, dict, m.Text(name))) return own;
  }
  return descriptor == nullptr ? nullptr : Bind(m, descriptor, object, type);
}

Value ClassGetAttribute(Machine& m, Value type, const std::string& name) {
  const Value metaclass = m.TypeOf(type);
  const Value of_metaclass = Lookup(m, metaclass, name);
  if (OverridesInstance(m, of_metaclass)) return Bind(m, of_metaclass, type, metaclass);
  if (const Value own = Lookup(m, type, name)) return Bind(m, own, nullptr, type);
  return of_metaclass == nullptr ? nullptr : Bind(m, of_metaclass, type, metaclass);
}

Value ModuleGetAttribute(Machine& m, Value module, const std::string& name) {
  if (const Value found = GenericGetAttribute(m, module, name)) return found;
  const Value fallback = Find(m, m.DictOf(module), m.Text("__getattr__"));
  return fallback == nullptr ? nullptr : Call(m, fallback, {{m.Text(name)}});
}

Value SuperGetAttribute(Machine& m, Value proxy, const std::string& name) {
  const Value self = m.GetField(proxy, "super.__self__");
  const Value start = m.GetField(proxy, "super.__self_class__");
  const Value found = name == "__class__"
                          ? nullptr
                          : LookupAfter(m, start, m.GetField(proxy, "super.__thisclass__"), name);
  if (found == nullptr) return GenericGetAttribute(m, proxy, name);
  return Bind(m, found, m.Open(self) == m.Open(start) ? nullptr : self, start);
}

Value MethodGetAttribute(Machine& m, Value method, const std::string& name) {
  const Value descriptor = Lookup(m, m.TypeOf(method), name);
  if (descriptor != nullptr && name != "__doc__") {
    return Bind(m, descriptor, method, m.TypeOf(method));
  }
  return FindAttribute(m, m.GetField(method, "method.__func__"), name);
}

// Null if the attribute is missing and no Python code has raised to say so.
Value Resolve(Machine& m, Value object, const std::string& name) {
  const Value type = m.TypeOf(object);
  // These two are written in Python, and fill their attributes on demand.
  if (m.NameOf(type) == "numpy.finfo" || m.NameOf(type) == "numpy.iinfo")
    return CallComputable(m, "getattr", {{object, m.Text(name)}});
  const Value slot = Present(Lookup(m, type, "__getattribute__"));
  try {
    const Value found = m.NameOf(slot).empty()
                            ? CallBound(m, slot, object, {{m.Text(name)}})
                            : NativeGetAttribute(m, m.NameOf(slot), object, name);
    if (found != nullptr) return found;
  } catch (const Raised& raised) {
    if (!Matches(m, raised, "AttributeError") || Lookup(m, type, "__getattr__") == nullptr) throw;
  }
  return CallSpecial(m, object, "__getattr__", {m.Text(name)});
}

// The classes that a tuple or a union stands for, or null for anything else.
Value AlternativesOf(Machine& m, Value types) {
  if (m.As<Sequence>(types) != nullptr && !m.As<Sequence>(types)->is_mutable) return types;
  const std::string& kind = m.TypeNameOf(types);
  if (kind == "types.UnionType" || kind == "typing.Union")
    return m.GetField(types, kind + ".__args__");
  return nullptr;
}

bool Check(Machine& m, Value subject, Value types, std::string_view hook) {
  const Nesting nesting(m.native_depth(), 10 * kMaxDepth);
  if (const Value alternatives = AlternativesOf(m, types)) {
    m.Spend(std::ssize(ItemsOf(m, alternatives)));
    return std::ranges::any_of(ItemsOf(m, alternatives),
                               [&](Value type) { return Check(m, subject, type, hook); });
  }
  if (hook == "__instancecheck__" && m.TypeOf(subject) == m.Open(types)) return true;
  return Truth(m, Present(CallSpecial(m, types, hook, {subject})));
}

}  // namespace

Value NativeGetAttribute(Machine& m, const std::string& slot, Value object,
                         const std::string& name) {
  const std::string_view owner = OwnerOf(slot);
  if (owner == "type" || owner == "pybind11_builtins.pybind11_type") {
    return ClassGetAttribute(m, object, name);
  }
  if (owner == "module") return ModuleGetAttribute(m, object, name);
  if (owner == "super") return SuperGetAttribute(m, object, name);
  if (owner == "method") return MethodGetAttribute(m, object, name);
  if (!HasGenericAttributes(owner)) Refuse(Reason::kNativeCall, slot);
  return GenericGetAttribute(m, object, name);
}

Value GetAttribute(Machine& m, Value object, const std::string& name) {
  const Value found = Resolve(m, object, name);
  if (found == nullptr) Raise(m, "AttributeError");
  return found;
}

Value FindAttribute(Machine& m, Value object, const std::string& name) {
  try {
    return Resolve(m, object, name);
  } catch (const Raised& raised) {
    if (!Matches(m, raised, "AttributeError")) throw;
    return nullptr;
  }
}

void SetAttribute(Machine& m, Value object, const std::string& name, Value value) {
  if (value == nullptr) {
    CallSpecial(m, object, "__delattr__", {m.Text(name)});
  } else {
    CallSpecial(m, object, "__setattr__", {m.Text(name), value});
  }
}

void GenericSetAttribute(Machine& m, Value object, const std::string& name, Value value) {
  const Value descriptor = Lookup(m, m.TypeOf(object), name);
  if (descriptor != nullptr && IsDataDescriptor(m, descriptor)) {
    if (IsNativeField(m, descriptor)) {
      WriteNativeField(m, descriptor, object, value);
    } else if (value == nullptr) {
      Present(CallSpecial(m, descriptor, "__delete__", {object}));
    } else {
      Present(CallSpecial(m, descriptor, "__set__", {object, value}));
    }
    return;
  }
  const Value dict = m.DictOf(object);
  if (dict != nullptr && value != nullptr) {
    Insert(m, dict, m.Text(name), value);
  } else if (dict == nullptr || Remove(m, dict, m.Text(name)) == nullptr) {
    Raise(m, "AttributeError");
  }
}

bool BindsAsMethod(Machine& m, Value descriptor) {
  const std::string& kind = m.TypeNameOf(descriptor);
  return kind == "function" || kind == "method_descriptor" || kind == "wrapper_descriptor" ||
         kind == "instancemethod";
}

Value Bind(Machine& m, Value descriptor, Value instance, Value type) {
  if (BindsAsMethod(m, descriptor)) {
    return instance == nullptr ? descriptor : NewMethod(m, descriptor, instance);
  }
  if (IsNativeField(m, descriptor)) {
    return instance == nullptr ? descriptor : ReadNativeField(m, descriptor, instance);
  }
  if (m.TypeNameOf(descriptor) == "classmethod_descriptor") return NewMethod(m, descriptor, type);
  const Value getter = Lookup(m, m.TypeOf(descriptor), "__get__");
  if (getter == nullptr || m.NameOf(getter) == "method.__get__") return descriptor;
  return Call(m, getter, {{descriptor, instance == nullptr ? m.None() : instance, type}});
}

Value NewMethod(Machine& m, Value function, Value self) {
  const Value method = m.Record("method", {{"__func__", function}, {"__self__", self}});
  const std::string& kind = m.TypeNameOf(function);
  if (kind == "wrapper_descriptor") method->type = m.Named("method-wrapper");
  if (kind.ends_with("method_descriptor")) method->type = m.Named("builtin_function_or_method");
  return method;
}

bool IsBoundMethod(Machine& m, Value value) {
  value = m.Open(value);
  if (value->source) return value->type == m.Named("method");
  return !value->fields.empty() && value->fields[0].descriptor == m.Named("method.__func__");
}

Value NewSuper(Machine& m, Value type, Value self) {
  const bool is_subclass = IsA(m, self, "type") && IsSubtype(m, self, type);
  const Value start = is_subclass ? self : m.TypeOf(self);
  if (!IsSubtype(m, start, type)) Refuse(Reason::kRaises, "super() of an unrelated object");
  return m.Record("super",
                  {{"__thisclass__", type}, {"__self__", self}, {"__self_class__", start}});
}

bool IsInstance(Machine& m, Value value, Value type) {
  return Check(m, value, type, "__instancecheck__");
}

bool IsSubclass(Machine& m, Value type, Value base) {
  return Check(m, type, base, "__subclasscheck__");
}

}  // namespace sotd::simulator
