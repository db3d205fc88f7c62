#include "translator/compiler/passes/split.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "translator/compiler/primitives/terms.h"

namespace sotd::compiler {
namespace {

// The most nodes that are computed again to avoid saving one.
constexpr int kMaxRecomputed = 12;

// How backward gets a value of the forward graph.
enum class Source : uint8_t {
  kRecomputed,
  kSaved,
  kVisible,  // It reads an input or output of the region.
};

class Splitter {
 public:
  Splitter(const Graph& graph, const SplitOptions& options)
      : graph_(graph),
        options_(options),
        outputs_(graph.outputs.begin(), graph.outputs.begin() + options.forward_outputs),
        gradients_(graph.outputs.begin() + options.forward_outputs, graph.outputs.end()),
        is_forward_(graph.Reachable(outputs_)),
        sources_(graph.size(), Source::kRecomputed),
        backward_ids_(graph.size(), -1) {
    for (const size_t output : options.readable_outputs) readable_[outputs_[output]] = output;
  }

  SplitGraph Run() {
    ChooseSources();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (sources_[id] == Source::kRecomputed) continue;
      int64_t index = graph_[id].index;
      if (sources_[id] == Source::kSaved) {
        index = options_.first_result + std::ssize(outputs_);
        outputs_.push_back(id);
      } else if (graph_[id].primitive != Primitive::kInput) {
        index = options_.first_result + static_cast<int64_t>(readable_.at(id));
      }
      backward_ids_[id] = backward_.Input(index, graph_[id].shape, graph_[id].type).id;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!is_forward_[id]) AddToBackward(id);
    }
    for (NodeId& gradient : gradients_) gradient = AddToBackward(gradient);
    SplitGraph split = {.forward = Simplified({graph_.nodes, outputs_})};
    auto next = gradients_.begin();
    for (const size_t count : options_.gradient_counts) {
      const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(count));
      split.backwards.push_back(backward_.Finish({first, next}));
    }
    return split;
  }

 private:
  void ChooseSources() {
    std::set<NodeId> needed;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_forward_[id]) continue;
      const Primitive user = graph_[id].primitive;
      for (const NodeId operand : graph_[id].operands) {
        const NodeId value = graph_.Viewed(operand);
        if (!is_forward_[value] || graph_[value].primitive == Primitive::kConstant) continue;
        needed.insert(value);
        // Only a loop can recompute a value without a trip through memory.
        const bool is_fusible = IsLoop(user) || IsView(user);
        if (graph_[value].primitive == Primitive::kInput || readable_.contains(value)) {
          sources_[value] = Source::kVisible;
        } else if (!is_fusible || !IsCheap(graph_[value].primitive)) {
          sources_[value] = Source::kSaved;
        }
      }
    }
    for (const NodeId id : needed) {
      if (sources_[id] != Source::kRecomputed) continue;
      for (const NodeId saved : WhatToSaveFor(id)) sources_[saved] = Source::kSaved;
    }
  }

  // The node itself, or values that it can be recomputed from, if they take little more room.
  std::vector<NodeId> WhatToSaveFor(NodeId id) const {
    std::vector<NodeId> saved;
    std::set<NodeId> seen;
    int64_t room = Typical(CountOf(graph_[id].shape)) * 3 / 2;
    int budget = kMaxRecomputed;
    for (std::vector<NodeId> pending = {id}; !pending.empty();) {
      const NodeId next = graph_.Viewed(pending.back());
      pending.pop_back();
      const Node& node = graph_[next];
      if (!seen.insert(next).second || sources_[next] != Source::kRecomputed ||
          node.primitive == Primitive::kConstant) {
        continue;
      }
      if (IsCheap(node.primitive) && node.shape == graph_[id].shape) {
        pending.insert(pending.end(), node.operands.begin(), node.operands.end());
        --budget;
      } else {
        saved.push_back(next);
        room -= Typical(CountOf(node.shape));
      }
      if (room < 0 || budget < 0) return {id};
    }
    return saved;
  }

  // A recomputed value is added just before its first user, to keep its life short.
  NodeId AddToBackward(NodeId root) {
    for (std::vector<NodeId> pending = {root}; !pending.empty();) {
      const NodeId id = pending.back();
      Node node = graph_[id];
      for (NodeId& operand : node.operands) {
        if (backward_ids_[id] < 0 && backward_ids_[operand] < 0) pending.push_back(operand);
        operand = backward_ids_[operand];
      }
      if (pending.back() != id) continue;
      if (backward_ids_[id] < 0) backward_ids_[id] = backward_.Add(std::move(node)).id;
      pending.pop_back();
    }
    return backward_ids_[root];
  }

  const Graph& graph_;
  const SplitOptions& options_;
  std::vector<NodeId> outputs_;
  std::vector<NodeId> gradients_;
  std::map<NodeId, size_t> readable_;
  std::vector<bool> is_forward_;
  std::vector<Source> sources_;
  Builder backward_;
  std::vector<NodeId> backward_ids_;
};

}  // namespace

SplitGraph SplitAtBackward(const Graph& graph, const SplitOptions& options) {
  return Splitter(graph, options).Run();
}

}  // namespace sotd::compiler
