#pragma once

// Reverse-mode differentiation, after lowering. It walks back from an output, applies each
// primitive's rule (rules.h), and adds up what the users of a node hand back to it. Forward and
// backward stay one graph until split.h, so they share subexpressions:
//
//   %1 = exp %0    gains    %3 = multiply %2 %1, where %2 is the gradient of %1

#include <map>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// Adds backward graphs to a builder that holds the whole forward graph.
class Differentiator {
 public:
  // `sources` are the inputs and cuts whose gradients are wanted. Gradients pass through the cuts
  // in `open_cuts`.
  Differentiator(const Builder& builder, const std::vector<NodeId>& sources,
                 std::set<NodeId> open_cuts = {});

  // The gradient of each source that one reaches. Fails at a primitive without a rule.
  absl::StatusOr<std::map<NodeId, Term>> GradientsOf(Term output, Term output_gradient) const;

 private:
  bool Passes(NodeId id, const Node& node, size_t operand) const;

  std::set<NodeId> open_cuts_;
  std::vector<bool> is_source_;
  std::vector<bool> leads_to_source_;
};

}  // namespace sotd::compiler
