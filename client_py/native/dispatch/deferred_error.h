#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// An exception that arose in sotd's own code while the user's frames were not running, as one from
// a signal handler may. Raised there, it would skip their `finally` and `with` blocks. So it waits
// until resume code has rebuilt the frames, or until the call ends.
//
// Each captured call has one of these, and the static functions act on this thread's innermost.
class DeferredError {
 public:
  DeferredError() : outer_(std::exchange(waiting_, nullptr)) {}
  DeferredError(const DeferredError&) = delete;
  DeferredError& operator=(const DeferredError&) = delete;
  ~DeferredError() { Py_XDECREF(std::exchange(waiting_, outer_)); }

  static bool IsWaiting() { return waiting_ != nullptr; }
  // Takes the exception that is set. Of several, the first is kept.
  static void Defer();
  static void RaiseIfWaiting();

 private:
  static inline thread_local PyObject* waiting_ = nullptr;
  PyObject* outer_;
};

// Runs a script to its end, and defers whatever a signal handler raises meanwhile. Half of a script
// would leave a state that the plain call never passes through.
Ref CallScript(PyObject* script, Objects arguments);

// Adds what scripts make their calls through: `Shield[callee, *arguments, keywords]`.
void AddShield(PyObject* module);

}  // namespace sotd::native
