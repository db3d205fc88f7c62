#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.Size: an int that follows from those in a plan's input slots.
class Size {
 public:
  Size() = default;  // Zero.
  Size(const Message& size, size_t slot_count);

  // Raises ArithmeticError past 64 bits, or on a division by zero.
  int64_t Evaluate(std::span<const Ref> slots) const;

 private:
  struct Term {
    int64_t coefficient;
    std::vector<size_t> slots;
    std::vector<Size> quotients;  // Each dividend, then its divisor.
  };

  std::vector<Term> terms_;
};

}  // namespace sotd::native
