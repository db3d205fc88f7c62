#pragma once

// Backwards that leave the work to autograd nodes of Paddle's own, which Python records.

#include <cstddef>
#include <functional>

#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// Whether one of our nodes has called the Python that this thread runs. Paddle's engine is then in
// use, and cannot start again.
bool IsInBackward();

// Sets the gradients to what `differentiate` returns: a tensor or None for each input. False if it
// returns None instead. It runs with the GIL.
bool DifferentiateInPython(shim::BackwardCall& call, const std::function<Ref()>& differentiate);

// Takes the GIL. `prepare` gets a list of tensors with the histories of the call's inputs, and
// returns two sequences: tensors that stand for its outputs, and for its inputs.
void DifferentiateInPaddle(shim::BackwardCall& call, size_t input_count,
                           const std::function<Ref(PyObject* sources)>& prepare);

// record_backward(inputs, outputs, prepare, report). Each backward of the outputs calls
// `prepare(sources, is_plain)`, as above. A plain one that throws is tried again as if it were not.
// If that works, `report` gets the first error's text.
PyObject* RecordPythonBackward(PyObject* module, PyObject* arguments);

}  // namespace sotd::native
