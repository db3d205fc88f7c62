#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Takes the exception that is set, so that Python can be called. It is dropped unless put back.
class TakenError {
 public:
  TakenError();

  PyObject* traceback() const { return traceback_.get(); }
  void PutBack() { PyErr_Restore(type_.release(), value_.release(), traceback_.release()); }

 private:
  Ref type_;
  Ref value_;
  Ref traceback_;
};

// Whether the exception that is set only says that the call failed. The others belong to the job
// and must reach it: a KeyboardInterrupt, a SystemExit, and whatever a signal handler raises.
bool IsPlainFailure();

}  // namespace sotd::native
