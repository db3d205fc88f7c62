// The `class` statement, for a plain class with one base.

#include "translator/simulator/objects/classes.h"

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"

namespace sotd::simulator {
namespace {

// Refuses a class for which `type` would run user code, or choose a special layout.
void RequirePlainClass(Machine& m, Value base, Value names) {
  constexpr int64_t kBaseTypeFlag = 1 << 10;
  if (m.TypeNameOf(base) != "type" || IsSubtype(m, base, m.Named("type")) ||
      m.NameOf(Present(Lookup(m, base, "__init_subclass__"))) != "object.__init_subclass__" ||
      IntOf(m, Query(m, helpers::queries::kHasFlag,
                     {ExistingBaseOf(m, base), m.Int(kBaseTypeFlag)})) == 0) {
    Refuse(Reason::kUnsupportedCode, "a class with a metaclass or a hook");
  }
  for (const char* special : {"__slots__", "__new__", "__init_subclass__", "__class_getitem__",
                              "__dict__", "__abstractmethods__", "__annotate_func__", "__name__",
                              "__mro__", "__bases__", "__class__"}) {
    if (Find(m, names, m.Text(special)) != nullptr)
      Refuse(Reason::kUnsupportedCode, std::string("a class with ") + special);
  }
  if (const Value doc = Find(m, names, m.Text("__doc__")); doc != nullptr && !m.IsScalar(doc))
    Refuse(Reason::kUnsupportedCode, "a class whose __doc__ is no string");
  for (const auto& [name, member] : EntriesOf(m, names)) {
    if (m.TypeNameOf(member) != "property" &&
        Lookup(m, m.TypeOf(member), "__set_name__") != nullptr) {
      Refuse(Reason::kUnsupportedCode, "a member with __set_name__");
    }
  }
}

Value NewClass(Machine& m, Value name, Value base, Value names) {
  RequirePlainClass(m, base, names);
  const Value type = m.New(m.Named("type"), Class{m.Open(base)});
  const auto member = [&](const char* key) { return Find(m, names, m.Text(key)); };
  if (member("__eq__") != nullptr && member("__hash__") == nullptr)
    Insert(m, names, m.Text("__hash__"), m.None());
  if (member("__doc__") == nullptr) Insert(m, names, m.Text("__doc__"), m.None());
  for (const auto& [key, contents] :
       {std::pair("__classcell__", type), std::pair("__classdictcell__", names)}) {
    if (const Value cell = Remove(m, names, m.Text(key)))
      m.SetField(cell, m.Named("cell.cell_contents"), contents);
  }

  Values mro = ItemsOf(m, m.GetField(base, "type.__mro__"));
  mro.insert(mro.begin(), type);
  // These come with the class, so no script needs to set them.
  for (const auto& [field, value] :
       {std::pair("__name__", name), std::pair("__mro__", m.Tuple(mro)),
        std::pair("__base__", base), std::pair("__bases__", m.Tuple({base})),
        std::pair("__module__", Present(member("__module__"))),
        std::pair("__doc__", member("__doc__"))}) {
    type->fields.push_back({m.Named(std::string("type.") + field), value, value});
  }
  m.SetField(type, m.Named("type.__qualname__"),
             m.Text(TextOf(m, Present(Remove(m, names, m.Text("__qualname__"))))));
  for (const auto& [key, value] : EntriesOf(m, names)) {
    if (m.TypeNameOf(value) == "property") m.As<Class>(type)->properties.emplace_back(key, value);
  }
  if (m.NameOf(base).empty()) m.subclasses().push_back(type);
  type->dict = names;
  TableOf(m, names).owner = type;
  return type;
}

Value BuildClass(Machine& m, const Arguments& a) {
  if (m.TypeNameOf(a[0]) != "function" || m.TypeNameOf(a[1]) != "str")
    Refuse(Reason::kRaises, "__build_class__");
  Frame& body = m.NewFrame(a[0], m.GetField(a[0], "function.__code__"));
  if ((body.decoded->flags & bytecode::kOptimized) != 0)
    Refuse(Reason::kUnsupportedCode, "a function as a class body");
  body.names = m.Dict();
  m.Run(body, Tail::kNo);
  return NewClass(m, a[1], a.size() == 3 ? a[2] : m.Named("object"), body.names);
}

Value NewProperty(Machine& m, Value get, Value set, Value remove) {
  const auto or_none = [&](Value accessor) { return accessor == nullptr ? m.None() : accessor; };
  return m.Record("property",
                  {{"fget", or_none(get)}, {"fset", or_none(set)}, {"fdel", or_none(remove)}});
}

}  // namespace

void AddClassNatives(Natives& n) {
  n.Add("__build_class__", {2, 3}, BuildClass);
  n.Add("property", {1, 3}, [](Machine& m, const Arguments& a) {
    return NewProperty(m, a[0], a.Optional(1), a.Optional(2));
  });
  n.Add("property.setter", {2, 2}, [](Machine& m, const Arguments& a) {
    if (m.Open(a[0])->source) Refuse(Reason::kNativeCall, "property.setter");
    return NewProperty(m, m.GetField(a[0], "property.fget"), a[1],
                       m.GetField(a[0], "property.fdel"));
  });
  for (const std::string type : {"staticmethod", "classmethod"}) {
    n.Add(type, {1, 1}, [type](Machine& m, const Arguments& a) {
      if (m.TypeNameOf(a[0]) != "function") Refuse(Reason::kNativeCall, type);
      return m.Record(type, {{"__func__", a[0]}});
    });
  }
}

}  // namespace sotd::simulator
