#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// The arguments of a call without their data: tensors' dtypes and shapes, constants, and the lists,
// tuples and dicts around them. `paddle.jit.save` exports the last call's if it is given no others.
//
// Drawing runs no Python code, keeps nothing of the user's alive, and reuses its memory.
class Sketch {
 public:
  void Draw(PyObject* positional, PyObject* keywords);

  // (positional, keywords), with `spec(dtype, shape)` for each tensor. None if an argument was of
  // another kind, or there were too many.
  Ref ToPython(PyObject* spec) const;

 private:
  // They are in prefix order.
  struct Stroke {
    enum class Kind : uint8_t { kConstant, kTensor, kTensorByPython, kList, kTuple, kDict };

    Kind kind = Kind::kConstant;
    Py_ssize_t count = 0;  // Of a container's items.
    Ref object;            // The constant, or the arguments of `spec`.
    shim::Layout layout;
  };

  bool Add(PyObject* value);
  Ref Build(size_t& next, PyObject* spec) const;

  std::vector<Stroke> strokes_;
  size_t size_ = 0;  // Of those in use.
};

// One for each Layer that a method is called on, and one for all other calls.
class Sketches {
 public:
  Sketch& Of(PyObject* layer_or_null);

 private:
  Sketch other_;
  // By the Layer's weak reference, whose address, unlike the Layer's, is not reused while it is
  // here.
  std::unordered_map<const PyObject*, std::pair<Ref, Sketch>> of_layers_;
};

}  // namespace sotd::native
