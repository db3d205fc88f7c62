#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Lets other threads have the GIL while it lives. No Python object may be touched meanwhile.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() { Acquire(); }

  // Takes the GIL for a moment, to run the handlers of the signals that have come. Throws
  // PythonError if one of them raises.
  void HandleSignals() {
    Acquire();
    const bool has_raised = PyErr_CheckSignals() < 0;
    state_ = PyEval_SaveThread();
    if (has_raised) throw PythonError();
  }

 private:
  void Acquire() { Yielding(PyEval_RestoreThread, state_); }

  PyThreadState* state_;
};

}  // namespace sotd::native
