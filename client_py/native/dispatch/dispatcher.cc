// `sotd._native.Dispatcher`: calls a function through its variants.
//
// `variants` maps an entry to a list of them. The entry of a call is its number of positional
// arguments, or a tuple of that and its keywords; the entry of a continuation is a tuple of points.
// A subclass gives `_miss(entry, roots)`, which returns a new variant or None, and
// `_fall_back(entry, variant)`, which hears of each entry that the interpreter has to run.

#include "client_py/native/dispatch/dispatcher.h"

#include <array>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/suspension.h"
#include "client_py/native/dispatch/variant.h"

namespace sotd::native {
namespace {

using Outcome = Variant::Outcome;

struct Dispatcher {
  explicit Dispatcher(Objects arguments) : variants(Ref::Checked(PyDict_New())) {
    if (arguments.empty() || PyCallable_Check(arguments[0]) == 0) {
      Raise(PyExc_TypeError, "only a function, a method or a Layer can be captured");
    }
    function = Ref::Borrow(arguments[0]);
  }

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(function);
    visit(variants);
  }

  Ref function;
  Ref variants;
};

Ref CallHook(PyObject* self, const char* name, PyObject* entry, PyObject* argument) {
  return Call(Attribute(self, name).get(), std::array{entry, argument});
}

// Empty if the interpreter has to run the entry.
Ref RunEntry(PyObject* self, PyObject* entry, Objects roots) {
  const Ref known = Ref::Borrow(PyDict_GetItem(Boxed<Dispatcher>::Of(self).variants.get(), entry));
  Ref variant;
  Ref result;
  Outcome outcome = Outcome::kMiss;
  // Another thread may add to the list while a guard runs Python.
  for (Py_ssize_t i = 0; outcome == Outcome::kMiss && known && PyList_Check(known.get()) &&
                         i < PyList_GET_SIZE(known.get());
       ++i) {
    variant = Ref::Borrow(PyList_GET_ITEM(known.get(), i));
    outcome = Boxed<Variant>::Checked(variant.get()).Try(roots, result);
  }
  if (outcome == Outcome::kMiss) {
    variant = CallHook(self, "_miss", entry, TupleOf(roots).get());
    if (variant.get() != Py_None)
      outcome = Boxed<Variant>::Checked(variant.get()).Try(roots, result);
  }
  if (outcome != Outcome::kDone) {
    CallHook(self, "_fall_back", entry, outcome == Outcome::kFallback ? variant.get() : Py_None);
  }
  return result;
}

// The continuation comes back here instead of being called, so a loop of breaks grows no stack.
Ref RunBreaks(PyObject* self, Ref result) {
  std::vector<PyObject*> roots;
  while (IsSuspension(result.get())) {
    result = Resume(result.get());  // The instruction that could not be simulated.
    if (!IsSuspension(result.get())) break;
    roots.clear();
    const Ref points = Flatten(result.get(), roots);
    const Ref next = RunEntry(self, points.get(), roots);
    result = next ? next : Resume(result.get());
  }
  return result;
}

PyObject* CallDispatcher(PyObject* self, PyObject* positional, PyObject* keywords) {
  return Guarded([&] {
    const Ref function = Boxed<Dispatcher>::Of(self).function;
    const Objects arguments = ItemsOfTuple(positional);
    std::vector<PyObject*> roots;
    roots.reserve(arguments.size() + 1);
    roots.push_back(function.get());
    roots.insert(roots.end(), arguments.begin(), arguments.end());
    Ref entry = Ref::Checked(PyLong_FromSize_t(arguments.size()));
    if (keywords != nullptr && PyDict_GET_SIZE(keywords) != 0) {
      std::vector<PyObject*> parts = {entry.get()};
      PyObject* name = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value) != 0;) {
        parts.push_back(name);
        roots.push_back(value);
      }
      entry = TupleOf(parts);
    }
    Ref result = RunEntry(self, entry.get(), roots);
    if (!result) return Ref::Checked(PyObject_Call(function.get(), positional, keywords));
    return RunBreaks(self, std::move(result));
  });
}

PyObject* BindDispatcher(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  const bool binds = instance != nullptr && instance != Py_None;
  return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
}

template <Ref Dispatcher::*kMember>
PyObject* GetMember(PyObject* self, void* /*closure*/) {
  const Ref& member = Boxed<Dispatcher>::Of(self).*kMember;
  return Py_NewRef(member ? member.get() : Py_None);
}

}  // namespace

void AddDispatch(PyObject* module) {
  static PyGetSetDef members[] = {{"function", GetMember<&Dispatcher::function>},
                                  {"variants", GetMember<&Dispatcher::variants>},
                                  {}};
  AddSuspensions(module);
  Boxed<Variant>::AddType(module, "sotd._native.Variant");
  Boxed<Dispatcher>::AddType(module, "sotd._native.Dispatcher",
                             {{Py_tp_call, reinterpret_cast<void*>(CallDispatcher)},
                              {Py_tp_descr_get, reinterpret_cast<void*>(BindDispatcher)},
                              {Py_tp_getset, members}});
}

}  // namespace sotd::native
