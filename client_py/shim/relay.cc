#include "client_py/shim/relay.h"

#include <utility>

#include "paddle/phi/api/include/api.h"

namespace sotd::shim {

std::shared_ptr<Relay> Relay::To(const egr::Edge& edge, const paddle::Tensor& like) {
  auto relay = std::make_shared<Relay>(1);
  LeadTo(relay, edge, like);
  return relay;
}

Gradients Relay::operator()(Gradients& gradients, bool /*create_graph*/, bool /*is_new_grad*/) {
  if (hook_count_ == 0) return gradients;
  FillWithZeros(*this, gradients);
  return ApplyGradientHooks(gradients);
}

egr::Edge EdgeTo(const paddle::Tensor& tensor) {
  std::shared_ptr<egr::GradNodeBase> node = egr::EagerUtils::grad_node(tensor);
  if (node == nullptr) return {};
  const auto [slot, rank] = egr::EagerUtils::OutRankInfo(tensor);
  return {slot, rank, std::move(node)};
}

void SetHistory(paddle::Tensor& result, const std::shared_ptr<egr::GradNodeBase>& node,
                size_t slot) {
  egr::AutogradMeta* meta = Track(result);
  egr::EagerUtils::SetOutRankWithSlot(meta, slot);
  egr::EagerUtils::SetHistory(meta, node);
  node->SetGradInMeta(result, slot);
}

void LeadTo(const std::shared_ptr<egr::GradNodeBase>& node, const egr::Edge& edge,
            const paddle::Tensor& like) {
  paddle::Tensor tracked(like.impl());
  SetHistory(tracked, node, 0);
  node->SetGradOutMeta(tracked, 0);
  node->MutableOutputMeta()[0][0].edge = edge;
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

}  // namespace sotd::shim
