#pragma once

// The iterator of a `for` loop that holds a break, as the next graph's guards look into it.

#include "client_py/native/python.h"

namespace sotd::native {

void AddLoops(PyObject* module);

}  // namespace sotd::native
