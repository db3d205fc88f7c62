#pragma once

// What a call must know of the process around it, read without running Python. Until Paddle is
// attached, capture is enabled and nothing is a Layer.

#include "client_py/native/python.h"

namespace sotd::native {

bool AreMarksEnabled();  // By `paddle.jit.enable_to_static`.
bool IsObserved();       // By `sotd.explain` or `paddle.profiler`.
bool IsLayer(PyObject* object);
PyTypeObject* TensorTypeIfAttached();

void AddSwitches(PyObject* module);

}  // namespace sotd::native
