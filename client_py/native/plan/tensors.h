#pragma once

// Access to Paddle's tensors: through the shim if it is loaded, or else through Python. All of it
// needs the GIL.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client_py/native/program/size_expressions.h"
#include "client_py/native/python.h"
#include "client_py/shim/shim.h"

namespace sotd::native {

// Throws std::runtime_error if the library does not load.
void LoadShim(const char* path);
bool HasShim();
const shim::Shim& TheShim();  // Only if there is one.
bool HasSavedTensorHooks();
// Ignores what the tensor's class overrides, and leaves a bare tensor bare. Needs the shim.
bool StopsGradient(PyObject* tensor);
void StopGradient(PyObject* tensor);  // By Paddle's own setter.

// Both raise unless they are given tensors, and the shim is loaded. A list or tuple keeps its
// tensors alive, and None becomes null.
shim::TensorObject TensorIn(PyObject* object);
std::vector<shim::TensorObject> TensorsIn(PyObject* sequence, bool allows_none = false);

// The address of a CPU tensor's first element. Raises if it has none.
void* DataOf(PyObject* tensor);

// The same of the row numbers of a sparse tensor. Nothing may write to them.
void* RowsOf(PyObject* tensor);

// Tells autograd of a write to a tensor that DataOf accepts.
void BumpVersion(PyObject* tensor);
// How many such writes there have been.
int64_t VersionOf(PyObject* tensor);

// Makes contiguous CPU tensors of one dtype and shape. Holds no Python object.
class TensorMaker {
 public:
  TensorMaker(std::string dtype, std::vector<Number> shape);

  // Its elements are uninitialised.
  Ref Make(const Numbers& numbers) const;
  // Only its shape counts, and nothing may read it. Needs the shim.
  Ref MakeWithoutData(const Numbers& numbers) const;
  size_t ElementCount(const Numbers& numbers) const;

 private:
  using Sizes = std::array<int64_t, shim::Layout::kMaxRank>;

  Sizes SizesFor(const Numbers& numbers) const;
  Ref Over(std::shared_ptr<std::byte> data, size_t bytes, const Numbers& numbers) const;

  std::string dtype_;
  std::vector<Number> shape_;
  std::optional<int> shim_dtype_;
  size_t element_bytes_ = 0;
};

}  // namespace sotd::native
