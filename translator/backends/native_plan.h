#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/pipeline.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// A plan that lacks only its shared object, and what that must hold.
struct NativePlan {
  v1::Plan plan;
  std::vector<KernelSource> kernels;
};

// Returns nullopt if there is nothing to gain over replay. Equal arguments give equal bytes.
absl::StatusOr<std::optional<NativePlan>> BuildNativePlan(const sir::Graph& captured,
                                                          const v1::Target& worker,
                                                          const PipelineOptions& options);

}  // namespace sotd::compiler
