#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Adds the types and functions of this folder to `sotd._native`.
void AddFacts(PyObject* module);

}  // namespace sotd::native
