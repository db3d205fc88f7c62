#include "client_py/shim/kept.h"

#include <cstring>
#include <utility>

#include "client_py/shim/dense.h"

namespace sotd::shim {
namespace {

const std::byte* FirstElementOf(const phi::DenseTensor& tensor) {
  if (tensor.Holder() == nullptr) return nullptr;
  return static_cast<const std::byte*>(tensor.Holder()->ptr()) + tensor.meta().offset;
}

}  // namespace

KeptTensor::KeptTensor(std::shared_ptr<phi::DenseTensor> tensor, bool remembers)
    : tensor_(std::move(tensor)),
      memory_(tensor_->Holder()),
      meta_(tensor_->meta()),
      address_(FirstElementOf(*tensor_)),
      version_(tensor_->InplaceVersionCounter().CurrentVersion()) {
  if (!remembers) return;
  const std::span<const std::byte> span = Span();
  contents_.assign(span.begin(), span.end());
}

std::span<const std::byte> KeptTensor::Span() const {
  const auto width = static_cast<int64_t>(phi::SizeOf(meta_.dtype));
  int64_t low = 0;
  int64_t high = width;
  for (int axis = 0; axis < meta_.dims.size(); ++axis) {
    const int64_t reach = (meta_.dims[axis] - 1) * meta_.strides[axis] * width;
    (reach < 0 ? low : high) += reach;
  }
  return {address_ + low, address_ + high};
}

BackwardCall::Change KeptTensor::Change() const {
  using enum BackwardCall::Change;
  if (tensor_->InplaceVersionCounter().CurrentVersion() != version_) return kWritten;
  if (FirstElementOf(*tensor_) != address_) return kMoved;
  const bool is_same =
      contents_.empty() || std::memcmp(Span().data(), contents_.data(), contents_.size()) == 0;
  return is_same ? kNone : kMoved;
}

std::shared_ptr<phi::DenseTensor> KeptTensor::ForRecomputation() const {
  if (tensor_->dtype() == meta_.dtype) return tensor_;
  return std::make_shared<phi::DenseTensor>(memory_, meta_);
}

std::shared_ptr<phi::DenseTensor> KeptTensor::Original() const {
  if (Change() == BackwardCall::Change::kNone) return tensor_;
  std::vector<std::byte> copy = contents_;
  void* data = copy.data();
  phi::DenseTensorMeta meta = meta_;
  meta.offset = address_ - Span().data();
  return std::make_shared<phi::DenseTensor>(
      std::make_shared<OwnedAllocation<std::vector<std::byte>>>(data, contents_.size(),
                                                                std::move(copy)),
      meta);
}

}  // namespace sotd::shim
