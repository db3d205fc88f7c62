#pragma once

// Takes the copying out of the appends of a graph that is handed on. The graph gives only the new
// rows, and the worker joins them to the input after the last step, in place if it can:
//
//   %3 = concat %1, %2               %5 = concat %2
//   %4 = matmul %0, %3    becomes    %3 = concat %1, %2
//   return %4, %3                    %4 = matmul %0, %3
//                                    return %4, append(%1, %5)
//
// Nothing then needs %3 in memory, and cpu/copied_operands.h has products read its parts.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/partition/partition.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

class DeferredAppends {
 public:
  DeferredAppends(const sir::Graph& captured, const Target& target);

  // What to compile in place of the captured graph.
  const sir::Graph& graph() const { return graph_; }
  // These turn what was made of that into what belongs to the captured one.
  void AddTo(v1::Plan& plan, const std::vector<Segment>& segments) const;
  void Renumber(std::map<size_t, std::string>& by_op) const;

 private:
  void Defer(sir::Op& concat);

  sir::Graph graph_;
  std::vector<v1::Append> appends_;
  std::vector<size_t> added_ops_;
};

}  // namespace sotd::compiler
