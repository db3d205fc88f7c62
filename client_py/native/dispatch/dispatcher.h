#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

bool IsDispatcher(PyObject* object);
PyObject* FunctionOf(PyObject* dispatcher);

// Adds the types and functions of this folder to `sotd._native`.
void AddDispatch(PyObject* module);

}  // namespace sotd::native
