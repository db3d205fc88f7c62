#include "client_py/shim/created_nodes.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client_py/shim/relay.h"

namespace sotd::shim {
namespace {

// The nodes that a backward with `create_graph` has made.
std::vector<Node*> CreatedNodes(std::span<const Seed> seeds,
                                std::span<const paddle::Tensor> gradients, Nodes older) {
  for (const Seed& seed : seeds) older.insert(EdgeTo(seed.gradient).node.get());
  std::vector<Node*> roots;
  for (const paddle::Tensor& gradient : gradients) roots.push_back(EdgeTo(gradient).node.get());
  return Walk(roots, older);
}

// So that the hooks of a result fire in the next backward, and `paddle.grad` can stop at it.
// The relays to the originals join `older`.
void LeadBackToOriginals(std::span<const Seed> seeds, std::span<Node* const> created,
                         Nodes& older) {
  for (const Seed& seed : seeds) {
    const egr::Edge result = EdgeTo(seed.result);
    if (result.node == nullptr) continue;
    const std::shared_ptr<Relay> relay = Relay::To(seed.original, seed.result);
    older.insert(relay.get());
    for (Node* node : created) {
      for (auto& out : OutgoingOf(*node)) {
        if (out.edge == result) out.edge = {0, 0, relay};
      }
    }
  }
}

// Follows a node, and hands on what that node was given in place of what it gives.
class Diversion final : public Node {
 public:
  // Puts one behind the result's node, which must have just one edge.
  static void Install(const paddle::Tensor& result, const egr::Edge& destination) {
    const auto diversion = std::make_shared<Diversion>();
    egr::egr_utils_api::RegisterGradientHookForTensor(
        result, [held = diversion->held_](const paddle::Tensor& given) { return *held = given; });
    egr::Edge& edge = EdgeTo(result).node->MutableOutputMeta()[0][0].edge;
    diversion->bypassed_ = std::exchange(edge, {0, 0, diversion}).node;
    LeadTo(diversion, destination, result);
  }

  Diversion() : Node(1, 1) {}

  Gradients operator()(Gradients& /*gradients*/, bool /*create_graph*/,
                       bool /*is_new_grad*/) override {
    return {{std::exchange(*held_, {})}};
  }
  void ClearTensorWrappers() override {}
  std::shared_ptr<Node> Copy() const override { return std::make_shared<Diversion>(*this); }
  std::string name() override { return "SotdDiversionGradNode"; }

 private:
  std::shared_ptr<paddle::Tensor> held_ = std::make_shared<paddle::Tensor>();
  std::shared_ptr<Node> bypassed_;
};

// A higher node of tanh and the like has saved the result, so the nodes that it makes later lead to
// the result's node, and not to the original.
void DivertLaterGradients(const Seed& seed, std::span<Node* const> recomputed) {
  Node* node = EdgeTo(seed.result).node.get();
  if (std::ranges::count(recomputed, node) == 0 || node->InputMeta().size() != 1 ||
      node->InputMeta()[0].size() != 1 || std::ranges::distance(OutgoingOf(*node)) != 1) {
    return;
  }
  const std::shared_ptr<phi::DenseTensorMeta>& operand = node->OutputMeta()[0][0].meta;
  const bool is_pointwise = operand != nullptr && operand->dims == seed.result.dims() &&
                            operand->dtype == seed.result.dtype();
  if (is_pointwise && dynamic_cast<Relay*>(node) == nullptr)
    Diversion::Install(seed.result, seed.original);
}

// Paddle's nodes refer weakly to those of the results that they have saved, and a higher derivative
// loses a term once one is gone. No user holds a recomputed result, so the new nodes must.
void KeepResultsAlive(std::span<const Seed> seeds, std::span<Node* const> created,
                      const Nodes& older) {
  const auto owner = std::make_shared<std::vector<std::shared_ptr<Node>>>();
  for (const Seed& seed : seeds) owner->push_back(EdgeTo(seed.result).node);
  for (Node* node : created) {
    for (auto& out : OutgoingOf(*node)) {
      Node* next = out.edge.node.get();
      if (next == nullptr || !older.contains(next)) continue;
      owner->push_back(std::exchange(out.edge.node, std::shared_ptr<Node>(owner, next)));
    }
  }
}

}  // namespace

void TieToResults(std::span<const Seed> seeds, std::span<const paddle::Tensor> gradients,
                  const Nodes& older) {
  KeepResultsAlive(seeds, CreatedNodes(seeds, gradients, older), older);
}

void TieToOriginals(std::span<const Seed> seeds, std::span<const paddle::Tensor> gradients,
                    std::span<Node* const> recomputed, Nodes older) {
  const std::vector<Node*> created = CreatedNodes(seeds, gradients, older);
  LeadBackToOriginals(seeds, created, older);
  KeepResultsAlive(seeds, created, older);
  for (const Seed& seed : seeds) DivertLaterGradients(seed, recomputed);
}

}  // namespace sotd::shim
