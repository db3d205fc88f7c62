#include "client_py/native/errors.h"

namespace sotd::native {

bool IsPlainFailure() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) return false;
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  if (traceback == nullptr) {  // No Python code has run.
    PyErr_Restore(type, value, traceback);
    return true;
  }
  Ref kind = Ref::Steal(type);
  Ref error = Ref::Steal(value);
  Ref frames = Ref::Steal(traceback);
  static Imported includes_handler("sotd._signals", "includes_handler");
  const Ref answer = Ref::Steal(PyObject_CallOneArg(includes_handler.get(), traceback));
  if (!answer) return false;  // A handler has raised just now, which takes the failure's place.
  PyErr_Restore(kind.release(), error.release(), frames.release());
  return answer.get() == Py_False;
}

}  // namespace sotd::native
