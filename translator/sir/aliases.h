#pragma once

// Which values of a graph may share storage. It follows what each op says of its results. Two
// inputs may share storage too, which only the worker can see.

#include <set>
#include <vector>

#include "translator/sir/graph.h"

namespace sotd::sir {

class Aliases {
 public:
  Aliases() = default;
  explicit Aliases(const Graph& graph);

  // A builder adds its values as they come, so each gets the next number.
  void AddValue(const std::vector<ValueId>& bases);

  // The values with a storage of their own that this one may be, or be a view of.
  std::set<ValueId> OwnersOf(ValueId value) const;
  // The values that have an owner in common with it, itself included.
  std::set<ValueId> SharersOf(ValueId value) const;
  // A cheap bound on that: sharers have one class, and so have the sharers of sharers.
  ValueId ClassOf(ValueId value) const;

 private:
  using Edges = std::vector<std::vector<ValueId>>;

  static std::set<ValueId> Reached(const Edges& edges, std::set<ValueId> from);

  Edges bases_;                   // Of each value, those that it may be a view of.
  Edges views_;                   // The reverse.
  std::vector<ValueId> parents_;  // A forest, with a tree for each class.
};

}  // namespace sotd::sir
