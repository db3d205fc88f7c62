#pragma once

// `sotd._native.Graph`: the best plan known so far for one graph of tensor ops.

#include <span>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

bool IsGraph(PyObject* object);

// Runs `graph`, which must be a Graph, on borrowed `inputs`, and appends its results to `outputs`.
//
// A run is a transaction. If a step raises an Exception, what the earlier steps did is undone and
// the result is false, with no error set: the caller runs that stretch in the interpreter. Throws
// PythonError for KeyboardInterrupt and its like. Needs the GIL, and may release it; any number of
// threads may be inside at once. If it `leaves_room`, the caller must settle the outputs; see
// room.h.
bool RunGraph(PyObject* graph, std::span<PyObject* const> inputs, std::vector<Ref>& outputs,
              bool leaves_room = false);

// Adds the types and functions of this folder to `sotd._native`.
void AddPlans(PyObject* module);

}  // namespace sotd::native
