#pragma once

#include <map>
#include <vector>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// Adds backward graphs to a builder that holds the whole forward graph.
class Differentiator {
 public:
  // `sources` are the inputs and cuts whose gradients are wanted.
  Differentiator(const Builder& builder, const std::vector<NodeId>& sources);

  // The gradient of each source that one reaches.
  std::map<NodeId, Term> GradientsOf(Term output, Term output_gradient) const;

 private:
  std::vector<bool> is_source_;
  std::vector<bool> leads_to_source_;
};

}  // namespace sotd::compiler
