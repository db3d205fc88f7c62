#pragma once

// Runs after the gradients, and before the split. It gives each compiled backward a way back to
// Paddle's kernels, for a second derivative: leaf calls that record eager's own autograd nodes,
// holding just what they would have held.
//
// The inputs may have been written since forward, so the calls do not simply run on them. Each op
// runs on what eager would have kept for it, and on ones in place of the operands that eager would
// have forgotten. What eager would have kept is restored from *checkpoints*: tensors that forward
// saved, most of them for the compiled backward anyway.
//
//   y = tanh(x + b)    becomes    tanh(ones + ones), with the saved y put into its result

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/autodiff/versions.h"
#include "translator/compiler/ir/size_expressions.h"

namespace sotd::compiler {

// A tensor that has a gradient of its own in Paddle's autograd graph.
struct GradientPort {
  VersionId version = 0;
  // Set if Paddle holds the gradient as a vector: the order of the axes in it.
  std::optional<Dims> flat_order;
};

// The stretch of a region that one backward covers.
struct Stretch {
  GradientPort output;
  std::vector<GradientPort> inputs;
};

struct Recomputation {
  v1::Recomputation message;
  std::vector<uint32_t> kept;      // The slots of the tensors that it takes.
  std::vector<uint32_t> decisive;  // As in v1.Backward.
  std::map<int, NodeId> saved;  // By input of the message, the node whose place is still to be set.
};

// Each checkpoint is a node of the graph, for an input that the recomputation has.
absl::Status Verify(const Graph& graph, const std::vector<Recomputation>& recomputations);
std::string Dump(const std::vector<Recomputation>& recomputations);

class Recomputer {
 public:
  // `nodes` has the node of each version in `primitives`. `slots` has that of each of the region's
  // arguments, and `draws` that of each op's dropout mask. All must outlive this.
  Recomputer(const sir::Graph& graph, const Versions& versions, const Graph& primitives,
             const std::vector<NodeId>& nodes, const std::map<VersionId, uint32_t>& slots,
             const std::map<size_t, uint32_t>& draws)
      : graph_(graph),
        versions_(versions),
        primitives_(primitives),
        nodes_(nodes),
        slots_(slots),
        draws_(draws) {}

  // The nodes that forward must save for these backwards. Those in `saved` cost nothing more.
  std::set<NodeId> ChooseCheckpoints(const std::vector<Stretch>& stretches,
                                     const std::set<NodeId>& saved);

  // Only for one of those stretches.
  Recomputation Write(const Stretch& stretch, SizeExpressions& expressions) const;

 private:
  class Writer;

  // The ops that the gradient passes through.
  std::set<size_t> OpsOf(const Stretch& stretch) const;
  // Among others, the inputs that reach a decisive operand of those (ops/saves.h).
  std::set<VersionId> DecisiveInputsOf(const Stretch& stretch) const;
  // The versions of which the op's node holds the value that forward gave them.
  std::set<VersionId> OldValuesFor(size_t index) const;
  // What it takes to make a version again.
  std::vector<VersionId> SourcesOf(VersionId id) const;
  // The node that holds a version's elements, in some order.
  NodeId HolderOf(VersionId id) const;

  const sir::Graph& graph_;
  const Versions& versions_;
  const Graph& primitives_;
  const std::vector<NodeId>& nodes_;
  const std::map<VersionId, uint32_t>& slots_;
  const std::map<size_t, uint32_t>& draws_;
  std::set<VersionId> checkpoints_;
};

}  // namespace sotd::compiler
