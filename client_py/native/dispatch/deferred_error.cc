#include "client_py/native/dispatch/deferred_error.h"

#include "client_py/native/dispatch/subscripts.h"
#include "client_py/native/errors.h"

namespace sotd::native {
namespace {

PyObject* CallShielded(PyObject* /*self*/, PyObject* call) {
  return Guarded([&] {
    const Objects parts = PyTuple_Check(call) ? ItemsOfTuple(call) : Objects();
    if (parts.size() < 2 || !PyTuple_Check(parts.back()) ||
        ItemsOfTuple(parts.back()).size() > parts.size() - 2) {
      Raise(PyExc_TypeError, "a Shield takes a callee, its arguments and a tuple of keywords");
    }
    const size_t keyword_count = ItemsOfTuple(parts.back()).size();
    const auto attempt = [&] {
      return Yielding(PyObject_Vectorcall, parts[0], parts.data() + 1,
                      parts.size() - 2 - keyword_count,
                      keyword_count == 0 ? nullptr : parts.back());
    };
    if (PyObject* result = attempt()) return Ref::Steal(result);
    if (IsPlainFailure()) throw PythonError();
    DeferredError::Defer();
    return Ref::Checked(attempt());
  });
}

// Whether the exception that is set arose before the callee's first statement.
bool HasRaisedOnEntry() {
  TakenError error;
  const auto* entry = reinterpret_cast<PyTracebackObject*>(error.traceback());
  const bool is_on_entry = entry != nullptr && entry->tb_lasti <= 0;
  error.PutBack();
  return is_on_entry;
}

}  // namespace

void DeferredError::Defer() {
  if (IsWaiting()) return PyErr_Clear();
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(error, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  waiting_ = error;
}

void DeferredError::RaiseIfWaiting() {
  if (!IsWaiting()) return;
  PyObject* error = std::exchange(waiting_, nullptr);
  PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
  throw PythonError();
}

Ref CallScript(PyObject* script, Objects arguments) {
  while (true) {
    try {
      return Call(script, arguments);
    } catch (const PythonError&) {
      if (!HasRaisedOnEntry() || IsPlainFailure()) throw;
      DeferredError::Defer();
    }
  }
}

void AddShield(PyObject* module) { AddSubscript<CallShielded>(module, "sotd._native.Shield"); }

}  // namespace sotd::native
