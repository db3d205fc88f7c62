#include "translator/pycode/translate.h"

#include "base/status_macros.h"
#include "translator/pycode/resume_code.h"
#include "translator/pycode/resume_points.h"
#include "translator/pycode/script_code.h"
#include "translator/simulator/simulate.h"

namespace sotd {
namespace {

absl::StatusOr<v1::ResumeCode> CachedResumeCode(const bytecode::Function& function,
                                                const v1::ResumePoint& point, Memo& memo) {
  const std::string key = CanonicalBytes(point);
  v1::ResumeCode code;
  const std::optional<std::string> stored = memo.Find(Memo::Shelf::kResume, key);
  if (stored && code.ParseFromString(*stored)) return code;
  ASSIGN_OR_RETURN(code, pycode::GenerateResumeCode(function, point));
  memo.Put(Memo::Shelf::kResume, key, CanonicalBytes(code));
  return code;
}

// The worker gets all that it needs to finish the call, in case the daemon is gone by then.
absl::Status AddResumeCode(const bytecode::Function& function, const v1::ResumePoint& step,
                           Memo& memo, v1::Variant& variant) {
  ASSIGN_OR_RETURN(std::vector<v1::ResumePoint> points, pycode::SuccessorsOf(function, step));
  points.insert(points.begin(), step);
  for (const v1::ResumePoint& point : points) {
    ASSIGN_OR_RETURN(*variant.add_resume_code(), CachedResumeCode(function, point, memo));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Translation> Translate(const v1::Environment& environment, const v1::Entry& entry,
                                      const std::vector<v1::Variant>& earlier, Worker& worker,
                                      Memo& memo) {
  ASSIGN_OR_RETURN(const bytecode::Dialect* dialect,
                   bytecode::FindDialect(environment.python_magic()));
  simulator::Knowledge knowledge(*dialect, worker, memo);
  ASSIGN_OR_RETURN(simulator::Simulation simulation,
                   simulator::Simulate(entry, earlier, knowledge));

  Translation translation = {.graph = std::move(simulation.graph)};
  v1::Variant& variant = translation.variant;
  *variant.mutable_guards() = std::move(simulation.guards);
  if (simulation.interruption) *variant.mutable_interruption() = *simulation.interruption;
  if (translation.graph) {
    variant.set_graph_digest(sir::DigestOf(*translation.graph));
    variant.mutable_graph_inputs()->Add(simulation.graph_inputs.begin(),
                                        simulation.graph_inputs.end());
  }
  if (simulation.script) {
    ASSIGN_OR_RETURN(*variant.mutable_code(),
                     pycode::GenerateScriptCode(*dialect, *simulation.script));
    variant.mutable_code_inputs()->Add(simulation.script->facts.begin(),
                                       simulation.script->facts.end());
  }
  for (const v1::ResumePoint& step : simulation.resume_points) {
    RETURN_IF_ERROR(
        AddResumeCode(knowledge.CodeWithDigest(step.code_digest()), step, memo, variant));
  }
  return translation;
}

}  // namespace sotd
