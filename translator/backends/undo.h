#pragma once

// Makes a plan a transaction. A tensor that a step changes is saved only if a step that may fail is
// still to come. Otherwise the step *commits*.

#include <cstddef>
#include <set>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// The ops that one step of a plan stands for.
struct StepOps {
  int step = 0;
  std::vector<size_t> ops;
  bool has_saved_part = false;  // The step before has saved what it overwrites.
};

// The assignments that need an undo, and for which it costs less to save a part than the input.
std::set<size_t> OpsThatSaveParts(const sir::Graph& graph);

// Fills in the plan's `undo`, and which of its steps commit.
void PlanUndo(const sir::Graph& graph, const std::vector<StepOps>& steps, v1::Plan& plan);

}  // namespace sotd::compiler
