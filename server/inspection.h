#pragma once

#include "absl/status/statusor.h"
#include "sotd/v1/inspection.pb.h"
#include "sotd/v1/service.pb.h"
#include "translator/sir/graph.h"

namespace sotd::server {

// Kernels are generated anew, and not compiled, so the store need not keep their source.
absl::StatusOr<v1::Inspection> InspectGraph(const sir::Graph& graph, const v1::Client& client);

}  // namespace sotd::server
