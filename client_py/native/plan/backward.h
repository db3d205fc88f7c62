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

// What the backwards of a plan have met.
struct Encounters {
  std::atomic<bool> needs_paddle;       // One has had to go back to Paddle's kernels,
  std::atomic<bool> wants_derivatives;  // and a plan that expects derivatives might not have to.
};

// A v1.Backward, ready to be recorded.
class Backward {
 public:
  Backward(const Message& backward, size_t slot_count, const Region& region,
           std::shared_ptr<Encounters> encounters);

  // Makes the output the result of an autograd node.
  void Record(std::span<Ref> slots, const RegionCall& call) const;

  // notes_of(tensor) gives the list that its node will pass to `derive`, or None if no region made
  // that node.
  static PyObject* NotesOf(PyObject* module, PyObject* tensor);

 private:
  // Autograd nodes share it, and let go of it without the GIL.
  struct Code {
    std::shared_ptr<const SharedObject> kernels;
    Program program;
    std::string recomputation;
    std::vector<size_t> decisive;
    size_t input_count;
    // For each kept tensor, the input that it is.
    std::vector<std::optional<size_t>> kept;
    bool reruns;
    bool is_derivable;
    std::shared_ptr<Encounters> encounters;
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
