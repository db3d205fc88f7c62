#pragma once

#include <cstddef>
#include <span>

#include "client_py/native/message.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.DropoutMask, ready to run.
class DropoutMask {
 public:
  DropoutMask(const Message& mask, size_t slot_count);

  void Run(std::span<Ref> slots, const Numbers& numbers) const;

 private:
  size_t slot_;
  TensorMaker maker_;
  float probability_;
};

// A v1.RandomFloats, ready to run.
class RandomFloats {
 public:
  RandomFloats(const Message& floats, size_t slot_count);

  void Run(std::span<Ref> slots, const Numbers& numbers) const;

 private:
  size_t slot_;
  TensorMaker maker_;
  shim::Distribution distribution_;
};

}  // namespace sotd::native
