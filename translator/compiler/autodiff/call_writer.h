#pragma once

// Writes a v1.Recomputation: leaf calls over slots. The graph's numbers keep their slots, so sizes
// keep their terms.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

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
  std::vector<uint32_t> coordinates;  // Indices into those. See coordinates.h.
};

struct Recomputation {
  v1::Recomputation message;
  std::vector<uint32_t> kept;   // The slots of the tensors that it takes.
  std::map<int, NodeId> saved;  // By input of the message, the node whose place is still to be set.
  bool is_derivable = false;    // As in v1.Backward.
};

// A region, as far as its recomputations go. All must outlive this.
struct LoweredRegion {
  // The node that holds a version's elements, in some order.
  NodeId HolderOf(VersionId id) const;

  const sir::Graph& graph;
  const Versions& versions;
  const Graph& primitives;
  const std::vector<NodeId>& nodes;            // Of each version, among those.
  const std::map<VersionId, uint32_t>& slots;  // Of the region's arguments.
  const std::map<size_t, uint32_t>& draws;     // Of each op's dropout mask.
};

// Each method that makes a tensor gives its slot.
class CallWriter {
 public:
  using Argument = sir::Argument;
  using Slots = std::map<sir::ValueId, uint32_t>;

  CallWriter(const LoweredRegion& region, SizeExpressions& expressions);

  v1::Recomputation::Input& AddInput();
  // A tensor of the region's, by its slot there: as it is now, or as forward saw it.
  uint32_t Kept(uint32_t slot);
  uint32_t Original(uint32_t slot);
  Argument HasChanged(VersionId id);
  // The value that forward gave a version, which forward must save unless it is unchanged.
  uint32_t Checkpoint(VersionId id);

  // The arguments name slots.
  v1::LeafCall& AddCall(const std::string& callee, const std::vector<Argument>& arguments);
  uint32_t Call(const std::string& callee, const std::vector<Argument>& arguments);
  uint32_t Flattened(uint32_t slot, const GradientPort& port);
  uint32_t Unflattened(uint32_t slot, const GradientPort& port);
  // No op makes a NaN of ones, and zero is a valid index.
  uint32_t Placeholder(const sir::TensorMeta& meta);
  // Makes the op's own call, with placeholders for what `slots` lacks. Adds its results to `slots`.
  void Replay(size_t index, Slots& slots);

  // `outputs` stand for the output of the stretch, and then for its inputs.
  Recomputation Finish(const std::vector<uint32_t>& outputs) &&;

 private:
  uint32_t AddSlot();
  void AddNumber(sir::ValueId value);
  uint32_t IndexOfKept(uint32_t slot);
  uint32_t Reshaped(uint32_t slot, const Shape& shape);
  uint32_t Transposed(uint32_t slot, const Dims& permutation);
  // `elements` is a list, or one number for all.
  uint32_t Made(const sir::TensorMeta& meta, const Argument& elements);

  const LoweredRegion& region_;
  const sir::Graph& graph_;
  const Versions& versions_;
  SizeExpressions& expressions_;
  Recomputation result_;
  v1::Plan& plan_;
  uint32_t first_slot_ = 0;  // The graph's numbers keep their own, which come before.
  std::set<sir::ValueId> numbers_;
  std::map<uint32_t, uint32_t> kept_indices_;
};

}  // namespace sotd::compiler
