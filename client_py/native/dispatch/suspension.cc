#include "client_py/native/dispatch/suspension.h"

#include <array>

#include "client_py/native/boxed.h"

namespace sotd::native {
namespace {

PyObject* ResumeIfSuspended(PyObject* /*module*/, PyObject* value) {
  return Guarded([&] { return IsSuspension(value) ? Resume(value) : Ref::Borrow(value); });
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
  static Imported function_for("sotd._runtime.resume", "function_for");
  const Suspension& frame = Boxed<Suspension>::Of(suspension);
  const Ref function = Call(function_for.get(), std::array{frame.point.get(), frame.function.get(),
                                                           frame.code.get(), frame.values.get()});
  Ref result = Call(function.get(), std::array{frame.values.get()});
  if (IsSuspension(result.get())) {
    Boxed<Suspension>::Of(result.get()).function = frame.function;
    Boxed<Suspension>::Of(result.get()).code = frame.code;
  }
  return result;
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
  static PyMethodDef functions[] = {{"resume", ResumeIfSuspended, METH_O, nullptr}, {}};
  Boxed<Suspension>::AddType(module, "sotd._native.Suspension");
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native
