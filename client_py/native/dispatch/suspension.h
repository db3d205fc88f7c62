#pragma once

#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// `sotd._native.Suspension`: a frame that is not running; see resume.proto. Its last value may be
// the Suspension of the call that it waits for. User code never sees one.
struct Suspension {
  // From a point and a list of values. Resume code leaves out the function and the code, which are
  // those of the frame that was resumed.
  explicit Suspension(Objects arguments);

  template <typename Visitor>
  void Traverse(const Visitor& visit) {
    visit(values);
    visit(function);
  }

  Ref point;
  Ref values;
  Ref function;
  Ref code;
};

bool IsSuspension(PyObject* object);

// Runs the frame's resume code. The result is the frame's own, or its next Suspension.
Ref Resume(PyObject* suspension);

// If the break is a branch on a bool, moves the frames past it without rebuilding them.
bool TakeBranch(PyObject* suspension);

// Returns the points of all frames, outermost first, and appends the roots of their continuation.
Ref Flatten(PyObject* suspension, std::vector<PyObject*>& roots);

void AddSuspensions(PyObject* module);

}  // namespace sotd::native
