#pragma once

// The type `Handles`, which numbers the objects of one call's answers and notes the edges between
// them. See Answers in facts.proto. A model has thousands of both, which is too many for Python.

#include "client_py/native/python.h"

namespace sotd::native {

void AddHandles(PyObject* module);

}  // namespace sotd::native
