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
  struct Seed {
    Term output;
    Term gradient;
  };

  struct Options {
    std::set<NodeId> open_cuts;  // Gradients pass through these,
    std::set<NodeId> stops;      // and reach none of these.
    // Whether to leave out gradients that are constant zeros. The caller must then know by other
    // means which sources eager reaches.
    bool drops_zeros = false;
    bool uses_tangents = false;  // See tangents.h.
  };

  // `sources` are the nodes whose gradients are wanted.
  Differentiator(Builder& builder, std::vector<NodeId> sources, Options options);

  // The gradient of each source that one reaches. Fails at a primitive without a rule.
  absl::StatusOr<std::map<NodeId, Term>> GradientsOf(const std::vector<Seed>& seeds) const;

 private:
  bool Passes(Term y, size_t operand) const;

  std::vector<NodeId> sources_;
  Options options_;
  std::vector<bool> is_source_;
  std::vector<bool> leads_to_source_;
};

}  // namespace sotd::compiler
