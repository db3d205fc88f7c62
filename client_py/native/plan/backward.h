#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_py/native/plan/region.h"

namespace sotd::native {

// A v1.Backward, ready to be recorded.
class Backward {
 public:
  Backward(const Message& backward, size_t slot_count, const Region& region);

  // Makes the output the result of an autograd node.
  void Record(std::span<Ref> slots, const RegionCall& call) const;

 private:
  // Autograd nodes share it, and let go of it without the GIL.
  struct Code {
    std::shared_ptr<const SharedObject> kernels;
    Program program;
  };
  class Pending;

  size_t output_;
  std::vector<size_t> inputs_;
  std::vector<size_t> read_;
  std::vector<size_t> saved_;
  std::optional<TensorMaker> stand_in_;
  std::shared_ptr<const Code> code_;
};

}  // namespace sotd::native
