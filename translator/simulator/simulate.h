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
  // At a break, one for each frame that outlives the simulation.
  std::vector<v1::ResumePoint> resume_points;
};

// Runs the entry to its end, or to a break before the first instruction that it cannot simulate.
// `earlier` are the entry's existing variants, which tell what numbers vary.
absl::StatusOr<Simulation> Simulate(const v1::Entry& entry, const std::vector<v1::Variant>& earlier,
                                    Knowledge& knowledge);

}  // namespace sotd::simulator
