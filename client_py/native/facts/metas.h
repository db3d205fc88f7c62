#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// What READ_META finds. Null, with a Python error set, for anything but a dense tensor with data.
PyObject* MetaOf(PyObject* tensor);

}  // namespace sotd::native
