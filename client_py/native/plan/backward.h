#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client_py/native/plan/region.h"

namespace sotd::native {

// A v1.Backward, ready to be recorded.
class Backward {
 public:
  // It sets `needs_paddle` when a call has had to go back to Paddle's kernels.
  Backward(const Message& backward, size_t slot_count, const Region& region,
           std::shared_ptr<std::atomic<bool>> needs_paddle);

  // Makes the output the result of an autograd node.
  void Record(std::span<Ref> slots, const RegionCall& call) const;

 private:
  // Autograd nodes share it, and let go of it without the GIL.
  struct Code {
    std::shared_ptr<const SharedObject> kernels;
    Program program;
    std::string recomputation;
    std::vector<size_t> decisive;
    size_t input_count;
    size_t kept_count;
    std::shared_ptr<std::atomic<bool>> needs_paddle;
  };
  class Pending;

  size_t output_;
  std::vector<size_t> inputs_;
  std::vector<size_t> read_;
  std::vector<size_t> saved_;
  std::optional<TensorMaker> stand_in_;
  std::shared_ptr<const Code> code_;  // Null if it is spent.
};

// A v1.Tie.
class Tie {
 public:
  Tie(const Message& tie, size_t slot_count) : slots_(tie.Indexes("slots", slot_count)) {}

  void Record(std::span<const Ref> slots) const;

 private:
  std::vector<size_t> slots_;
};

}  // namespace sotd::native
