#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// The plan that makes the graph's leaf calls one by one, as eager does.
v1::Plan BuildReplayPlan(const sir::Graph& graph);

// Assembles a plan in which each value of the graph has the slot of its own number. Leaf calls must
// be added in the graph's order. `graph` must outlive the builder.
class PlanBuilder {
 public:
  explicit PlanBuilder(const sir::Graph& graph);

  // Appends the leaf call of `graph.ops[index]`.
  void AddCall(size_t index);
  // Appends a step for the caller to fill: a region that stands for `op_count` of the graph's ops,
  // or a call that is none of them.
  v1::Step* AddStep(uint32_t op_count);
  // Whether the step that stands for `graph.ops[index]` must set `commits`.
  bool Commits(size_t index) const { return commits_[index]; }
  // A slot for an object that is no value of the graph.
  uint32_t AddSlot();

  // Releases each slot after its last use.
  v1::Plan Finish() &&;

 private:
  void PlanUndo();

  const sir::Graph& graph_;
  std::vector<bool> commits_;  // For each op.
  v1::Plan plan_;
};

}  // namespace sotd::compiler
