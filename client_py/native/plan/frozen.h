#pragma once

// The weights of `sotd.freeze`, and the constants that plans compute from them. A constant lives as
// long as its first weight, and is computed again if one of them has been written. All of this
// needs the GIL.

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/program/program.h"
#include "client_py/native/python.h"

namespace sotd::native {

bool IsFrozen(PyObject* tensor);
// For a write that leaves the tensor's version as it is.
void NoteSilentWrite(PyObject* tensor);

// A v1.Region.Constant, ready to run.
class RegionConstant {
 public:
  // `input_slots` are those of the region's inputs.
  RegionConstant(const Message& constant, std::span<const size_t> input_slots,
                 const SharedObject* kernels);

  // Lets go of the GIL if it must compute the block.
  std::shared_ptr<std::byte> BlockFor(std::span<const Ref> slots, const Numbers& numbers) const;

 private:
  std::shared_ptr<std::byte> Compute(std::span<const Ref> slots, const Numbers& numbers) const;

  std::string digest_;
  std::vector<size_t> slots_;
  size_t bytes_;
  Program program_;
};

// The type `FrozenWeights`, whose tensors are frozen while it lives, and the two functions above.
void AddFrozenWeights(PyObject* module);

}  // namespace sotd::native
