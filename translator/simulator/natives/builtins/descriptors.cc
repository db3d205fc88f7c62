// Properties, methods, and the fields of functions and named tuples.

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/exceptions.h"

namespace sotd::simulator {
namespace {

Value CallAccessor(Machine& m, const Arguments& a, std::string_view accessor, size_t count) {
  const Value function = m.GetField(a[0], accessor);
  if (m.IsNone(function)) Raise(m, "AttributeError");
  const Value result = Call(
      m, function, {{a.values.begin() + 1, a.values.begin() + 1 + static_cast<ptrdiff_t>(count)}});
  return accessor == "property.fget" ? result : m.None();
}

}  // namespace

void AddDescriptorNatives(Natives& n) {
  n.Add("property.__get__", {2, 3}, [](Machine& m, const Arguments& a) {
    return m.IsNone(a[1]) ? a[0] : CallAccessor(m, a, "property.fget", 1);
  });
  n.Add("property.__set__", {3, 3},
        [](Machine& m, const Arguments& a) { return CallAccessor(m, a, "property.fset", 2); });
  n.Add("property.__delete__", {2, 2},
        [](Machine& m, const Arguments& a) { return CallAccessor(m, a, "property.fdel", 1); });
  n.Add("staticmethod.__get__", {2, 3},
        [](Machine& m, const Arguments& a) { return m.GetField(a[0], "staticmethod.__func__"); });
  n.Add("classmethod.__get__", {3, 3}, [](Machine& m, const Arguments& a) {
    const Value function = m.GetField(a[0], "classmethod.__func__");
    // Whether it binds another descriptor first depends on the version.
    if (m.TypeNameOf(function) != "function") Refuse(Reason::kNativeCall, "classmethod.__get__");
    return NewMethod(m, function, a[2]);
  });
  n.Add("function.__get__ functools._lru_cache_wrapper.__get__ cython_function_or_method.__get__",
        {2, 3}, [](Machine& m, const Arguments& a) {
          return m.IsNone(a[1]) ? a[0] : NewMethod(m, a[0], a[1]);
        });
  // A captured callable binds only if the plain one would.
  n.Add(helpers::native::kDispatcherGet, {2, 3}, [](Machine& m, const Arguments& a) {
    const Value plain = m.GetField(a[0], helpers::native::kDispatcherFunction);
    const bool binds =
        m.TypeNameOf(plain) != "method" && Lookup(m, m.TypeOf(plain), "__get__") != nullptr;
    return m.IsNone(a[1]) || !binds ? a[0] : NewMethod(m, a[0], a[1]);
  });
  n.Add("method", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.Record("method", {{"__func__", a[0]}, {"__self__", a[1]}});
  });
  n.Add("_collections._tuplegetter.__get__ collections._tuplegetter.__get__", {2, 3},
        [](Machine& m, const Arguments& a) {
          if (m.IsNone(a[1])) return a[0];
          const Value index = Query(m, helpers::queries::kTupleFieldIndex, {a[0]});
          return Present(ItemAt(m, a[1], IntOf(m, index)));
        });
  // `functools.wraps` sets these.
  for (const std::string field : {"__name__", "__qualname__", "__doc__", "__module__",
                                  "__annotations__", "__annotate__", "__type_params__"}) {
    n.Add("function." + field + ".__set__", {2, 2}, [field](Machine& m, const Arguments& a) {
      if (field.ends_with("name__")) TextOf(m, a[1]);
      if (field == "__annotate__" && !m.IsNone(a[1])) {
        // The annotations are then whatever that function gives.
        if (m.Open(a[0])->source) Refuse(Reason::kNativeCall, field);
        std::erase_if(m.Open(a[0])->fields, [&](const Field& each) {
          return each.descriptor == m.Named("function.__annotations__");
        });
      }
      m.SetField(a[0], m.Named("function." + field), a[1]);
      return m.None();
    });
  }
}

}  // namespace sotd::simulator
