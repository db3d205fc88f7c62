#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "client_py/shim/shim.h"
#include "paddle/phi/core/dense_tensor.h"

namespace sotd::shim {

// A tensor that a node holds for its backward.
class KeptTensor {
 public:
  // It `remembers` a copy of the contents.
  KeptTensor(std::shared_ptr<phi::DenseTensor> tensor, bool remembers);

  BackwardCall::Change Change() const;
  // If `Layer.to` has cast it, no op could run on it again. Eager's backward passes all the same
  // if it reads only a view of the old memory, or has no use for the values.
  std::shared_ptr<phi::DenseTensor> ForRecomputation() const;
  // The tensor, or if that has changed a new one with what was remembered.
  std::shared_ptr<phi::DenseTensor> Original() const;

 private:
  // From its lowest element to its highest, as it lay in forward.
  std::span<const std::byte> Span() const;

  std::shared_ptr<phi::DenseTensor> tensor_;
  // The rest is as it was in forward.
  std::shared_ptr<phi::Allocation> memory_;
  phi::DenseTensorMeta meta_;
  const std::byte* address_;
  uint32_t version_;
  std::vector<std::byte> contents_;
};

}  // namespace sotd::shim
