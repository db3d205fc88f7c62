#include "client_py/shim/gradients.h"

#include <sys/mman.h>

#include <cstring>

#include "client_py/shim/autograd_internals.h"
#include "client_py/shim/dense.h"
#include "client_py/shim/paddle_internals.h"
#include "paddle/phi/api/include/api.h"

namespace sotd::shim {
namespace {

// The next backward replaces a gradient that was set to zero, so most are never touched again.
// Pages that the system has yet to supply read as zeros, and cost neither time nor memory.
class ZeroPages final : public phi::Allocation {
 public:
  // Below this, the system's calls cost more than the stores do.
  static constexpr size_t kFewestBytes = size_t{1} << 17;

  // Null if they would not pay, or cannot be had.
  static std::shared_ptr<ZeroPages> Map(size_t bytes) {
    if (bytes < kFewestBytes) return nullptr;
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return data == MAP_FAILED ? nullptr : std::make_shared<ZeroPages>(data, bytes);
  }

  ZeroPages(void* data, size_t bytes) : phi::Allocation(data, bytes, phi::CPUPlace()) {}
  ~ZeroPages() override { munmap(ptr(), size()); }

  bool Reset() { return madvise(ptr(), size(), MADV_DONTNEED) == 0; }
};

size_t BytesOf(const phi::DenseTensor& tensor) {
  return tensor.numel() * phi::SizeOf(tensor.dtype());
}

bool HasMemoryToItself(const phi::DenseTensor& tensor) {
  return tensor.Holder().use_count() == 1 && tensor.meta().offset == 0 &&
         tensor.meta().is_contiguous() && tensor.Holder()->size() >= BytesOf(tensor);
}

// Whether the tensor's memory is sotd's, which no array of another library can have lent it.
bool IsOurs(const phi::DenseTensor& tensor) {
  return dynamic_cast<OwnedAllocation<std::shared_ptr<std::byte>>*>(tensor.Holder().get()) !=
             nullptr ||
         dynamic_cast<ZeroPages*>(tensor.Holder().get()) != nullptr;
}

// The tensor is contiguous.
void SetToZero(phi::DenseTensor& tensor) {
  const size_t bytes = BytesOf(tensor);
  if (bytes >= ZeroPages::kFewestBytes && HasMemoryToItself(tensor) && IsOurs(tensor)) {
    if (auto* own = dynamic_cast<ZeroPages*>(tensor.Holder().get())) {
      if (own->Reset()) return;
    } else if (const std::shared_ptr<ZeroPages> pages = ZeroPages::Map(bytes)) {
      tensor.ResetHolder(pages);
      return;
    }
  }
  std::memset(tensor.data(), 0, bytes);
}

paddle::Tensor ZerosLike(const phi::DenseTensor& like) {
  const std::shared_ptr<ZeroPages> pages = ZeroPages::Map(BytesOf(like));
  if (!pages)
    return paddle::experimental::full(common::vectorize(like.dims()), 0, like.dtype(),
                                      like.place());
  return paddle::Tensor(
      std::make_shared<phi::DenseTensor>(pages, phi::DenseTensorMeta(like.dtype(), like.dims())));
}

// Whether a gradient can stand for a new one of that tensor, since nothing else can see it.
bool CanBeReused(const paddle::Tensor& gradient, const phi::DenseTensor& holder) {
  phi::DenseTensor* dense = DenseOf(gradient);
  return dense != nullptr && gradient.impl().use_count() == 1 && HasMemoryToItself(*dense) &&
         dense->InplaceVersionCounter().CurrentVersion() == 0 && dense->dims() == holder.dims() &&
         dense->dtype() == holder.dtype() &&
         (BytesOf(*dense) < ZeroPages::kFewestBytes || IsOurs(*dense)) && gradient.is_cpu();
}

paddle::Tensor& GradientIn(TensorObject holder) {
  egr::EagerUtils::autograd_meta(&TensorIn(holder));
  return *egr::EagerUtils::mutable_grad(TensorIn(holder));
}

// Null if a signal handler or another thread has put something else there since the guards looked.
phi::DenseTensor* DenseGradientOf(TensorObject holder) {
  phi::DenseTensor* gradient = DenseOf(GradientIn(holder));
  const bool is_plain =
      gradient != nullptr && gradient->initialized() && gradient->meta().is_contiguous();
  return is_plain ? gradient : nullptr;
}

void SetReplaces(TensorObject holder, bool replaces) {
  if (Accumulation* node = Accumulation::Of(TensorIn(holder))) node->replaces = replaces;
}

class PaddleGradients final : public HeldGradients {
 public:
  Arrival ArrivalAt(TensorObject holder) const override {
    const paddle::Tensor& tensor = TensorIn(holder);
    if (!egr::EagerUtils::IsLeafTensor(tensor) || !egr::Controller::Instance().final_hooks.empty())
      return Arrival::kUnknown;
    const Accumulation* node = Accumulation::Of(tensor);
    const paddle::Tensor* gradient = egr::EagerUtils::mutable_grad(tensor);
    // Paddle makes the node when the tensor is first used with a gradient.
    if (node == nullptr && (gradient == nullptr || !gradient->has_allocation()))
      return Arrival::kPlaces;
    if (node == nullptr || egr::EagerUtils::grad_node(tensor)->has_hooks() ||
        !node->reduce_hooks.empty() || node->gradient.lock().get() != gradient) {
      return Arrival::kUnknown;
    }
    return node->replaces || !gradient->has_allocation() ? Arrival::kPlaces : Arrival::kAdds;
  }

  const void* AddressOf(TensorObject holder) const override {
    return egr::EagerUtils::mutable_grad(TensorIn(holder));
  }

  void Place(TensorObject holder, TensorObject gradient) const override {
    egr::CheckGradNodeAccumulation(TensorIn(holder));
    if (gradient != nullptr) Track(TensorIn(gradient));
    GradientIn(holder) = gradient != nullptr ? TensorIn(gradient) : paddle::Tensor();
    SetReplaces(holder, false);
  }

  void Zero(TensorObject holder) const override {
    phi::DenseTensor* gradient = DenseGradientOf(holder);
    if (gradient == nullptr) return;
    SetToZero(*gradient);
    SetReplaces(holder, true);
  }

  void Release(TensorObject holder) const override {
    if (phi::DenseTensor* gradient = DenseGradientOf(holder)) gradient->MoveMemoryHolder();
  }

  void PlaceZeros(TensorObject holder) const override {
    const phi::DenseTensor& like = *DenseOf(TensorIn(holder));
    paddle::Tensor& held = GradientIn(holder);
    if (CanBeReused(held, like)) {
      SetToZero(*DenseOf(held));
    } else {
      held = ZerosLike(like);
    }
    Track(held);
    SetReplaces(holder, true);
  }

  std::function<void()> Save(TensorObject holder) const override {
    const Accumulation* node = Accumulation::Of(TensorIn(holder));
    return [holder, gradient = GradientIn(holder), replaces = node != nullptr && node->replaces] {
      GradientIn(holder) = gradient;
      SetReplaces(holder, replaces);
    };
  }
};

}  // namespace

const HeldGradients& PaddlesGradients() {
  static const PaddleGradients gradients;
  return gradients;
}

}  // namespace sotd::shim
