#pragma once

// Part of partitioning, which asks this while it walks a region backwards to find its boundaries.
// It cuts a long backward into *stages*. Each frees what was saved for it, and hands its gradients
// over, before the next begins, as eager's ops do one by one:
//
//   four wide layers, with one backward that holds all their activations
//   become two stages of two layers, with a hidden boundary between them

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "translator/sir/graph.h"

namespace sotd::compiler {

class Stages {
 public:
  Stages(const sir::Graph& graph, const std::vector<size_t>& ops);

  // Adds an op to the current stage. They come from the last to the first.
  void Add(size_t op);
  // Whether the stage is to end before `next`. `waiting` are the values whose gradients would cross
  // the cut. Each may cost a boundary, and a trip through memory.
  bool IsFull(size_t next, const std::set<sir::ValueId>& waiting) const;
  void Begin();

 private:
  const sir::Graph& graph_;
  std::map<size_t, int64_t> weights_;  // By op: the elements that it saves, and of new gradients.
  int64_t enough_ = 0;
  int64_t elements_ = 0;
  std::map<size_t, int64_t> releases_;  // By op: the saved elements of which it is the last reader.
  int64_t released_ = 0;
};

}  // namespace sotd::compiler
