#include "client_py/shim/shim.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "client_py/shim/autograd_internals.h"
#include "client_py/shim/dense.h"
#include "client_py/shim/draws.h"
#include "client_py/shim/gradients.h"
#include "client_py/shim/histories.h"
#include "client_py/shim/nodes.h"
#include "client_py/shim/paddle_internals.h"
#include "paddle/phi/core/selected_rows.h"

namespace sotd::shim {
namespace {

// Null unless the tensor is dense, has storage, and is laid out as its strides say.
const phi::DenseTensor* PlainTensorIn(TensorObject tensor) {
  const phi::DenseTensor* dense = DenseOf(TensorIn(tensor));
  const bool plain = dense != nullptr && dense->Holder() != nullptr &&
                     dense->meta().layout != phi::DataLayout::ONEDNN;
  return plain ? dense : nullptr;
}

// Null unless the tensor is a SelectedRows with a number for each of its rows.
const phi::SelectedRows* SparseTensorIn(TensorObject tensor) {
  if (!TensorIn(tensor).is_selected_rows()) return nullptr;
  const auto* sparse = static_cast<const phi::SelectedRows*>(TensorIn(tensor).impl().get());
  const phi::DenseTensor& values = sparse->value();
  const bool is_whole = values.Holder() != nullptr && values.meta().is_contiguous() &&
                        values.dims().size() > 0 && values.dims()[0] == std::ssize(sparse->rows());
  return is_whole ? sparse : nullptr;
}

bool HasExtents(const phi::DDim& extents, int rank, const int64_t* expected) {
  if (extents.size() != rank) return rank == 0 && extents.size() < 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (extents.Get()[axis] != expected[axis]) return false;
  }
  return true;
}

// A DDim is its extents, and then its rank.
void LocateExtents(const phi::DDim& extents, std::vector<const void*>& fields) {
  static_assert(sizeof(phi::DDim) == (phi::DDim::kMaxRank + 1) * sizeof(int64_t));
  for (int axis = 0; axis < extents.size(); ++axis) fields.push_back(extents.Get() + axis);
  fields.push_back(extents.Get() + phi::DDim::kMaxRank);
}

class PaddleShim final : public Shim {
 public:
  bool IsTensor(void* object) const override {
    return paddle::pybind::PyCheckTensor(static_cast<_object*>(object));
  }

  bool ReadLayout(TensorObject tensor, Layout& layout) const override {
    const phi::DenseTensor* dense = PlainTensorIn(tensor);
    if (dense == nullptr) return false;
    const phi::DenseTensorMeta& meta = dense->meta();
    layout.dtype = static_cast<int>(meta.dtype);
    layout.place = static_cast<int>(dense->Holder()->place().GetType());
    layout.device = static_cast<uint8_t>(dense->Holder()->place().GetDeviceId());
    layout.rank = meta.dims.size();
    std::copy_n(meta.dims.Get(), layout.rank, layout.shape.begin());
    std::copy_n(meta.strides.Get(), layout.rank, layout.strides.begin());
    return HasLayout(tensor, layout);
  }

  bool HasLayout(TensorObject tensor, const Layout& layout) const override {
    const phi::DenseTensor* dense = PlainTensorIn(tensor);
    if (dense == nullptr) return false;
    const phi::DenseTensorMeta& meta = dense->meta();
    const phi::Place& place = dense->Holder()->place();
    return static_cast<int>(meta.dtype) == layout.dtype &&
           static_cast<int>(place.GetType()) == layout.place &&
           static_cast<uint8_t>(place.GetDeviceId()) == layout.device &&
           HasExtents(meta.dims, layout.rank, layout.shape.data()) &&
           HasExtents(meta.strides, layout.rank, layout.strides.data());
  }

  bool LocateMeta(TensorObject tensor, std::vector<const void*>& fields) const override {
    const phi::DenseTensor* dense = PlainTensorIn(tensor);
    const auto& autograd = TensorIn(tensor).mutable_autograd_meta();
    if (dense == nullptr) return false;
    const phi::DenseTensorMeta& meta = dense->meta();
    // A shared pointer starts with its address, and `dense` with its class's virtual table.
    fields.insert(fields.end(), {&TensorIn(tensor).impl(), &autograd, dense});
    LocateExtents(meta.dims, fields);
    fields.insert(fields.end(), {&meta.dtype, &meta.layout});
    LocateExtents(meta.strides, fields);
    fields.insert(fields.end(), {&dense->Holder(), &dense->Holder()->place()});
    if (autograd != nullptr) fields.push_back(StopGradientIn(*autograd));
    return true;
  }

  void LocateName(TensorObject tensor, std::vector<const void*>& fields) const override {
    const std::string& name = TensorIn(tensor).name();
    const auto* words = reinterpret_cast<const uintptr_t*>(&name);  // Its address, and its length.
    fields.insert(fields.end(), {words, words + 1});
    for (size_t at = 0; at < name.size(); at += sizeof(uintptr_t))
      fields.push_back(name.data() + at);
  }

  bool ReadData(TensorObject tensor, void*& data) const override {
    const phi::SelectedRows* sparse = SparseTensorIn(tensor);
    const phi::DenseTensor* dense = sparse != nullptr ? &sparse->value() : PlainTensorIn(tensor);
    if (dense == nullptr || dense->Holder()->place().GetType() != phi::AllocationType::CPU) {
      return false;
    }
    data = static_cast<std::byte*>(dense->Holder()->ptr()) + dense->meta().offset;
    return dense->Holder()->ptr() != nullptr || dense->numel() == 0;
  }

  const int64_t* RowsOf(TensorObject tensor) const override {
    const phi::SelectedRows* sparse = SparseTensorIn(tensor);
    return sparse != nullptr ? sparse->rows().data() : nullptr;
  }

  bool IsBare(TensorObject tensor) const override {
    return TensorIn(tensor).get_autograd_meta() == nullptr;
  }

  void SetBare(TensorObject tensor, bool is_bare) const override {
    if (is_bare) return TensorIn(tensor).set_autograd_meta(nullptr);
    egr::EagerUtils::autograd_meta(&TensorIn(tensor));
  }

  int DtypeNamed(std::string_view name) const override {
    for (int dtype = 0; dtype < static_cast<int>(phi::DataType::NUM_DATA_TYPES); ++dtype) {
      if (phi::DataTypeToString(static_cast<phi::DataType>(dtype)) == name) return dtype;
    }
    throw std::runtime_error("Paddle has no dtype " + std::string(name));
  }

  TensorObject NewTensor(int dtype, std::span<const int64_t> shape, std::shared_ptr<std::byte> data,
                         size_t bytes) const override {
    void* address = data.get();
    const phi::DDim dims(shape.data(), static_cast<int>(shape.size()));
    paddle::Tensor tensor(
        DenseOver(address, bytes, std::move(data), static_cast<phi::DataType>(dtype), dims));
    egr::EagerUtils::autograd_meta(&tensor);
    return paddle::pybind::ToPyObject(tensor, false);
  }

  TensorObject NewView(TensorObject base, const Layout& layout, int64_t offset) const override {
    const phi::DenseTensor& whole = *DenseOf(TensorIn(base));
    phi::DenseTensorMeta meta(whole.dtype(), phi::DDim(layout.shape.data(), layout.rank),
                              phi::DDim(layout.strides.data(), layout.rank));
    meta.layout = whole.layout();
    meta.offset = whole.offset() + offset * phi::SizeOf(whole.dtype());
    const auto view = std::make_shared<phi::DenseTensor>(whole.Holder(), meta);
    view->ShareInplaceVersionCounterWith(whole);
    paddle::Tensor tensor(view);
    egr::EagerUtils::autograd_meta(&tensor);
    return paddle::pybind::ToPyObject(tensor, false);
  }

  void Move(TensorObject tensor, std::span<const int64_t> strides, std::shared_ptr<std::byte> data,
            size_t bytes) const override {
    phi::DenseTensor& dense = *DenseOf(TensorIn(tensor));
    void* address = data.get();
    dense.ResetHolder(std::make_shared<OwnedAllocation<std::shared_ptr<std::byte>>>(
        address, bytes, std::move(data)));
    dense.set_strides(phi::DDim(strides.data(), static_cast<int>(strides.size())));
  }

  void Record(std::span<const TensorObject> inputs, std::span<const TensorObject> outputs,
              std::span<const TensorObject> kept, bool remembers,
              std::unique_ptr<Backward> backward) const override {
    RecordBackward(inputs, outputs, kept, remembers, std::move(backward));
  }

  Backward* BackwardOf(TensorObject output) const override { return RecordedBackward(output); }

  void RecordSpent(TensorObject output) const override { RecordSpentNode(output); }

  void Tie(std::span<const TensorObject> results) const override { TieResults(results); }

  const HeldGradients& gradients() const override { return PaddlesGradients(); }
  const Histories& histories() const override { return PaddlesHistories(); }

  void BumpVersion(TensorObject tensor) const override {
    DenseOf(TensorIn(tensor))->InplaceVersionCounter().Bump();
  }

  bool OwnsItsShape(TensorObject tensor) const override {
    return TensorIn(tensor).impl().use_count() == 1;
  }

  int64_t VersionOf(TensorObject tensor) const override {
    return DenseOf(TensorIn(tensor))->InplaceVersionCounter().CurrentVersion();
  }

  void DrawDropout(float probability, std::span<uint8_t> mask) const override {
    DrawDropoutMask(probability, mask);
  }

  void DrawFloats(Distribution distribution, std::span<float> floats) const override {
    DrawRandomFloats(distribution, floats);
  }

  bool HasSavedTensorHooks() const override {
    return egr::SavedTensorsHooks::GetInstance().pack != nullptr;
  }

  void EnableSavedTensorHooks(bool enables) const override {
    egr::SavedTensorsHooks::GetInstance().is_enabled = enables && HasSavedTensorHooks();
  }

  bool UsesStrideKernels() const override { return paddle_flags::FLAGS_use_stride_kernel; }

  bool RecordsGradients() const override { return paddle::imperative::Tracer().HasGrad(); }

  bool MixesPrecision() const override {
    return paddle::imperative::AmpAttrs().GetAmpLevel() != paddle::imperative::AmpLevel::O0;
  }
};

}  // namespace

extern "C" __attribute__((visibility("default"))) const Shim* SotdShim() {
  static const PaddleShim shim;
  return &shim;
}

}  // namespace sotd::shim
