#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_py/native/plan/message.h"
#include "client_py/native/plan/program.h"
#include "client_py/native/plan/shared_object.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/python.h"

namespace sotd::native {

// A v1.Region, ready to run. A pending backward shares it, and lets go of it without the GIL, so it
// holds no Python object.
class Region : public std::enable_shared_from_this<Region> {
 public:
  Region(const Message& region, size_t slot_count, std::shared_ptr<const SharedObject> kernels);

  void Run(std::span<Ref> slots, const Numbers& numbers) const;

 private:
  class PendingBackward;

  struct Output {
    size_t slot;
    TensorMaker maker;
  };

  std::shared_ptr<const SharedObject> kernels_;
  std::vector<size_t> input_slots_;
  std::vector<Output> outputs_;
  Number saved_bytes_;
  Program forward_;

  std::optional<size_t> differentiable_slot_;
  std::vector<size_t> slots_needing_gradients_;
  std::vector<size_t> slots_read_by_backward_;
  Program backward_;
};

}  // namespace sotd::native
