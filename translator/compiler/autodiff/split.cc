#include "translator/compiler/autodiff/split.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "translator/compiler/ir/terms.h"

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
        sources_(graph.size(), Source::kRecomputed),
        backward_ids_(graph.size(), -1) {
    const size_t count =
        std::reduce(options.gradient_counts.begin(), options.gradient_counts.end());
    std::copy_n(graph.outputs.begin() + std::ssize(outputs_), count,
                std::back_inserter(gradients_));
    std::vector<NodeId> of_forward = outputs_;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (IsExposed(id) || options.checkpoints.contains(id)) of_forward.push_back(id);
    }
    is_forward_ = graph.Reachable(of_forward);
    is_backward_ = graph.Reachable(gradients_);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (is_forward_[id]) is_backward_[id] = false;
    }
    for (const size_t output : options.readable_outputs) readable_[outputs_[output]] = output;
    FindPartlyUsedInputs();
    ChooseSources();
  }

  std::set<NodeId> Saved() const {
    std::set<NodeId> saved;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (sources_[id] == Source::kSaved) saved.insert(id);
    }
    return saved;
  }

  SplitGraph Run() {
    SplitGraph split;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (sources_[id] == Source::kRecomputed) continue;
      int64_t index = options_.first_result;
      if (sources_[id] == Source::kSaved) {
        index += std::ssize(outputs_);
        split.saved[id] = outputs_.size();
        outputs_.push_back(id);
      } else if (graph_[id].primitive == Primitive::kInput && !IsExposed(id)) {
        index = graph_[id].as<InputIndex>().index;
      } else {
        index += static_cast<int64_t>(readable_.at(id));
      }
      backward_ids_[id] = backward_.Input(index, graph_[id].shape, graph_[id].dtype).id;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_backward_[id]) AddToBackward(id);
    }
    for (NodeId& gradient : gradients_) gradient = AddToBackward(gradient);
    split.forward = Simplified({graph_.nodes, outputs_});
    auto next = gradients_.begin();
    for (const size_t count : options_.gradient_counts) {
      const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(count));
      split.backwards.push_back(backward_.Finish({first, next}));
    }
    return split;
  }

 private:
  bool IsExposed(NodeId id) const {
    return graph_[id].primitive == Primitive::kInput &&
           options_.exposed_inputs.contains(graph_[id].as<InputIndex>().index);
  }

  int64_t SizeOf(NodeId id) const { return Typical(CountOf(graph_[id].shape)); }

  // Of the node and those that it is a view of.
  NodeId Smallest(NodeId id) const {
    NodeId smallest = id;
    while (IsView(graph_[id].primitive)) {
      id = graph_[id].operands[0];
      if (SizeOf(id) <= SizeOf(smallest)) smallest = id;
    }
    return smallest;
  }

  // Of a long table of positions, say, only the rows in use are worth copying.
  void FindPartlyUsedInputs() {
    std::set<NodeId> parts;
    std::map<NodeId, int64_t> used;
    for (const Node& node : graph_.nodes) {
      for (const NodeId operand : node.operands) {
        const NodeId input = graph_.Viewed(operand);
        if (IsView(node.primitive) || !IsExposed(input)) continue;
        if (parts.insert(Smallest(operand)).second) used[input] += SizeOf(Smallest(operand));
      }
    }
    for (const auto& [input, size] : used) {
      if (size <= SizeOf(input) / 2) partly_used_.insert(input);
    }
  }

  // The node that backward must have, to have this one for free.
  NodeId Holder(NodeId id) const {
    const NodeId viewed = graph_.Viewed(id);
    for (NodeId view = id; view != viewed; view = graph_[view].operands[0]) {
      if (options_.checkpoints.contains(view)) return view;
    }
    return partly_used_.contains(viewed) ? Smallest(id) : viewed;
  }

  void ChooseSources() {
    for (const NodeId id : options_.checkpoints) sources_[id] = Source::kSaved;
    std::set<NodeId> needed;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Primitive user = graph_[id].primitive;
      if (!is_backward_[id] || IsView(user)) continue;
      for (const NodeId operand : graph_[id].operands) {
        const NodeId value = Holder(operand);
        const Primitive maker = graph_[value].primitive;
        if (!is_forward_[graph_.Viewed(value)] || maker == Primitive::kConstant ||
            sources_[value] == Source::kSaved) {
          continue;
        }
        needed.insert(value);
        if ((maker == Primitive::kInput && !IsExposed(value)) || readable_.contains(value)) {
          sources_[value] = Source::kVisible;
        } else if (!IsLoop(user) || !IsCheap(maker)) {
          // Only a loop can recompute a value without a trip through memory.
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
    int64_t room = SizeOf(id) * 3 / 2;
    int budget = kMaxRecomputed;
    for (std::vector<NodeId> pending = {id}; !pending.empty();) {
      const NodeId next = Holder(pending.back());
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
        room -= SizeOf(next);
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
  std::vector<bool> is_backward_;
  std::set<NodeId> partly_used_;
  std::vector<Source> sources_;
  Builder backward_;
  std::vector<NodeId> backward_ids_;
};

}  // namespace

SplitGraph SplitAtBackward(const Graph& graph, const SplitOptions& options) {
  return Splitter(graph, options).Run();
}

std::set<NodeId> SavedNodes(const Graph& graph, const SplitOptions& options) {
  return Splitter(graph, options).Saved();
}

}  // namespace sotd::compiler
