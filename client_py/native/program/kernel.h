#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "client_py/native/message.h"
#include "client_py/native/program/blocks.h"
#include "client_py/native/program/pauses.h"
#include "client_py/native/program/shared_object.h"
#include "client_py/native/program/size_expressions.h"

namespace sotd::native {

// The data of a call is at fault, and not the plan.
class BadIndex : public std::out_of_range {
 public:
  BadIndex() : std::out_of_range("an index is out of range") {}
};

// A v1.Kernel, but for its addresses.
class Kernel {
 public:
  // Needs the GIL. `library` must outlive the kernel.
  Kernel(const Message& kernel, const SharedObject& library);

  // Appends its numbers and literals to the addresses, and runs on as many OpenMP threads as it is
  // worth.
  void Run(std::vector<void*>& operands, const Numbers& numbers, GrowingBlock& workspace,
           Pauses& pauses) const;

 private:
  using Function = bool(void* const* operands, std::byte* workspace, int64_t chunk, int64_t chunks);

  Function* function_;
  std::vector<Number> numbers_;
  std::vector<int64_t> literals_;
  Number workspace_bytes_;
  Number most_chunks_;
};

}  // namespace sotd::native
