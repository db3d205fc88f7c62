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
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "translator/compiler/autodiff/call_writer.h"

namespace sotd::compiler {

// Each checkpoint is a node of the graph, for an input that the recomputation has.
absl::Status Verify(const Graph& graph, const std::vector<Recomputation>& recomputations);
std::string Dump(const std::vector<Recomputation>& recomputations);

// The indices of those that reach a decisive operand of an op (ops/saves.h).
std::vector<uint32_t> DecisiveInputsOf(const LoweredRegion& region, const Stretch& stretch);

class Recomputer {
 public:
  // The region must outlive it.
  explicit Recomputer(const LoweredRegion& region)
      : region_(region), graph_(region.graph), versions_(region.versions) {}

  // The nodes that forward must save for these backwards. Those in `saved` cost nothing more.
  std::set<NodeId> ChooseCheckpoints(const std::vector<Stretch>& stretches,
                                     const std::set<NodeId>& saved);

  // Only for one of those stretches.
  Recomputation Write(const Stretch& stretch, SizeExpressions& expressions) const;

 private:
  class Writer;

  // The versions of which the op's node holds the value that forward gave them.
  std::set<VersionId> OldValuesFor(size_t index) const;
  // What it takes to make a version again.
  std::vector<VersionId> SourcesOf(VersionId id) const;

  const LoweredRegion& region_;
  const sir::Graph& graph_;
  const Versions& versions_;
  std::set<VersionId> checkpoints_;
};

}  // namespace sotd::compiler
