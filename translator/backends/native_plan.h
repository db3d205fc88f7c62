#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/plan.pb.h"
#include "translator/compiler/pipeline.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// A plan that lacks only its shared object, and how to make that.
struct NativePlan {
  v1::Plan plan;
  std::string source;  // C++ that includes no header, and holds no text from the request.
  std::vector<std::string> compiler_flags;  // All that g++ needs, but for the two file names.
};

// Returns nullopt if there is nothing to gain over replay. Equal arguments give equal bytes.
absl::StatusOr<std::optional<NativePlan>> BuildNativePlan(const sir::Graph& captured,
                                                          const v1::Target& worker,
                                                          const PipelineOptions& options);

}  // namespace sotd::compiler
