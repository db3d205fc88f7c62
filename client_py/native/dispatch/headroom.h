#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// While it lasts, this thread may nest so many more calls than Python's recursion limits allow.
class Headroom {
 public:
  struct Levels {
    int python;
    int native;  // From 3.12, calls of native code have a limit of their own.
  };

  // For sotd's own Python, imports included, however near the limit the user's code has come.
  static constexpr Levels kForOwnCode = {300, 0};
  // What Python counts for a call into this module and back, which the plain call does not make.
  static constexpr Levels kForNativeCall = PY_MINOR_VERSION < 12 ? Levels{1, 0} : Levels{0, 3};
  // The same, for the way through the Python method that observes a call.
  static constexpr Levels kForObserving = PY_MINOR_VERSION < 12 ? Levels{2, 0} : Levels{1, 3};

  explicit Headroom(Levels levels) : thread_(PyThreadState_Get()), levels_(levels) { Grant(1); }
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;
  ~Headroom() { Grant(-1); }

 private:
  void Grant(int sign) {
#if PY_MINOR_VERSION == 10
    thread_->recursion_depth -= sign * levels_.python;
#elif PY_MINOR_VERSION == 11
    thread_->recursion_remaining += sign * levels_.python;
#else
    thread_->py_recursion_remaining += sign * levels_.python;
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
    thread_->c_recursion_remaining += sign * levels_.native;
#endif
  }

  PyThreadState* thread_;
  Levels levels_;
};

}  // namespace sotd::native
