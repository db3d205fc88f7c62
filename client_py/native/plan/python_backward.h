#pragma once

// Backwards that leave the work to autograd nodes of Paddle's own, which Python records.

#include <cstddef>
#include <functional>

#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// A reference that an autograd node holds. Paddle frees nodes without the GIL.
class NodeRef {
 public:
  explicit NodeRef(Ref object) : object_(object.release()) {}
  NodeRef(const NodeRef&) = delete;
  NodeRef& operator=(const NodeRef&) = delete;
  ~NodeRef();

  PyObject* get() const { return object_; }

 private:
  PyObject* object_;
};

// Whether one of our nodes has called the Python that this thread runs. Paddle's engine is then in
// use, and cannot start again.
bool IsInBackward();
// Whether no hook, checker or autocast would meet the ops that a node runs in Python.
bool RunsOpsPlainly();

// These two need the GIL. The first gives a list of bools.
Ref WantedBy(const shim::BackwardCall& call, size_t input_count);
// The fields of a `recomputation.Kept`. It steals the reference to `original`.
PyObject* NewKeptTuple(const shim::BackwardCall& call, size_t kept, void* original);

// Sets the gradients to what `differentiate` returns: a tensor or None for each input. False if it
// returns None instead. It runs with the GIL.
bool DifferentiateInPython(shim::BackwardCall& call, const std::function<Ref()>& differentiate);

// Takes the GIL. `prepare` gets a list of tensors with the histories of the call's inputs, and
// returns two sequences: tensors that stand for its outputs, and for its inputs. A lock may follow,
// which is held while their nodes run.
void DifferentiateInPaddle(shim::BackwardCall& call, size_t input_count,
                           const std::function<Ref(PyObject* sources)>& prepare);

// record_backward(inputs, outputs, prepare, report). Each backward of the outputs calls
// `prepare(sources, is_plain)`, as above. A plain one that throws is tried again as if it were not.
// If that works, `report` gets the first error's text.
PyObject* RecordPythonBackward(PyObject* module, PyObject* arguments);

}  // namespace sotd::native
