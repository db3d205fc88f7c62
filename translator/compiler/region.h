#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/autodiff/expansion.h"
#include "translator/compiler/autodiff/live_reads.h"
#include "translator/compiler/autodiff/recomputation.h"
#include "translator/compiler/autodiff/split.h"
#include "translator/compiler/cpu/hoisting.h"
#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/partition/partition.h"

namespace sotd::compiler {

// The slots that are filled before a region runs.
struct PreparedSlots {
  std::set<sir::ValueId> frozen;            // The inputs that no call changes.
  std::map<size_t, uint32_t> draws;         // By op.
  std::map<sir::ValueId, uint32_t> copies;  // Contiguous ones, of values whose strides are unknown.
};

// Where the inputs of a program lie, by their index, and its outputs.
struct Signature {
  const std::map<int64_t, Port>* inputs = nullptr;
  std::vector<Port> outputs;
};

struct CompiledProgram {
  v1::Program program;
  std::vector<Shape> output_strides;
};

struct CompiledRegion {
  v1::Region region;
  std::vector<v1::Backward> backwards;  // For each boundary that is no view, and not spent.
};

// Keeps the books of one region while it goes through the passes: which slot, node and argument
// each of its tensors has. plan.proto has the order of its programs' arguments. The methods are
// called in the order in which they stand.
//
// The indices of the primitive graph's inputs run through the region's inputs, the live value of
// each version, the gradients of the boundaries, forward's results, and its constants.
class Region {
 public:
  // All must outlive it.
  Region(const sir::Graph& graph, const Segment& segment, const PreparedSlots& slots,
         SizeExpressions& expressions, bool uses_tangents);

  // The forward graph.
  absl::StatusOr<Graph> Lower();
  bool has_grad() const { return expansion_.has_grad(); }
  const FrozenInputs& frozen() const { return frozen_; }
  // The same, with the gradients as further outputs, and then each version.
  absl::StatusOr<Graph> Differentiate();
  // Takes that graph, or a rewritten one. Gives each backward its way back to Paddle's kernels.
  std::vector<Recomputation> PlanRecomputations(const Graph& whole);
  // Takes the same graph. Forward saves what the backwards need, and the checkpoints of those.
  SplitGraph Split(const Graph& whole);

  // The index of the input that the first of forward's constants becomes.
  int64_t first_constant(const SplitGraph& split) const {
    return split_.first_result + std::ssize(split.forward.outputs);
  }
  // Gives it an argument. Its graph then numbers its inputs by `ports`, and lacks only a program.
  v1::Region::Constant& AddConstant(int64_t index, HoistedConstant& constant,
                                    std::map<int64_t, Port>& ports);

  Signature ForwardSignature() const { return {&input_ports_, result_ports_}; }
  void SetForward(CompiledProgram forward);
  // Fails if the backward reads what it must not.
  absl::StatusOr<Signature> PrepareBackward(size_t index, const SplitGraph& split);
  void SetBackward(size_t index, v1::Program program);
  CompiledRegion Finish() &&;

 private:
  // What backwards give gradients to: an input or a boundary.
  struct Source {
    uint32_t slot = 0;
    GradientPort port;
  };

  // That of one boundary.
  struct Backward {
    Term value;
    Stretch stretch;
    v1::Backward message;
    Recomputation recomputation;
    int64_t incoming = 0;  // The input that is its gradient.
  };

  uint32_t FirstSavedArgument() const { return region_.inputs_size() + region_.outputs_size(); }
  uint32_t ArgumentCount() const {
    return FirstSavedArgument() + region_.saved_bytes_size() + region_.constants_size();
  }
  Port PortOfGradient(const GradientPort& port, uint32_t argument) const;
  Term AddInput(uint32_t slot, const sir::TensorMeta& meta);
  void AddOperand(VersionId id);
  void AddBoundary(const Boundary& boundary);
  absl::Status LowerOp(size_t index);
  void AddWrites(const sir::Op& op);
  absl::Status LowerOps();
  void AddOutputs();
  void AddAutogradStates();
  void AddChecks();
  void AddSavedBlocks(const SplitGraph& split);
  void AddRecomputation(Backward& backward, const SplitGraph& split);

  const sir::Graph& graph_;
  const Segment& segment_;
  const PreparedSlots& prepared_;
  SizeExpressions& expressions_;

  v1::Region region_;
  Builder builder_;
  Versions versions_;
  int64_t first_live_;
  LiveReads live_reads_;
  Expansion expansion_;
  Bindings bindings_;
  std::map<VersionId, uint32_t> slots_;  // Of the inputs and outputs.
  std::map<sir::ValueId, VersionId> outputs_;
  std::map<sir::ValueId, int64_t> arguments_;
  std::set<sir::ValueId> written_;  // The inputs whose new contents it stores.
  FrozenInputs frozen_;
  std::map<NodeId, Source> sources_;
  std::vector<Backward> backwards_;
  SplitOptions split_;
  std::vector<NodeId> results_;  // Outputs, new contents of inputs, checks, and gradients.
  std::map<int64_t, Port> input_ports_;
  std::vector<Port> result_ports_;
};

}  // namespace sotd::compiler
