#pragma once

// Works after the gradients of a region with derivatives. Paddle's higher rules give zeros to some
// tensors that no primitive's rule reaches, and nothing to others. An optimizer can tell zeros from
// nothing, so each backward is made to reach just what eager's does:
//
//   g = grad(relu(x @ w + b), x)    gives b zeros if Paddle's nodes lead there, and else nothing

#include <map>
#include <set>

#include "translator/compiler/autodiff/versions.h"

namespace sotd::compiler {

class Reach {
 public:
  // Both must outlive it.
  Reach(const sir::Graph& graph, const Versions& versions) : graph_(graph), versions_(versions) {}

  // Corrects the gradients that the backward of `output` gives to some of `sources`, which are
  // inputs and boundaries by their nodes. The backwards must come in order.
  void Follow(VersionId output, const std::map<NodeId, VersionId>& sources,
              std::map<NodeId, Term>& gradients);

 private:
  std::set<VersionId> InEager(VersionId output) const;

  const sir::Graph& graph_;
  const Versions& versions_;
  std::map<VersionId, std::set<VersionId>> reached_;  // From the boundaries so far.
};

}  // namespace sotd::compiler
