#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/translation.pb.h"
#include "translator/simulator/facts/knowledge.h"
#include "translator/simulator/script/script.h"
#include "translator/sir/graph.h"

namespace sotd::simulator {

// What one call does, for every call that passes the guards.
struct Simulation {
  v1::Guards guards;
  std::optional<sir::Graph> graph;
  std::vector<uint32_t> graph_inputs;  // Guard nodes.
  std::optional<Script> script;        // Unset if the call falls back.
  std::optional<v1::Interruption> interruption;
  std::vector<v1::ResumePoint> resume_points;  // Where each frame that outlives it stands.
};

// Runs the entry as far as it can. When that ends at an instruction which it cannot simulate, it
// runs again and stops short of it, so a failed attempt leaves no op or write behind, and no guard
// but those on the cause of the break.
absl::StatusOr<Simulation> Simulate(const v1::Entry& entry, const std::vector<v1::Variant>& earlier,
                                    Knowledge& knowledge);

}  // namespace sotd::simulator
