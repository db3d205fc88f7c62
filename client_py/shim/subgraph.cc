#include "client_py/shim/subgraph.h"

#include <algorithm>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "client_py/shim/relay.h"

namespace sotd::shim {
namespace {

// Runs nodes, and holds the gradients that wait for each.
class Flow {
 public:
  // Gradients go only to the nodes that are `needed`, and along no edge that is `closed`.
  Flow(Nodes needed, std::vector<egr::Edge> closed, bool create_graph)
      : needed_(std::move(needed)), closed_(std::move(closed)), create_graph_(create_graph) {}

  void Send(const egr::Edge& edge, const paddle::Tensor& gradient) {
    if (!needed_.contains(edge.node.get()) || !gradient.defined()) return;
    if (std::ranges::find(closed_, edge) != closed_.end()) return;
    waiting_.try_emplace(edge.node.get(), edge.node->InputMeta(), false)
        .first->second.add(edge.slot, edge.rank, gradient, create_graph_);
  }

  void Run(Node& node) {
    auto entry = waiting_.extract(&node);
    if (entry.empty()) return;
    const std::shared_ptr<Node> pruned = node.Copy();
    // As `paddle.grad` does, this leaves a node with one slot whole. That of a concat needs it.
    if (node.OutputMeta().size() != 1) {
      for (auto& out : OutgoingOf(*pruned)) {
        if (!needed_.contains(out.edge.node.get())) out.stop_gradient = true;
      }
    }
    const auto gradients = (*pruned)(entry.mapped().gradients, create_graph_, true);
    for (size_t slot = 0; slot < gradients.size(); ++slot) {
      const std::vector<egr::GradSlotMeta>& outgoing = node.OutputMeta()[slot];
      for (size_t rank = 0; rank < std::min(gradients[slot].size(), outgoing.size()); ++rank) {
        Send(outgoing[rank].edge, gradients[slot][rank]);
      }
    }
  }

  paddle::Tensor GradientAt(const egr::Edge& edge) const {
    const auto entry = waiting_.find(edge.node.get());
    return entry == waiting_.end() ? paddle::Tensor()
                                   : entry->second.gradients[edge.slot][edge.rank];
  }

 private:
  Nodes needed_;
  std::vector<egr::Edge> closed_;
  bool create_graph_;
  std::unordered_map<Node*, egr::GradTensorHolder> waiting_;
};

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
    paddle::Tensor tracked(result.impl());
    SetHistory(tracked, diversion, 0);
    diversion->SetGradOutMeta(tracked, 0);
    diversion->MutableOutputMeta()[0][0].edge = destination;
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

// Those of the nodes that lead to one that is `needed`. They join that set.
Nodes NodesToRun(const std::vector<Node*>& order, Nodes& needed) {
  Nodes running;
  for (Node* node : order) {
    for (const auto& out : OutgoingOf(*node)) {
      if (needed.contains(out.edge.node.get())) running.insert(node);
    }
    if (running.contains(node)) needed.insert(node);
  }
  return running;
}

}  // namespace

std::vector<Node*> Walk(const std::vector<Node*>& roots, Nodes& seen) {
  std::vector<Node*> order;
  std::vector<std::pair<Node*, bool>> pending;
  pending.reserve(roots.size());
  for (Node* root : roots) pending.emplace_back(root, false);
  while (!pending.empty()) {
    const auto [node, is_done] = pending.back();
    pending.pop_back();
    if (is_done) {
      order.push_back(node);
    } else if (node != nullptr && seen.insert(node).second) {
      pending.emplace_back(node, true);
      for (const auto& out : OutgoingOf(*node)) pending.emplace_back(out.edge.node.get(), false);
    }
  }
  return order;
}

std::vector<paddle::Tensor> DifferentiateGraph(std::span<const Seed> seeds,
                                               std::span<const egr::Edge> targets,
                                               std::vector<egr::Edge> stops, bool create_graph) {
  Nodes needed;
  for (const egr::Edge& target : targets) needed.insert(target.node.get());
  needed.erase(nullptr);
  std::vector<Node*> roots;
  for (const Seed& seed : seeds) roots.push_back(EdgeTo(seed.result).node.get());
  Nodes seen;
  const std::vector<Node*> order = Walk(roots, seen);
  const Nodes running = NodesToRun(order, needed);

  Flow flow(std::move(needed), std::move(stops), create_graph);
  for (const Seed& seed : seeds) flow.Send(EdgeTo(seed.result), seed.gradient);
  std::vector<paddle::Tensor> gradients(targets.size());
  for (Node* node : order | std::views::reverse) {
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i].node.get() == node) gradients[i] = flow.GradientAt(targets[i]);
    }
    if (running.contains(node)) flow.Run(*node);
  }
  if (create_graph) KeepResultsAlive(seeds, CreatedNodes(seeds, gradients, seen), seen);
  return gradients;
}

std::vector<paddle::Tensor> DifferentiateSubgraph(std::span<const Seed> seeds,
                                                  std::span<const Source> sources,
                                                  bool create_graph) {
  Nodes seen;
  Nodes needed;
  for (const Source& source : sources) {
    Node* node = EdgeTo(source.tensor).node.get();
    seen.insert(node);
    if (source.is_wanted && node != nullptr) needed.insert(node);
  }
  std::vector<Node*> roots;
  for (const Seed& seed : seeds) roots.push_back(EdgeTo(seed.result).node.get());
  const std::vector<Node*> order = Walk(roots, seen);
  NodesToRun(order, needed);

  Flow flow(std::move(needed), {}, create_graph);
  for (const Seed& seed : seeds) flow.Send(EdgeTo(seed.result), seed.gradient);
  for (Node* node : order | std::views::reverse) flow.Run(*node);
  std::vector<paddle::Tensor> gradients;
  for (const Source& source : sources) gradients.push_back(flow.GradientAt(EdgeTo(source.tensor)));
  if (!create_graph) return gradients;
  const std::vector<Node*> created = CreatedNodes(seeds, gradients, seen);
  LeadBackToOriginals(seeds, created, seen);
  KeepResultsAlive(seeds, created, seen);
  for (const Seed& seed : seeds) DivertLaterGradients(seed, order);
  return gradients;
}

}  // namespace sotd::shim
