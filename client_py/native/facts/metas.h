#pragma once

#include <memory>

#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// What READ_META finds. Null, with a Python error set, for anything but a dense tensor with data.
PyObject* MetaOf(PyObject* tensor);

// A meta as the shim reads it, to test other tensors against in a few nanoseconds.
class KnownMeta {
 public:
  // `meta` is what MetaOf has just given. Null if the shim cannot read it, or it no longer holds.
  static std::shared_ptr<const KnownMeta> Of(PyObject* tensor, PyObject* meta);

  // Runs no Python code.
  bool Matches(PyObject* object) const;

 private:
  bool stop_gradient_ = false;
  bool is_frozen_ = false;
  shim::Layout layout_;
};

}  // namespace sotd::native
