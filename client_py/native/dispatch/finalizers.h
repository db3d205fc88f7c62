#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// Adds `first_with_finalizer(*values)`, which guards call: the index of the first value whose
// release may run Python code, or -1. That code is a `__del__`, the rest of a generator, or the
// callback of a weak reference, and belongs to the value or to one of the objects that it holds.
void AddFinalizers(PyObject* module);

}  // namespace sotd::native
