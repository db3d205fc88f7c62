// `sotd._native.Dispatcher`: calls a function through its variants.
//
// `_variants` maps an entry to a list of them. The entry of a call is its number of positional
// arguments, or a tuple of that and its keywords; the entry of a continuation is a tuple of points.
// A subclass gives `_miss(entry, roots)`, which returns a new variant or None, and
// `_fall_back(entry, variant)`, which hears of each entry that the interpreter has to run. While
// calls are observed, they go to its `_observe(positional, keywords)`, which calls `_dispatch`.

#include "client_py/native/dispatch/dispatcher.h"

#include <structmember.h>

#include <array>
#include <cstddef>
#include <memory>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/deferred_error.h"
#include "client_py/native/dispatch/enclosure.h"
#include "client_py/native/dispatch/finalizers.h"
#include "client_py/native/dispatch/headroom.h"
#include "client_py/native/dispatch/interceptor.h"
#include "client_py/native/dispatch/layouts.h"
#include "client_py/native/dispatch/loops.h"
#include "client_py/native/dispatch/sites.h"
#include "client_py/native/dispatch/sketch.h"
#include "client_py/native/dispatch/stack.h"
#include "client_py/native/dispatch/suspension.h"
#include "client_py/native/dispatch/switches.h"
#include "client_py/native/dispatch/variant.h"
#include "client_py/native/plan/room.h"

namespace sotd::native {
namespace {

using Outcome = Variant::Outcome;

struct Dispatcher {
  Dispatcher(Ref method, const Dispatcher& unbound)
      : function(std::move(method)),
        variants(unbound.variants),
        last_calls(unbound.last_calls),
        interceptor(unbound.interceptor),
        is_marked(unbound.is_marked) {}

  explicit Dispatcher(Objects arguments)
      : variants(Ref::Checked(PyDict_New())), last_calls(std::make_shared<Sketches>()) {
    if (arguments.empty() || PyCallable_Check(arguments[0]) == 0) {
      Raise(PyExc_TypeError, "only a function, a method, a Layer or an optimizer can be captured");
    }
    function = Ref::Borrow(arguments[0]);
  }

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(function);
    visit(variants);
    visit(interceptor);
  }

  Sketch& LastCall() const {
    PyObject* instance =
        PyMethod_Check(function.get()) ? PyMethod_GET_SELF(function.get()) : nullptr;
    return last_calls->Of(instance != nullptr && IsLayer(instance) ? instance : nullptr);
  }

  // A dispatcher shares all but the first with those that it binds to Layers.
  Ref function;
  Ref variants;
  std::shared_ptr<Sketches> last_calls;
  Ref interceptor;        // Of the unbound function, if unmarked calls are captured.
  bool is_marked = true;  // By the program, which can switch all its marks off.
};

// It is looked up in the class, since an instance shows the attributes of its function first.
Ref CallHook(PyObject* self, const char* name, PyObject* entry, PyObject* argument) {
  const Ref hook = Attribute(reinterpret_cast<PyObject*>(Py_TYPE(self)), name);
  return Call(hook.get(), std::array{self, entry, argument});
}

// Where a call stands after an entry.
struct Progress {
  Ref result;  // Empty if the interpreter has to run the entry.
  bool is_at_glance = false;
  std::shared_ptr<Account> account;  // Of the variant, if the interpreter has a part in it.
};

Progress RunEntry(PyObject* self, PyObject* entry, Objects roots, PyObject* observer) {
  const Headroom headroom(Headroom::kForOwnCode);
  const Ref known = Ref::Borrow(PyDict_GetItem(Boxed<Dispatcher>::Of(self).variants.get(), entry));
  Ref variant;
  Ref result;
  Outcome outcome = Outcome::kMiss;
  // Another thread may add to the list while a guard runs Python.
  for (Py_ssize_t i = 0; outcome == Outcome::kMiss && known && PyList_Check(known.get()) &&
                         i < PyList_GET_SIZE(known.get());
       ++i) {
    variant = Ref::Borrow(PyList_GET_ITEM(known.get(), i));
    outcome = Variant::Try(variant.get(), roots, observer, result);
  }
  if (outcome == Outcome::kMiss) {
    SettleAll();
    variant = CallHook(self, "_miss", entry, TupleOf(roots).get());
    if (variant.get() != Py_None) outcome = Variant::Try(variant.get(), roots, observer, result);
  }
  if (outcome == Outcome::kDone && !IsSuspension(result.get())) return {std::move(result)};
  if (outcome == Outcome::kDone) {
    const Variant& broken = Boxed<Variant>::Of(variant.get());
    return {std::move(result), broken.ends_in_glance(), broken.account()};
  }
  CallHook(self, "_fall_back", entry, outcome == Outcome::kFallback ? variant.get() : Py_None);
  if (outcome != Outcome::kFallback) return {};
  return {.account = Boxed<Variant>::Of(variant.get()).account()};
}

// Empty if the interpreter has to run the frames to their end, or to raise an error in them.
Progress RunContinuation(PyObject* self, PyObject* suspension, PyObject* observer) {
  if (DeferredError::IsWaiting()) return {};
  try {
    std::vector<PyObject*> roots;
    const Ref points = Flatten(suspension, roots);
    return RunEntry(self, points.get(), roots, observer);
  } catch (const PythonError&) {
    DeferredError::Defer();
    return {};
  }
}

// What the interpreter runs of a call that has fallen back is no longer inside that call.
template <typename Body>
Ref Outside(const Enclosure& call, const Progress& progress, const Body& body) {
  const Booking booking(Part::kBreaks, progress.account);
  SettleAll();
  const Enclosure left(call.outer());
  return body();
}

// The continuation comes back here instead of being called, so a loop of breaks grows no stack.
Ref RunBreaks(PyObject* self, Progress progress, PyObject* observer, const Enclosure& call) {
  Ref result = std::move(progress.result);
  while (IsSuspension(result.get())) {
    const Booking booking(Part::kBreaks, std::move(progress.account));
    if (!progress.is_at_glance) SettleAll();
    // The instruction that could not be simulated.
    if (DeferredError::IsWaiting() || !TakeBranch(result.get())) result = Resume(result.get());
    if (!IsSuspension(result.get())) break;
    progress = RunContinuation(self, result.get(), observer);
    result = progress.result ? std::move(progress.result)
                             : Outside(call, progress, [&] { return Resume(result.get()); });
  }
  return result;
}

Ref Dispatch(PyObject* self, PyObject* positional, PyObject* keywords, PyObject* observer) {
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
  const DeferredError deferred;
  const Enclosure call(Enclosure::Kind::kCaptured);
  const SettlingScope settling;
  const auto interpret = [&] {
    return Ref::Checked(Yielding(PyObject_Call, function.get(), positional, keywords));
  };
  Ref result;
  try {
    Progress progress = RunEntry(self, entry.get(), roots, observer);
    result = progress.result ? RunBreaks(self, std::move(progress), observer, call)
                             : Outside(call, progress, interpret);
  } catch (const PythonError&) {
    if (!DeferredError::IsWaiting()) throw;
    PyErr_Clear();
  }
  DeferredError::RaiseIfWaiting();
  return result;
}

// Without its mark, the method of a Layer gets a trial, as the Layer's own calls do.
Ref Unmarked(const Dispatcher& dispatcher) {
  PyObject* function = dispatcher.function.get();
  if (!dispatcher.interceptor || !PyMethod_Check(function)) return dispatcher.function;
  return Ref::Checked(PyMethod_New(dispatcher.interceptor.get(), PyMethod_GET_SELF(function)));
}

Ref RunCall(PyObject* self, PyObject* positional, PyObject* keywords) {
  const Headroom headroom(Headroom::kForNativeCall);
  const Dispatcher& dispatcher = Boxed<Dispatcher>::Of(self);
  if (dispatcher.is_marked && !AreMarksEnabled())
    return Ref::Checked(Yielding(PyObject_Call, Unmarked(dispatcher).get(), positional, keywords));
  dispatcher.LastCall().Draw(positional, keywords);
  if (!IsObserved()) return Dispatch(self, positional, keywords, nullptr);
  const Ref named = Ref::Checked(keywords == nullptr ? PyDict_New() : Py_NewRef(keywords));
  const Headroom for_observing(Headroom::kForObserving);
  return CallHook(self, "_observe", positional, named.get());
}

PyObject* CallDispatcher(PyObject* self, PyObject* positional, PyObject* keywords) {
  return Guarded(
      [&] { return WithEnoughStack([&] { return RunCall(self, positional, keywords); }); });
}

// _dispatch(positional, keywords, observer or None)
PyObject* DispatchObserved(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject* positional = nullptr;
    PyObject* keywords = nullptr;
    PyObject* observer = nullptr;
    if (PyArg_ParseTuple(arguments, "O!O!O", &PyTuple_Type, &positional, &PyDict_Type, &keywords,
                         &observer) == 0) {
      throw PythonError();
    }
    return Dispatch(self, positional, keywords, observer == Py_None ? nullptr : observer);
  });
}

// _last_call(spec)
PyObject* DescribeLastCall(PyObject* self, PyObject* spec) {
  return Guarded([&] { return Boxed<Dispatcher>::Of(self).LastCall().ToPython(spec); });
}

// Paddle expects the method of a Layer to be a StaticFunction too. So that is a twin of this one,
// with the same attributes, whose function is bound.
PyObject* BindDispatcher(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  PyObject* plain = Boxed<Dispatcher>::Of(self).function.get();
  const bool binds =
      plain != nullptr && !PyMethod_Check(plain) && Py_TYPE(plain)->tp_descr_get != nullptr;
  if (instance == nullptr || instance == Py_None || !binds) return Py_NewRef(self);
  if (!IsLayer(instance)) return PyMethod_New(self, instance);
  return Guarded([&] {
    const Dispatcher& unbound = Boxed<Dispatcher>::Of(self);
    Ref method = Ref::Checked(PyMethod_New(unbound.function.get(), instance));
    Ref twin = Boxed<Dispatcher>::Make(Py_TYPE(self), Dispatcher(std::move(method), unbound));
    const Ref attributes = Ref::Checked(PyObject_GenericGetDict(self, nullptr));
    if (PyObject_GenericSetDict(twin.get(), attributes.get(), nullptr) < 0) throw PythonError();
    return twin;
  });
}

int SetVariants(PyObject* self, PyObject* variants, void* /*closure*/) {
  if (variants == nullptr || !PyDict_CheckExact(variants)) {
    PyErr_SetString(PyExc_TypeError, "the variants must be a dict");
    return -1;
  }
  Boxed<Dispatcher>::Of(self).variants = Ref::Borrow(variants);
  return 0;
}

PyObject* GetVariants(PyObject* self, void* /*closure*/) {
  const Ref& variants = Boxed<Dispatcher>::Of(self).variants;
  return Py_NewRef(variants ? variants.get() : Py_None);
}

}  // namespace

bool IsDispatcher(PyObject* object) { return Boxed<Dispatcher>::Holds(object); }

PyObject* FunctionOf(PyObject* dispatcher) {
  return Boxed<Dispatcher>::Of(dispatcher).function.get();
}

void AddDispatch(PyObject* module) {
  // Guards that see through a dispatcher read this. They can pin a member, but not a getter.
  static PyMemberDef members[] = {
      {"_function", T_OBJECT, sizeof(PyObject) + offsetof(Dispatcher, function), READONLY},
      {"_interceptor", T_OBJECT, sizeof(PyObject) + offsetof(Dispatcher, interceptor)},
      {"_is_marked", T_BOOL, sizeof(PyObject) + offsetof(Dispatcher, is_marked)},
      {}};
  static PyGetSetDef properties[] = {{"_variants", GetVariants, SetVariants}, {}};
  static PyMethodDef methods[] = {
      {"_dispatch", DispatchObserved, METH_VARARGS}, {"_last_call", DescribeLastCall, METH_O}, {}};
  AddFinalizers(module);
  AddLayouts(module);
  AddLoops(module);
  AddShield(module);
  AddSites(module);
  AddSuspensions(module);
  AddSwitches(module);
  AddVariants(module);
  Boxed<Dispatcher>::AddType(module, "sotd._native.Dispatcher",
                             {{Py_tp_call, reinterpret_cast<void*>(CallDispatcher)},
                              {Py_tp_descr_get, reinterpret_cast<void*>(BindDispatcher)},
                              {Py_tp_methods, methods},
                              {Py_tp_members, members},
                              {Py_tp_getset, properties}});
  AddInterceptors(module);
}

}  // namespace sotd::native
