#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/backends/undo.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// The frozen inputs that the graph writes to, or else those that it leaves alone.
std::set<sir::ValueId> FrozenInputsOf(const sir::Graph& graph, bool are_written);

// The plan that makes the graph's leaf calls one by one, as eager does.
v1::Plan BuildReplayPlan(const sir::Graph& graph);

// Assembles a plan in which each value of the graph has the slot of its own number. Leaf calls must
// be added in the graph's order. `graph` must outlive the builder.
class PlanBuilder {
 public:
  explicit PlanBuilder(const sir::Graph& graph);

  // Appends the leaf call of `graph.ops[index]`.
  void AddCall(size_t index);
  // Appends what learns the size of that op's result, for a region that begins with it.
  void AddCount(size_t index);
  // These append a step for the caller to fill, which spares Paddle `op_count` of the graph's ops.
  v1::Region* AddRegion(std::vector<size_t> ops, uint32_t op_count);
  v1::Step* AddStep(uint32_t op_count);
  // Counts ops that need no step.
  void Spare(uint32_t op_count) { plan_.set_native_op_count(plan_.native_op_count() + op_count); }
  v1::Plan& plan() { return plan_; }
  // A slot for an object that is no value of the graph.
  uint32_t AddSlot();

  // Plans the undo, and releases each slot after its last use.
  v1::Plan Finish() &&;

 private:
  const sir::Graph& graph_;
  const std::set<size_t> part_savers_;
  std::vector<StepOps> step_ops_;
  v1::Plan plan_;
};

}  // namespace sotd::compiler
