// `sotd._native.Interceptor(function)`: stands in a class for one of its methods, such as
// `Layer.__call__`, and sends the outermost calls that repeat along the route of their site.
//
// It is a Dispatcher in name, so that the simulator sees through it to the function. To everything
// else it passes for that function, and it adds no frame to a call.

#include "client_py/native/dispatch/interceptor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <ctime>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/dispatcher.h"
#include "client_py/native/dispatch/enclosure.h"
#include "client_py/native/dispatch/headroom.h"
#include "client_py/native/dispatch/sites.h"

namespace sotd::native {
namespace {

// A call that is watched may never come again, as a loop of decoding may not. What it calls this
// often counts as outermost.
constexpr int64_t kManyEnclosedCalls = 128;
constexpr uint64_t kCallsShown = 4;  // To a route that looks for a loop, in a row.

// What an interceptor holds after the Dispatcher that it starts with.
struct Extension {
  vectorcallfunc call;
  PyObject* weak_references;
  Sites* sites;  // Owned.
};

PyTypeObject* BaseOf(PyObject* interceptor) { return Py_TYPE(interceptor)->tp_base; }

Extension& ExtensionOf(PyObject* interceptor) {
  auto* start = reinterpret_cast<std::byte*>(interceptor);
  return *reinterpret_cast<Extension*>(start + BaseOf(interceptor)->tp_basicsize);
}

// Counts the time that this thread runs, since it may also wait for a processor, for the GIL or for
// another rank. In some sandboxes that clock ticks only every few milliseconds.
class Stopwatch {
 public:
  double Seconds() const {
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - started_;
    const double used = ThreadSeconds() - used_before_;
    return used > 0 ? std::min(used, passed.count()) : passed.count();
  }

 private:
  static double ThreadSeconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  }

  double used_before_ = ThreadSeconds();
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

// The arguments of a vector call. The first is the subject.
struct InterceptedCall {
  Ref To(PyObject* callee) const {
    return Ref::Checked(Yielding(PyObject_Vectorcall, callee, arguments, count, keywords));
  }

  Ref WatchedTo(PyObject* callee) const {
    const Enclosure enclosure(Enclosure::Kind::kWatched);
    return To(callee);
  }

  PyObject* const* arguments;
  size_t count;
  PyObject* keywords;
};

bool CountsAsOutermost(Site& site) {
  if (Enclosure::Current() == Enclosure::Kind::kNone) return true;
  const uint64_t enclosing = Enclosure::CurrentNumber();
  if (std::exchange(site.enclosing_call, enclosing) != enclosing) site.enclosed_calls = 0;
  return ++site.enclosed_calls > kManyEnclosedCalls;
}

// Shows the route a few calls in a row. That costs more than a small call, so it comes ever more
// rarely.
void LookForLoop(const Ref& route, uint64_t number, const InterceptedCall& call) {
  if (number < kCallsShown || number - std::bit_floor(number) >= kCallsShown) return;
  const Headroom headroom(Headroom::kForOwnCode);
  const size_t named = call.keywords == nullptr ? 0 : PyTuple_GET_SIZE(call.keywords);
  const Ref arguments = TupleOf(Objects(call.arguments, PyVectorcall_NARGS(call.count) + named));
  Call(Attribute(route.get(), "look_for_loop").get(), std::array{arguments.get()});
}

Ref NewRoute(Sites& sites, PyObject* function, PyObject* subject) {
  static Imported trial("sotd._capture.unmarked.trial", "Trial");
  const Headroom headroom(Headroom::kForOwnCode);
  Ref route = Call(trial.get(), std::array{function, subject});
  Site* site = sites.Of(subject);
  if (!site->route) site->route = route;  // Or another thread was quicker.
  return site->route;
}

Ref FollowRoute(const Ref& boxed, PyObject* function, const InterceptedCall& call) {
  Route& route = Boxed<Route>::Checked(boxed.get());
  if (route.is_dropped) return call.To(function);
  const bool is_captured = route.captured && route.captured.get() != Py_None;
  const Ref callee = is_captured ? route.captured : Ref::Borrow(function);
  route.calls += is_captured ? 1 : 0;
  if (route.untimed > 0) {
    --route.untimed;
    return is_captured ? call.To(callee.get()) : call.WatchedTo(callee.get());
  }
  const Stopwatch stopwatch;
  Ref result = call.WatchedTo(callee.get());
  const Ref seconds = Ref::Checked(PyFloat_FromDouble(stopwatch.Seconds()));
  const Headroom headroom(Headroom::kForOwnCode);
  Call(Attribute(boxed.get(), "note").get(), std::array{seconds.get()});
  return result;
}

Ref Intercept(Sites& sites, PyObject* function, const InterceptedCall& call) {
  if (Enclosure::Current() == Enclosure::Kind::kCaptured || PyVectorcall_NARGS(call.count) == 0) {
    return call.To(function);
  }
  Site* site = sites.Of(call.arguments[0]);
  if (site == nullptr) return call.To(function);
  if (site->route && Enclosure::Current() == Enclosure::Kind::kNone) {
    LookForLoop(Ref(site->route), ++site->outermost_calls, call);
    site = sites.Of(call.arguments[0]);
  }
  const Route* route = site->route ? &Boxed<Route>::Of(site->route.get()) : nullptr;
  if (route != nullptr && route->is_dropped) return call.To(function);
  const bool was_captured = route != nullptr && route->calls > 0;
  if (!was_captured && !CountsAsOutermost(*site)) return call.WatchedTo(function);
  if (!std::exchange(site->was_called, true)) return call.WatchedTo(function);
  const Ref held = route != nullptr ? site->route : NewRoute(sites, function, call.arguments[0]);
  return FollowRoute(held, function, call);
}

PyObject* CallInterceptor(PyObject* self, PyObject* const* arguments, size_t count,
                          PyObject* keywords) {
  return Guarded([&] {
    return Intercept(*ExtensionOf(self).sites, FunctionOf(self), {arguments, count, keywords});
  });
}

PyObject* NewInterceptor(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return Guarded([&] {
    Ref self = Ref::Checked(type->tp_base->tp_new(type, arguments, keywords));
    ExtensionOf(self.get()) = {CallInterceptor, nullptr, new Sites};
    return self;
  });
}

void DeleteInterceptor(PyObject* self) {
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  delete ExtensionOf(self).sites;
  BaseOf(self)->tp_dealloc(self);
}

int TraverseInterceptor(PyObject* self, visitproc visit, void* state) {
  const Sites* sites = ExtensionOf(self).sites;
  if (const int stop = sites == nullptr ? 0 : sites->Traverse(visit, state)) return stop;
  return BaseOf(self)->tp_traverse(self, visit, state);
}

PyObject* BindInterceptor(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  const bool binds = instance != nullptr && instance != Py_None;
  return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// Its `__class__` too, which `isinstance` believes.
PyObject* GetOfFunction(PyObject* self, PyObject* name) {
  const bool is_own = PyUnicode_CompareWithASCIIString(name, "__reduce_ex__") == 0;
  return is_own ? PyObject_GenericGetAttr(self, name) : PyObject_GetAttr(FunctionOf(self), name);
}

int SetOfFunction(PyObject* self, PyObject* name, PyObject* value) {
  return PyObject_SetAttr(FunctionOf(self), name, value);
}

PyObject* ShowFunction(PyObject* self) { return PyObject_Repr(FunctionOf(self)); }

// pickle finds it by its name, as it would the function.
PyObject* ReduceToName(PyObject* self, PyObject* /*protocol*/) {
  return PyObject_GetAttrString(FunctionOf(self), "__qualname__");
}

}  // namespace

void AddInterceptors(PyObject* module) {
  const Ref base = Attribute(module, "Dispatcher");
  const Py_ssize_t base_size = AsType(base.get())->tp_basicsize;
  static PyMethodDef methods[] = {{"__reduce_ex__", ReduceToName, METH_O}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewInterceptor)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(DeleteInterceptor)},
                         {Py_tp_traverse, reinterpret_cast<void*>(TraverseInterceptor)},
                         {Py_tp_getattro, reinterpret_cast<void*>(GetOfFunction)},
                         {Py_tp_setattro, reinterpret_cast<void*>(SetOfFunction)},
                         {Py_tp_repr, reinterpret_cast<void*>(ShowFunction)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {"sotd._native.Interceptor", static_cast<int>(base_size + sizeof(Extension)),
                      0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE, slots};
  const Ref made = Ref::Checked(PyType_FromSpecWithBases(&spec, base.get()));
  // As slots, these would add a `__call__` and a `__get__` that the simulator does not know.
  PyTypeObject* type = AsType(made.get());
  type->tp_call = PyVectorcall_Call;
  type->tp_descr_get = BindInterceptor;
  type->tp_vectorcall_offset = base_size + Py_ssize_t{offsetof(Extension, call)};
  type->tp_weaklistoffset = base_size + Py_ssize_t{offsetof(Extension, weak_references)};
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
  if (PyModule_AddType(module, type) < 0 ||
      PyModule_AddIntConstant(module, "CALLS_SHOWN", kCallsShown) < 0)
    throw PythonError();
}

}  // namespace sotd::native
