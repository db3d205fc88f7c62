#include "client_py/shim/nodes.h"

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "client_py/shim/autograd_internals.h"
#include "client_py/shim/dense.h"
#include "client_py/shim/paddle_internals.h"
#include "client_py/shim/subgraph.h"
#include "paddle/common/enforce.h"
#include "paddle/phi/api/include/api.h"

namespace sotd::shim {
namespace {

// Our nodes have one gradient in each slot, since Paddle prunes by slots.
using Gradients = egr::Slots<paddle::Tensor>;

void SetHistory(paddle::Tensor& result, const std::shared_ptr<egr::GradNodeBase>& node,
                size_t slot) {
  egr::AutogradMeta* meta = Track(result);
  egr::EagerUtils::SetOutRankWithSlot(meta, slot);
  egr::EagerUtils::SetHistory(meta, node);
  node->SetGradInMeta(result, slot);
}

void Connect(const std::shared_ptr<egr::GradNodeBase>& node, std::span<const TensorObject> inputs,
             std::span<const TensorObject> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) node->SetGradOutMeta(TensorIn(inputs[i]), i);
  for (size_t i = 0; i < outputs.size(); ++i) SetHistory(TensorIn(outputs[i]), node, i);
}

paddle::IntArray ShapeOf(const egr::GradSlotMeta& slot) {
  return common::vectorize(slot.meta->dims);
}

bool IsGiven(const std::vector<paddle::Tensor>& slot) {
  return slot[0].has_allocation() && slot[0].numel() > 0;  // `paddle.Tensor()` means None.
}

void FillWithZeros(const egr::GradNodeBase& node, Gradients& gradients) {
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (IsGiven(gradients[i])) continue;
    const egr::GradSlotMeta& slot = node.InputMeta()[i][0];
    gradients[i][0] = paddle::experimental::full(ShapeOf(slot), 0, slot.meta->dtype, slot.place);
  }
}

// Hands each gradient on.
class Relay final : public egr::GradNodeBase {
 public:
  explicit Relay(size_t count) : GradNodeBase(count, count) {}

  Gradients operator()(Gradients& gradients, bool /*create_graph*/, bool /*is_new_grad*/) override {
    if (hook_count_ == 0) return gradients;
    FillWithZeros(*this, gradients);
    return ApplyGradientHooks(gradients);
  }
  void ClearTensorWrappers() override {}
  std::shared_ptr<GradNodeBase> Copy() const override { return std::make_shared<Relay>(*this); }
  std::string name() override { return "SotdRelayGradNode"; }
};

const void* AddressOf(const phi::DenseTensor& tensor) {
  if (tensor.Holder() == nullptr) return nullptr;
  return static_cast<const std::byte*>(tensor.Holder()->ptr()) + tensor.meta().offset;
}

struct KeptTensor {
  // If `Layer.to` has cast it, no op could run on it again. Eager's backward passes all the same
  // if it reads only a view of the old memory, or has no use for the values.
  std::shared_ptr<phi::DenseTensor> ForRecomputation() const {
    if (tensor->dtype() == meta.dtype) return tensor;
    return std::make_shared<phi::DenseTensor>(memory, meta);
  }

  std::shared_ptr<phi::DenseTensor> tensor;
  // The rest is as it was in forward.
  std::shared_ptr<phi::Allocation> memory;
  phi::DenseTensorMeta meta;
  const void* address;
  uint32_t version;
};

// What a node and its copies share.
struct Pending {
  std::unique_ptr<Backward> backward;
  std::vector<KeptTensor> kept;
};

class Call final : public BackwardCall {
 public:
  // `node` is `original`, or a pruned copy of it.
  Call(const egr::GradNodeBase& node, std::shared_ptr<egr::GradNodeBase> original,
       const Pending& pending, Gradients& incoming, bool creates_graph)
      : node_(node),
        original_(std::move(original)),
        pending_(pending),
        incoming_(incoming),
        outgoing_(node.OutputMeta().size(), std::vector<paddle::Tensor>(1)),
        creates_graph_(creates_graph) {}

  Gradients Finish() && { return std::move(outgoing_); }

  bool CreatesGraph() const override { return creates_graph_; }

  Change ChangeOf(size_t index) const override {
    const KeptTensor& kept = pending_.kept[index];
    if (kept.tensor->InplaceVersionCounter().CurrentVersion() != kept.version)
      return Change::kWritten;
    return AddressOf(*kept.tensor) == kept.address ? Change::kNone : Change::kMoved;
  }

  bool IsWanted(size_t input) const override { return !node_.OutputMeta()[input][0].stop_gradient; }

  void* OutputGradient() override {
    paddle::Tensor& gradient = incoming_[0][0];
    const phi::DenseTensorMeta& output = *node_.InputMeta()[0][0].meta;
    if (!gradient.is_dense_tensor() || !gradient.is_cpu() ||
        gradient.numel() != common::product(output.dims)) {
      return nullptr;
    }
    if (!gradient.is_contiguous()) gradient = gradient.contiguous();
    if (gradient.dtype() != output.dtype) gradient = gradient.cast(output.dtype);
    return gradient.data();
  }

  size_t GradientBytes(size_t input) const override {
    const phi::DenseTensorMeta& meta = *node_.OutputMeta()[input][0].meta;
    return common::product(meta.dims) * phi::SizeOf(meta.dtype);
  }

  void SetGradient(size_t input, std::shared_ptr<std::byte> data) override {
    const phi::DenseTensorMeta& meta = *node_.OutputMeta()[input][0].meta;
    void* address = data.get();
    paddle::Tensor& gradient = outgoing_[input][0] = paddle::Tensor(
        DenseOver(address, GradientBytes(input), std::move(data), meta.dtype, meta.dims));
    Track(gradient);  // As each of eager's backwards does. A leaf's `grad` keeps the flag.
  }

  TensorObject NewSource(size_t input) const override {
    const egr::GradSlotMeta& slot = original_->OutputMeta()[input][0];
    paddle::Tensor source =
        paddle::experimental::empty(ShapeOf(slot), slot.meta->dtype, slot.place);
    const auto relay = std::make_shared<Relay>(1);
    SetHistory(source, relay, 0);
    relay->SetGradOutMeta(source, 0);
    relay->MutableOutputMeta()[0][0].edge = slot.edge;
    return paddle::pybind::ToPyObject(source, false);
  }

  TensorObject NewKept(size_t index) const override {
    paddle::Tensor tensor(pending_.kept[index].ForRecomputation());
    egr::EagerUtils::autograd_meta(&tensor);
    return paddle::pybind::ToPyObject(tensor, false);
  }

  void Differentiate(std::span<const TensorObject> results,
                     std::span<const TensorObject> inputs) override {
    if (results.size() != incoming_.size() || inputs.size() != outgoing_.size()) {
      throw std::runtime_error("a recomputation does not fit its backward");
    }
    std::vector<Seed> seeds;
    for (size_t i = 0; i < results.size(); ++i) {
      seeds.push_back({TensorIn(results[i]), incoming_[i][0], {i, 0, original_}});
    }
    std::vector<Source> sources;
    for (size_t i = 0; i < inputs.size(); ++i) {
      sources.push_back({TensorIn(inputs[i]), IsWanted(i)});
    }
    std::vector<paddle::Tensor> gradients = DifferentiateSubgraph(seeds, sources, creates_graph_);
    for (size_t i = 0; i < inputs.size(); ++i) outgoing_[i][0] = std::move(gradients[i]);
  }

 private:
  const egr::GradNodeBase& node_;
  std::shared_ptr<egr::GradNodeBase> original_;
  const Pending& pending_;
  Gradients& incoming_;
  Gradients outgoing_;
  bool creates_graph_;
};

class BackwardNode final : public egr::GradNodeBase,
                           public std::enable_shared_from_this<BackwardNode> {
 public:
  BackwardNode(size_t output_count, size_t input_count, std::shared_ptr<const Pending> pending)
      : GradNodeBase(output_count, input_count), pending_(std::move(pending)) {}

  Gradients operator()(Gradients& gradients, bool create_graph, bool /*is_new_grad*/) override {
    // As from a PyLayer that returns None. Those of eager's nodes that survive it take zeros.
    if (!is_tied_ && std::ranges::none_of(gradients, IsGiven)) FillWithZeros(*this, gradients);
    Gradients incoming = hook_count_ == 0 ? gradients : ApplyGradientHooks(gradients);
    Call call(*this, original_ ? original_ : shared_from_this(), *pending_, incoming,
              create_graph && paddle::imperative::Tracer().HasGrad());
    // Paddle turns its own exceptions into Python's, and aborts on any other.
    try {
      if (!is_tied_ || IsGiven(incoming[0])) pending_->backward->Run(call);
    } catch (const std::bad_alloc&) {
      PADDLE_THROW(common::errors::ResourceExhausted("sotd: no memory for a compiled backward."));
    } catch (const std::out_of_range& error) {
      PADDLE_THROW(common::errors::OutOfRange("sotd: %s", error.what()));
    } catch (const std::runtime_error& error) {
      PADDLE_THROW(common::errors::PreconditionNotMet("sotd: %s", error.what()));
    }
    return std::move(call).Finish();
  }

  void ClearTensorWrappers() override {
    pending_.reset();
    is_freed_ = true;
  }

  std::shared_ptr<GradNodeBase> Copy() const override {
    auto copy = std::make_shared<BackwardNode>(*this);
    if (!original_) copy->original_ = std::const_pointer_cast<BackwardNode>(shared_from_this());
    return copy;
  }

  std::string name() override { return "SotdGradNode"; }

  // Its one output is now reached whenever another result of its op is, so it may have no work.
  void Tie() { is_tied_ = true; }

 private:
  std::shared_ptr<const Pending> pending_;
  std::shared_ptr<BackwardNode> original_;  // Of a copy.
  bool is_tied_ = false;
};

}  // namespace

void RecordBackward(std::span<const TensorObject> inputs, std::span<const TensorObject> outputs,
                    std::span<const TensorObject> kept, std::unique_ptr<Backward> backward) {
  auto pending = std::make_shared<Pending>();
  pending->backward = std::move(backward);
  pending->kept.reserve(kept.size());
  for (TensorObject object : kept) {
    const auto dense = std::static_pointer_cast<phi::DenseTensor>(TensorIn(object).impl());
    pending->kept.push_back({dense, dense->Holder(), dense->meta(), AddressOf(*dense),
                             dense->InplaceVersionCounter().CurrentVersion()});
  }
  Connect(std::make_shared<BackwardNode>(outputs.size(), inputs.size(), std::move(pending)), inputs,
          outputs);
}

void RecordSpentNode(TensorObject output) {
  const auto node = std::make_shared<BackwardNode>(1, 0, nullptr);
  SetHistory(TensorIn(output), node, 0);
  node->ClearTensorWrappers();
}

void TieResults(std::span<const TensorObject> results) {
  for (TensorObject result : results) {
    dynamic_cast<BackwardNode&>(*egr::EagerUtils::grad_node(TensorIn(result))).Tie();
  }
  Connect(std::make_shared<Relay>(results.size()), results, results);
}

}  // namespace sotd::shim
