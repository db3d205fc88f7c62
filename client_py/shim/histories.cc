#include "client_py/shim/histories.h"

#include <algorithm>
#include <utility>

#include "client_py/shim/paddle_internals.h"
#include "client_py/shim/relay.h"
#include "client_py/shim/subgraph.h"
#include "paddle/phi/api/include/api.h"

namespace sotd::shim {
namespace {

std::vector<egr::Edge> EdgesTo(TensorObjects tensors) {
  std::vector<egr::Edge> edges;
  edges.reserve(tensors.size());
  for (TensorObject tensor : tensors) edges.push_back(EdgeTo(TensorIn(tensor)));
  return edges;
}

// For each of `ends`, whether a gradient that the nodes hand on can arrive there.
std::vector<bool> Reached(const std::vector<Node*>& starts, const std::vector<egr::Edge>& ends) {
  std::vector<bool> reached(ends.size());
  Nodes seen;
  for (Node* node : Walk(starts, seen)) {
    for (const egr::GradSlotMeta& out : OutgoingOf(*node)) {
      for (size_t i = 0; i < ends.size() && out.edge.node != nullptr; ++i) {
        if (out.edge == ends[i]) reached[i] = true;
      }
    }
  }
  return reached;
}

class PaddleHistories final : public Histories {
 public:
  std::vector<bool> Reaches(TensorObject start, TensorObjects ends) const override {
    return Reached({EdgeTo(TensorIn(start)).node.get()}, EdgesTo(ends));
  }

  bool AreApart(TensorObjects targets, TensorObjects others) const override {
    if (!egr::Controller::Instance().final_hooks.empty()) return false;
    // Twins keep their gradient in one place.
    std::vector<const paddle::Tensor*> places;
    std::vector<Node*> starts;
    for (const TensorObjects tensors : {targets, others}) {
      for (TensorObject object : tensors) {
        paddle::Tensor& tensor = TensorIn(object);
        egr::EagerUtils::autograd_meta(&tensor);
        places.push_back(egr::EagerUtils::mutable_grad(tensor));
        if (!egr::EagerUtils::IsLeafTensor(tensor)) starts.push_back(EdgeTo(tensor).node.get());
      }
    }
    const std::vector<egr::Edge> ends = EdgesTo(targets);
    for (size_t i = 0; i < ends.size(); ++i) {
      if (std::ranges::count(places, places[i]) > 1) return false;
      if (ends[i].node != nullptr && ends[i].node->has_hooks()) return false;
    }
    return ends.empty() || std::ranges::none_of(Reached(starts, ends), std::identity());
  }

  std::vector<TensorObject> Differentiate(const Derivative& derivative) const override {
    std::vector<Seed> seeds;
    for (size_t i = 0; i < derivative.roots.size(); ++i) {
      Seed& seed = seeds.emplace_back(Seed{TensorIn(derivative.roots[i])});
      if (derivative.seeds[i] != nullptr) {
        seed.gradient = TensorIn(derivative.seeds[i]);
      } else {
        Track(seed.gradient = paddle::experimental::full_like(seed.result, 1));
      }
    }
    std::vector<TensorObject> objects;
    for (paddle::Tensor& gradient :
         DifferentiateGraph(seeds, EdgesTo(derivative.targets), EdgesTo(derivative.stops),
                            derivative.creates_graph)) {
      TensorObject& object = objects.emplace_back();
      if (!gradient.has_allocation()) continue;
      if (!derivative.creates_graph) gradient = paddle::Tensor(gradient.impl());
      egr::EagerUtils::autograd_meta(&gradient);
      object = paddle::pybind::ToPyObject(gradient, false);
    }
    return objects;
  }

  TensorObject NewRelayed(TensorObject object) const override {
    const std::shared_ptr<Relay> relay = Relay::To(EdgeTo(TensorIn(object)), TensorIn(object));
    relay->is_provisional = true;
    paddle::Tensor tensor(TensorIn(object).impl());
    SetHistory(tensor, relay, 0);
    return paddle::pybind::ToPyObject(tensor, false);
  }
};

}  // namespace

const Histories& PaddlesHistories() {
  static const PaddleHistories histories;
  return histories;
}

}  // namespace sotd::shim
