#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client_py/native/ledger.h"
#include "client_py/native/message.h"
#include "client_py/native/plan/frozen.h"
#include "client_py/native/plan/gradients.h"
#include "client_py/native/plan/tensors.h"
#include "client_py/native/program/program.h"
#include "client_py/native/program/shared_object.h"
#include "client_py/native/python.h"

namespace sotd::native {

// What one call of a region leaves to its backwards. It holds no Python object.
struct RegionCall {
  std::vector<void*> arguments;
  std::vector<std::shared_ptr<std::byte>> saved;
  Numbers numbers;
};

// A v1.Region, ready to run.
class Region {
 public:
  Region(const Message& region, size_t slot_count, std::shared_ptr<const SharedObject> kernels);

  // Handles signals as it goes. That ends before it writes to an input, so a handler's error leaves
  // no trace of it.
  RegionCall Run(std::span<Ref> slots, const Numbers& numbers) const;

  // What is left to do once the inputs are written.
  void Finish(std::span<const Ref> slots) const;

  size_t saved_count() const { return saved_bytes_.size(); }
  size_t argument_count() const {
    return inputs_.size() + outputs_.size() + saved_count() + constants_.size();
  }
  const std::shared_ptr<const SharedObject>& kernels() const { return kernels_; }
  Part part() const { return part_; }
  const std::string& name() const { return name_; }

 private:
  struct Input {
    size_t slot;
    bool is_rows;
  };
  struct Output {
    size_t slot;
    TensorMaker maker;
  };

  std::shared_ptr<const SharedObject> kernels_;
  Part part_;
  std::string name_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<Number> saved_bytes_;
  std::vector<RegionConstant> constants_;
  Program forward_;
  std::vector<size_t> bumped_;
  std::vector<size_t> bare_;
  std::vector<size_t> stateful_;
  std::vector<size_t> stopped_;
  std::vector<GradientChange> gradient_changes_;
};

}  // namespace sotd::native
