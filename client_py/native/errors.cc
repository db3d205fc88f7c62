#include "client_py/native/errors.h"

namespace sotd::native {

TakenError::TakenError() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  type_ = Ref::Steal(type);
  value_ = Ref::Steal(value);
  traceback_ = Ref::Steal(traceback);
}

bool IsPlainFailure() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) return false;
  TakenError error;
  if (error.traceback() == nullptr) {  // No Python code has run.
    error.PutBack();
    return true;
  }
  static Imported includes_handler("sotd._signals", "includes_handler");
  const Ref answer =
      Ref::Steal(Yielding(PyObject_CallOneArg, includes_handler.get(), error.traceback()));
  if (!answer) return false;  // A handler has raised just now, which takes the failure's place.
  error.PutBack();
  return answer.get() == Py_False;
}

}  // namespace sotd::native
