#pragma once

// Dense tensors over memory that is not from Paddle's allocator.

#include <cstddef>
#include <memory>
#include <utility>

#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/core/dense_tensor.h"

namespace sotd::shim {

// Null unless the tensor is dense.
inline phi::DenseTensor* DenseOf(const paddle::Tensor& tensor) {
  phi::TensorBase* base = tensor.impl().get();
  if (base == nullptr || !tensor.is_dense_tensor()) return nullptr;
  return static_cast<phi::DenseTensor*>(base);
}

// Memory that lasts as long as its `owner`.
template <typename Owner>
class OwnedAllocation final : public phi::Allocation {
 public:
  OwnedAllocation(void* data, size_t bytes, Owner owner)
      : phi::Allocation(data, bytes, phi::CPUPlace()), owner_(std::move(owner)) {}

  const Owner& owner() const { return owner_; }

 private:
  Owner owner_;
};

template <typename Owner>
std::shared_ptr<phi::DenseTensor> DenseOver(void* data, size_t bytes, Owner owner,
                                            phi::DataType dtype, const phi::DDim& shape) {
  return std::make_shared<phi::DenseTensor>(
      std::make_shared<OwnedAllocation<Owner>>(data, bytes, std::move(owner)),
      phi::DenseTensorMeta(dtype, shape));
}

}  // namespace sotd::shim
