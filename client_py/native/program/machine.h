#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// The functions that tell what code this process can run.
void AddMachineQueries(PyObject* module);

}  // namespace sotd::native
