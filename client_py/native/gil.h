#pragma once

#include <unistd.h>

#include "client_py/native/python.h"

namespace sotd::native {

// Lets other threads have the GIL while it lives. No Python object may be touched meanwhile.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is exiting ends its daemon threads here, by unwinding them. That would
      // abort the process, so the thread waits for the end instead, as it does from Python 3.14 on.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

}  // namespace sotd::native
