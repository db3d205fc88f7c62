#include "client_py/native/dispatch/suspension.h"

#include <array>

#include "client_py/native/boxed.h"
#include "client_py/native/dispatch/deferred_error.h"
#include "client_py/native/dispatch/headroom.h"
#include "client_py/native/dispatch/stack.h"
#include "client_py/native/dispatch/subscripts.h"
#include "client_py/native/errors.h"

namespace sotd::native {
namespace {

// `Resume[value]`, in each rebuilt frame. In the innermost, it raises the error that has waited.
PyObject* ResumeIfSuspended(PyObject* /*self*/, PyObject* value) {
  return Guarded([&] {
    const Headroom headroom(Headroom::kForNativeCall);
    if (IsSuspension(value)) return WithEnoughStack([&] { return Resume(value); });
    DeferredError::RaiseIfWaiting();
    return Ref::Borrow(value);
  });
}

// `Suspension[point, values]`
PyObject* Suspend(PyObject* type, PyObject* parts) {
  return Guarded([&] {
    const Objects arguments = PyTuple_Check(parts) ? ItemsOfTuple(parts) : Objects();
    return Boxed<Suspension>::Make(AsType(type), Suspension(arguments));
  });
}

// Resume code, which values are its closure, and its shortcuts. Null until it has been built.
PyObject* KnownResumptionOf(const Suspension& frame) {
  static Imported built("sotd._runtime.resume", "built");
  const Ref address = Ref::Checked(PyLong_FromVoidPtr(frame.code.get()));
  PyObject* of_code = PyDict_GetItem(built.get(), address.get());
  return of_code == nullptr ? nullptr
                            : PyDict_GetItem(PyTuple_GET_ITEM(of_code, 1), frame.point.get());
}

Ref ResumptionOf(const Suspension& frame) {
  static Imported resumption_at("sotd._runtime.resume", "resumption_at");
  if (PyObject* known = KnownResumptionOf(frame)) return Ref::Borrow(known);
  const Headroom headroom(Headroom::kForOwnCode);
  return Call(resumption_at.get(), std::array{frame.point.get(), frame.code.get()});
}

// The function that, given the frame's values, rebuilds it.
Ref FunctionFor(const Suspension& frame) {
  if (!PyFunction_Check(frame.function.get())) Raise(PyExc_TypeError, "a frame has no function");
  const Ref resumption = ResumptionOf(frame);
  const Objects parts = ItemsOfTuple(resumption.get());
  Ref function =
      Ref::Checked(PyFunction_New(parts[0], PyFunction_GET_GLOBALS(frame.function.get())));
  std::vector<PyObject*> cells;
  for (PyObject* index : ItemsOfTuple(parts[1]))
    cells.push_back(PyList_GET_ITEM(frame.values.get(), AsInt(index)));
  if (!cells.empty() && PyFunction_SetClosure(function.get(), TupleOf(cells).get()) < 0)
    throw PythonError();
  return function;
}

// A signal handler may run as the code is entered. Until the frame is rebuilt, its values are
// there.
Ref RunFrame(const Suspension& frame) {
  while (true) {
    try {
      return Call(FunctionFor(frame).get(), std::array{frame.values.get()});
    } catch (const PythonError&) {
      if (PyList_GET_SIZE(frame.values.get()) == 0 || IsPlainFailure()) throw;
      DeferredError::Defer();
    }
  }
}

// function_for(point, values, function, code)
PyObject* MakeFunctionFor(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] { return FunctionFor(Suspension(ItemsOfTuple(arguments))); });
}

}  // namespace

Suspension::Suspension(Objects arguments) {
  if ((arguments.size() != 2 && arguments.size() != 4) || !PyList_CheckExact(arguments[1])) {
    Raise(PyExc_TypeError, "Suspension() takes a point, a list, and perhaps a function and code");
  }
  point = Ref::Borrow(arguments[0]);
  values = Ref::Borrow(arguments[1]);
  function = Ref::Borrow(arguments.size() == 4 ? arguments[2] : Py_None);
  code = Ref::Borrow(arguments.size() == 4 ? arguments[3] : Py_None);
}

bool IsSuspension(PyObject* object) { return Boxed<Suspension>::Holds(object); }

Ref Resume(PyObject* suspension) {
  const Suspension& frame = Boxed<Suspension>::Of(suspension);
  Ref result = RunFrame(frame);
  if (IsSuspension(result.get())) {
    Boxed<Suspension>::Of(result.get()).function = frame.function;
    Boxed<Suspension>::Of(result.get()).code = frame.code;
  }
  return result;
}

bool TakeBranch(PyObject* suspension) {
  Suspension& frame = Boxed<Suspension>::Of(suspension);
  const Py_ssize_t count = PyList_GET_SIZE(frame.values.get());
  PyObject* top = count == 0 ? Py_None : PyList_GET_ITEM(frame.values.get(), count - 1);
  const bool is_innermost = PyBool_Check(top);
  if (!is_innermost && !IsSuspension(top)) return false;
  const Ref resumption = Ref::Borrow(KnownResumptionOf(frame));
  if (!resumption) return false;
  const Objects shortcuts = ItemsOfTuple(PyTuple_GET_ITEM(resumption.get(), 2));
  // A branch has one for each way, and a frame that waits for its callee has just one.
  if (shortcuts.size() != (is_innermost ? 2 : 1)) return false;
  // No frame changes until all are known to have a shortcut.
  if (is_innermost) {
    if (PyList_SetSlice(frame.values.get(), count - 1, count, nullptr) < 0) throw PythonError();
  } else if (!TakeBranch(top)) {
    return false;
  }
  frame.point = Ref::Borrow(shortcuts[top == Py_True ? 1 : 0]);
  return true;
}

Ref Flatten(PyObject* suspension, std::vector<PyObject*>& roots) {
  std::vector<PyObject*> points;
  while (true) {
    const Suspension& frame = Boxed<Suspension>::Of(suspension);
    PyObject** values = PySequence_Fast_ITEMS(frame.values.get());
    points.push_back(frame.point.get());
    roots.insert(roots.end(), {frame.function.get(), frame.code.get()});
    roots.insert(roots.end(), values, values + PyList_GET_SIZE(frame.values.get()));
    if (!IsSuspension(roots.back())) return TupleOf(points);
    suspension = roots.back();
    roots.pop_back();
  }
}

void AddSuspensions(PyObject* module) {
  static PyMethodDef functions[] = {{"function_for", MakeFunctionFor, METH_VARARGS}, {}};
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
  Boxed<Suspension>::AddType(module, "sotd._native.Suspension",
                             {SubscriptSlot<Suspend, METH_CLASS>()});
  AddSubscript<ResumeIfSuspended>(module, "sotd._native.Resume");
}

}  // namespace sotd::native
