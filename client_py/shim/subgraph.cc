#include "client_py/shim/subgraph.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "client_py/shim/created_nodes.h"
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
    waiting_.try_emplace(edge.node.get(), edge.node->InputMeta())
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

// The higher rules of concat and stack fail unless all parts get gradients. Eager gives them to
// constants that are bare, but those of a recomputation never are. This changes the nodes
// themselves, since Paddle's engine runs them again for the next order.
void OpenAllParts(std::span<Node* const> nodes) {
  for (Node* node : nodes) {
    if (node->OutputMeta().size() != 1 || node->OutputMeta()[0].size() < 2) continue;
    for (auto& out : OutgoingOf(*node)) out.stop_gradient = false;
  }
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
  if (create_graph) OpenAllParts(order);

  Flow flow(std::move(needed), std::move(stops), create_graph);
  for (const Seed& seed : seeds) flow.Send(EdgeTo(seed.result), seed.gradient);
  std::vector<paddle::Tensor> gradients(targets.size());
  for (Node* node : order | std::views::reverse) {
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i].node.get() == node) gradients[i] = flow.GradientAt(targets[i]);
    }
    if (running.contains(node)) flow.Run(*node);
  }
  if (create_graph) TieToResults(seeds, gradients, seen);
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
  if (create_graph) OpenAllParts(order);

  Flow flow(std::move(needed), {}, create_graph);
  for (const Seed& seed : seeds) flow.Send(EdgeTo(seed.result), seed.gradient);
  for (Node* node : order | std::views::reverse) flow.Run(*node);
  std::vector<paddle::Tensor> gradients;
  for (const Source& source : sources) gradients.push_back(flow.GradientAt(EdgeTo(source.tensor)));
  if (create_graph) TieToOriginals(seeds, gradients, order, std::move(seen));
  return gradients;
}

}  // namespace sotd::shim
