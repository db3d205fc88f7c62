#include "client_py/shim/nodes.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "client_py/shim/autograd_internals.h"
#include "client_py/shim/dense.h"
#include "client_py/shim/kept.h"
#include "client_py/shim/paddle_internals.h"
#include "client_py/shim/relay.h"
#include "client_py/shim/subgraph.h"
#include "paddle/common/enforce.h"
#include "paddle/phi/api/include/api.h"

namespace sotd::shim {
namespace {

void Connect(const std::shared_ptr<egr::GradNodeBase>& node, std::span<const TensorObject> inputs,
             std::span<const TensorObject> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    egr::CheckGradNodeAccumulation(TensorIn(inputs[i]));
    node->SetGradOutMeta(TensorIn(inputs[i]), i);
  }
  for (size_t i = 0; i < outputs.size(); ++i) SetHistory(TensorIn(outputs[i]), node, i);
}

// An unset tensor that fits the slot, and whose gradient goes along the edge.
TensorObject NewStandIn(const egr::GradSlotMeta& slot, const egr::Edge& edge) {
  paddle::Tensor tensor = paddle::experimental::empty(ShapeOf(slot), slot.meta->dtype, slot.place);
  SetHistory(tensor, Relay::To(edge, tensor), 0);
  return paddle::pybind::ToPyObject(tensor, false);
}

// What a node and its copies share.
struct Pending {
  std::unique_ptr<Backward> backward;
  std::vector<KeptTensor> kept;
  std::unique_ptr<Relay> histories;  // If it remembers: an edge to each of those. It never runs.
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

  Change ChangeOf(size_t index) const override { return pending_.kept[index].Change(); }

  bool IsWanted(size_t input) const override { return !node_.OutputMeta()[input][0].stop_gradient; }

  bool IsGiven(size_t output) const override { return shim::IsGiven(incoming_[output]); }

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
    return NewStandIn(slot, slot.edge);
  }

  TensorObject NewResult(size_t output) const override {
    return NewStandIn(original_->InputMeta()[output][0], {output, 0, original_});
  }

  TensorObject NewKept(size_t index) const override {
    paddle::Tensor tensor(pending_.kept[index].ForRecomputation());
    egr::EagerUtils::autograd_meta(&tensor);
    return paddle::pybind::ToPyObject(tensor, false);
  }

  TensorObject NewOriginal(size_t index, bool is_source) const override {
    paddle::Tensor tensor(pending_.kept[index].Original());
    egr::AutogradMeta* meta = egr::EagerUtils::autograd_meta(&tensor);
    const egr::GradSlotMeta& slot = pending_.histories->OutputMeta()[index][0];
    if (slot.stop_gradient) return paddle::pybind::ToPyObject(tensor, false);
    if (is_source || slot.edge.rank != 0) {
      SetHistory(tensor, Relay::To(slot.edge, tensor), 0);
    } else {
      egr::EagerUtils::SetOutRankWithSlot(Track(tensor), slot.edge.slot);
      egr::EagerUtils::SetHistory(meta, slot.edge.node);
    }
    return paddle::pybind::ToPyObject(tensor, false);
  }

  TensorObject NewOutputGradient(size_t output) const override {
    egr::EagerUtils::autograd_meta(incoming_[output].data());
    return paddle::pybind::ToPyObject(incoming_[output][0], false);
  }

  void SetGradient(size_t input, TensorObject gradient) override {
    outgoing_[input][0] = TensorIn(gradient);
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
    for (size_t i = 0; i < inputs.size(); ++i) {
      // A static program leaves on the CPU what the device has no kernel for.
      const paddle::Tensor& input = sources[i].tensor;
      const bool is_left = !creates_graph_ && gradients[i].initialized() && gradients[i].is_cpu() &&
                           input.initialized() && !input.is_cpu();
      outgoing_[i][0] = is_left ? gradients[i].copy_to(input.place(), /*blocking=*/true)
                                : std::move(gradients[i]);
      auto* relay = dynamic_cast<Relay*>(EdgeTo(sources[i].tensor).node.get());
      if (relay != nullptr && std::exchange(relay->is_provisional, false))
        relay->edge() = original_->OutputMeta()[i][0].edge;
    }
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

  Backward* backward() const { return pending_ ? pending_->backward.get() : nullptr; }

  // Its one output is now reached whenever another result of its op is, so it may have no work.
  void Tie() { is_tied_ = true; }

 private:
  std::shared_ptr<const Pending> pending_;
  std::shared_ptr<BackwardNode> original_;  // Of a copy.
  bool is_tied_ = false;
};

}  // namespace

void RecordBackward(std::span<const TensorObject> inputs, std::span<const TensorObject> outputs,
                    std::span<const TensorObject> kept, bool remembers,
                    std::unique_ptr<Backward> backward) {
  auto pending = std::make_shared<Pending>();
  pending->backward = std::move(backward);
  pending->kept.reserve(kept.size());
  if (remembers) pending->histories = std::make_unique<Relay>(kept.size());
  for (size_t i = 0; i < kept.size(); ++i) {
    const paddle::Tensor& tensor = TensorIn(kept[i]);
    pending->kept.emplace_back(std::static_pointer_cast<phi::DenseTensor>(tensor.impl()),
                               remembers);
    if (remembers) pending->histories->SetGradOutMeta(tensor, i);
  }
  Connect(std::make_shared<BackwardNode>(outputs.size(), inputs.size(), std::move(pending)), inputs,
          outputs);
}

Backward* RecordedBackward(TensorObject output) {
  const auto* node = dynamic_cast<BackwardNode*>(EdgeTo(TensorIn(output)).node.get());
  return node != nullptr ? node->backward() : nullptr;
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
