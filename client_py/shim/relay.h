#pragma once

// A node that hands its gradients on, and the ways to put a tensor into the autograd graph.

#include <memory>
#include <string>
#include <vector>

#include "client_py/shim/autograd_internals.h"

namespace sotd::shim {

// Our nodes have one gradient in each slot, since Paddle prunes by slots.
using Gradients = egr::Slots<paddle::Tensor>;

class Relay final : public egr::GradNodeBase {
 public:
  explicit Relay(size_t count) : GradNodeBase(count, count) {}
  // For the gradient of a tensor like that.
  static std::shared_ptr<Relay> To(const egr::Edge& edge, const paddle::Tensor& like);

  Gradients operator()(Gradients& gradients, bool create_graph, bool is_new_grad) override;
  void ClearTensorWrappers() override {}
  std::shared_ptr<GradNodeBase> Copy() const override { return std::make_shared<Relay>(*this); }
  std::string name() override { return "SotdRelayGradNode"; }

  egr::Edge& edge() { return MutableOutputMeta()[0][0].edge; }

  bool is_provisional = false;  // It leads into a rerun, until that has been differentiated.
};

// Its node is null if the tensor has none.
egr::Edge EdgeTo(const paddle::Tensor& tensor);
void SetHistory(paddle::Tensor& result, const std::shared_ptr<egr::GradNodeBase>& node,
                size_t slot);
// Makes a node of one slot take the gradient of a tensor like that, and give one along the edge.
void LeadTo(const std::shared_ptr<egr::GradNodeBase>& node, const egr::Edge& edge,
            const paddle::Tensor& like);

paddle::IntArray ShapeOf(const egr::GradSlotMeta& slot);
bool IsGiven(const std::vector<paddle::Tensor>& slot);
void FillWithZeros(const egr::GradNodeBase& node, Gradients& gradients);

}  // namespace sotd::shim
