#pragma once

// What Python may ask of the autograd graph behind tensors. _native.pyi lists the functions.

#include "client_py/native/python.h"

namespace sotd::native {

void AddHistoryQueries(PyObject* module);

}  // namespace sotd::native
