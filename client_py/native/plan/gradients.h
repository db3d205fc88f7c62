#pragma once

// The gradients that tensors hold: what guards ask of them, and what regions do to them.

#include <cstddef>
#include <cstdint>
#include <span>

#include "client_py/native/message.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.Region.GradientChange.
class GradientChange {
 public:
  GradientChange(const Message& change, size_t slot_count);

  void Apply(std::span<const Ref> slots) const;

 private:
  // As the message numbers them.
  enum class Kind : uint8_t { kPlace, kZero, kRelease, kPlaceZeros, kPlaceNothing };

  Kind kind_;
  size_t holder_;
  size_t gradient_;
};

// accumulates(*leaves): for each, whether a backward would add to its gradient. None if that is not
// all that it would do, or if there is no shim to tell.
// hold_own_gradients(*tensors): whether no two of them hold one gradient.
void AddGradientQueries(PyObject* module);

}  // namespace sotd::native
