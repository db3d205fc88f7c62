#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/translation.pb.h"
#include "translator/simulator/sources.h"
#include "translator/sir/graph.h"

namespace sotd {

struct Translation {
  v1::Variant variant;
  std::optional<sir::Graph> graph;  // The one that `variant.graph_digest` names.
};

// Simulates one entry and generates its variant. A break or a fallback is a variant too.
//
// `earlier` are the variants that the entry already has: a number that they guard with another
// value becomes a symbol. Fails with kInvalidArgument on malformed input, kUnimplemented on an
// unknown Python, or the worker's own error. Keeps no state, so any number may run at once.
absl::StatusOr<Translation> Translate(const v1::Environment& environment, const v1::Entry& entry,
                                      const std::vector<v1::Variant>& earlier, Worker& worker,
                                      Memo& memo);

}  // namespace sotd
