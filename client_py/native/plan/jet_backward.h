#pragma once

#include "client_py/native/python.h"

namespace sotd::native {

// record_jet(inputs, outputs, kept, jet) gives the outputs one node, which remembers `kept`. Its
// backwards call the methods of `jet`, as `sotd._backends.derivatives.jets` describes them.
PyObject* RecordJetBackward(PyObject* module, PyObject* arguments);

}  // namespace sotd::native
