#pragma once

// Paddle's autograd graph, as libpaddle.so lays it out. Only the fields that the shim reads have
// names. SOTD_PADDLE is 100 times the major version, plus the minor one.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/core/tensor_meta.h"
#include "paddle/utils/small_vector.h"

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): the names are Paddle's.
namespace egr {

class AutogradMeta;
class GradNodeBase;

template <typename Item>
using Slots = paddle::small_vector<std::vector<Item>, 15>;

// Where a gradient goes.
struct Edge {
  size_t slot = 0;
  size_t rank = 0;
  std::shared_ptr<GradNodeBase> node;

  bool operator==(const Edge&) const = default;
};

// One gradient that a node takes or gives. Only Paddle makes and destroys these.
class GradSlotMeta {
 public:
  GradSlotMeta() = delete;

  bool stop_gradient;
  phi::Place place;
  std::shared_ptr<phi::DenseTensorMeta> meta;
  Edge edge;

 private:
  [[maybe_unused]] std::array<std::byte, SOTD_PADDLE >= 303 ? 0x1c8 : 0x1a8> rest_;
};

class GradNodeBase {
 public:
  GradNodeBase(size_t incoming_count, size_t outgoing_count);
  GradNodeBase(const GradNodeBase& other);
  GradNodeBase& operator=(const GradNodeBase&) = delete;
  virtual ~GradNodeBase();

  virtual Slots<paddle::Tensor> operator()(Slots<paddle::Tensor>& gradients, bool create_graph,
                                           bool is_new_grad) = 0;
  virtual void ClearTensorWrappers() = 0;
  // `paddle.grad` runs copies, from which it has cut the edges that lead to nothing it wants.
  virtual std::shared_ptr<GradNodeBase> Copy() const = 0;
  virtual std::string name();

  const Slots<GradSlotMeta>& InputMeta() const;
  const Slots<GradSlotMeta>& OutputMeta() const;
  Slots<GradSlotMeta>& MutableOutputMeta();
  void SetGradInMeta(const paddle::Tensor& output, size_t slot);
  void SetGradOutMeta(const paddle::Tensor& input, size_t slot);
  Slots<paddle::Tensor> ApplyGradientHooks(const Slots<paddle::Tensor>& gradients);
  bool has_hooks() const { return hook_count_ != 0; }

 private:
  [[maybe_unused]] std::array<std::byte, 0x318> before_hooks_;

 protected:
  size_t hook_count_;

 private:
  [[maybe_unused]] std::array<std::byte, 0x41> before_is_freed_;

 protected:
  bool is_freed_;  // The engine refuses to run such a node.

 private:
  [[maybe_unused]] std::array<std::byte, 0x2e> rest_;
};
static_assert(sizeof(GradNodeBase) == 0x398);

namespace egr_utils_api {
int64_t RegisterGradientHookForTensor(
    const paddle::Tensor& tensor, const std::function<paddle::Tensor(const paddle::Tensor&)>& hook);
}  // namespace egr_utils_api

class Controller {
 public:
  static Controller& Instance();

 private:
  [[maybe_unused]] std::array<std::byte, 0x70> before_hooks_;

 public:
  std::vector<std::shared_ptr<void>> final_hooks;  // They run as the next backward ends.
};

// Adds up the gradients that wait for a node.
class GradTensorHolder {
 public:
#if SOTD_PADDLE >= 303
  explicit GradTensorHolder(const Slots<GradSlotMeta>& metas, bool records_dtypes = false);
#else
  explicit GradTensorHolder(const Slots<GradSlotMeta>& metas);
#endif

  void add(size_t slot, size_t rank, const paddle::Tensor& gradient, bool create_graph);

  Slots<paddle::Tensor> gradients;
#if SOTD_PADDLE >= 303
  Slots<phi::DataType> dtypes;
#endif
};

class EagerUtils {
 public:
  static AutogradMeta* autograd_meta(paddle::Tensor* tensor);         // Makes it, if there is none.
  static paddle::Tensor* mutable_grad(const paddle::Tensor& tensor);  // Null if it has none.
  static bool IsLeafTensor(const paddle::Tensor& tensor);
  static std::shared_ptr<GradNodeBase> grad_node(const paddle::Tensor& tensor);
  static std::pair<size_t, size_t> OutRankInfo(const paddle::Tensor& tensor);
  static void SetOutRankWithSlot(AutogradMeta* meta, size_t slot);
  static void SetHistory(AutogradMeta* meta, const std::shared_ptr<GradNodeBase>& node);
};

#if SOTD_PADDLE >= 303
// The engine casts a leaf's gradient to the dtype that its node expects. This brings that up to
// date, since `Layer.to` does not.
void CheckGradNodeAccumulation(const paddle::Tensor& tensor);
#else
inline void CheckGradNodeAccumulation(const paddle::Tensor& /*tensor*/) {}
#endif

// The one exported way to set the flag of a tensor that has no Python object.
struct PassStopGradientIter {
  void visit(AutogradMeta* meta);

  void* virtual_table = nullptr;
  bool stop_gradient = true;
};

}  // namespace egr
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

namespace sotd::shim {

// The fields that the node of a leaf, a GradNodeAccumulation, adds to its base. The first lies in
// the base's padding.
struct Accumulation {
  // Null unless the tensor is a leaf that has a node. It lasts as long as the tensor keeps that.
  static Accumulation* Of(const paddle::Tensor& tensor) {
    if (!egr::EagerUtils::IsLeafTensor(tensor)) return nullptr;
    return reinterpret_cast<Accumulation*>(egr::EagerUtils::grad_node(tensor).get());
  }

  std::array<std::byte, 0x391> base;
  bool replaces;  // The gradient was set to zero, so the next takes its place.
  std::weak_ptr<paddle::Tensor> gradient;
  std::vector<std::shared_ptr<void>> reduce_hooks;
};

inline egr::AutogradMeta* Track(paddle::Tensor& tensor) {
  egr::AutogradMeta* meta = egr::EagerUtils::autograd_meta(&tensor);
  egr::PassStopGradientIter{.stop_gradient = false}.visit(meta);
  return meta;
}

}  // namespace sotd::shim
