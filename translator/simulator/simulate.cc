#include "translator/simulator/simulate.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "translator/simulator/machine/entry.h"
#include "translator/simulator/machine/machine.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/finalizers.h"
#include "translator/simulator/objects/libraries.h"
#include "translator/simulator/script/suspension.h"
#include "translator/simulator/script/writer.h"

namespace sotd::simulator {
namespace {

constexpr int kMaxAttempts = 16;

// Why an earlier attempt failed, and where the next must stop.
struct Restart {
  Interrupt cause;
  Tick stop_at;
};

// A library function that has added no op yet is better run whole: where it breaks once, it tends
// to break again. Returns the break point of the outermost such call, or else `point`.
Tick OutsideLibraries(Machine& m, Tick point) {
  for (auto frame = m.frames().rbegin(); frame != m.frames().rend(); ++frame) {
    if (!(*frame)->is_resumable) continue;
    if ((*frame)->called_at < 0 || (*frame)->ops_before != m.tensors().op_count() ||
        LibraryFileOf(m, (*frame)->code).empty()) {
      break;
    }
    point = std::min(point, (*frame)->called_at);
  }
  return point;
}

v1::Interruption Report(Machine& m, const Interrupt& cause) {
  v1::Interruption report;
  report.set_code(std::string(InfoOf(cause.reason).code));
  report.set_hint(std::string(InfoOf(cause.reason).hint));
  // A detail may quote the user's strings, which need not be valid text.
  report.set_detail(absl::CHexEscape(cause.detail.substr(0, 200)));
  for (const Frame* frame : m.frames()) {
    v1::Interruption::Frame& out = *report.add_frames();
    out.set_code_node(m.Locate(frame->code)->node);
    out.set_line(frame->instruction().position.value_or(bytecode::Position{}).line);
  }
  return report;
}

// `result` is null at a break.
Simulation Conclude(Machine& m, Value result, const std::optional<Restart>& restart) {
  Simulation simulation;
  ScriptWriter writer(m);
  writer.WriteEffects();
  if (result == nullptr && restart) {
    simulation.interruption = Report(m, restart->cause);
    simulation.script = writer.Finish(SuspendFrames(m, restart->cause.reason, writer));
  } else {
    simulation.script = writer.Finish(writer.Rebuild(result));
  }
  CheckReleases(m);
  simulation.resume_points = std::move(writer.points());
  simulation.graph = m.tensors().Finish(writer.graph_outputs(), simulation.graph_inputs);
  for (const uint32_t node : simulation.graph_inputs) {
    // The worker reports their values when it goes on after the break; see after_break.h.
    if (simulation.interruption && m.tensors().IsSizeNode(node)) {
      simulation.interruption->add_size_nodes(node);
    }
  }
  m.GuardAliasing();
  m.facts().ToProto(&simulation.guards);
  return simulation;
}

Simulation FallBack(Machine& m, const Interrupt& cause) {
  Simulation simulation;
  m.facts().LiftLimit();
  simulation.interruption = Report(m, cause);
  m.facts().ToProto(&simulation.guards);
  return simulation;
}

// Throws Interrupt if it cannot get to the end, or to where it was told to stop.
Simulation Attempt(Machine& m, const v1::Entry& entry, const std::optional<Restart>& restart) {
  try {
    return Conclude(m, RunEntry(m, entry), restart);
  } catch (const Stopped&) {
    const Tick outside = OutsideLibraries(m, m.safepoint());
    if (outside == m.safepoint() || !restart) return Conclude(m, nullptr, restart);
    throw Interrupt{restart->cause.reason, restart->cause.detail, outside};
  } catch (const Raised& raised) {
    Refuse(Reason::kRaises, DescribeType(m, raised.exception));
  }
}

// Such a function often fills a cache, once.
bool AssignsGlobal(const Frame* frame) {
  return std::ranges::any_of(frame->decoded->instructions, [](const bytecode::Instruction& each) {
    return each.opcode == bytecode::Opcode::kStoreGlobal;
  });
}

// Whether the facts of a failed attempt are the cause of the break. Without them, one call with a
// bad shape would make all later calls break there too. What a rolled-back callee merely read is
// dropped, unless it may not come this way again. Only an entry's first variant bets on that.
bool FactsAreTheCause(const Machine& m, const Interrupt& interrupt, Tick point, bool is_first) {
  constexpr std::array kPassing = {Reason::kRaises, Reason::kUnsupportedOp, Reason::kImport,
                                   Reason::kColdCache};
  if (std::ranges::count(kPassing, interrupt.reason) > 0) return true;
  if (is_first && std::ranges::any_of(m.frames(), AssignsGlobal)) return true;
  return point == m.safepoint() && !m.frames().empty() && m.frames().back()->is_resumable &&
         !m.frames().back()->instruction().in_handler;
}

Simulation SimulateOrThrow(const v1::Entry& entry, const std::vector<v1::Variant>& earlier,
                           Knowledge& knowledge) {
  History history(knowledge);
  for (const v1::Variant& variant : earlier) history.Add(variant.guards());
  std::optional<Restart> restart;
  Facts kept(knowledge, history);
  for (int attempt = 1;; ++attempt) {
    Facts facts = kept;
    Machine m(facts, restart ? std::optional(restart->stop_at) : std::nullopt);
    try {
      return Attempt(m, entry, restart);
    } catch (const Interrupt& interrupt) {
      if (InfoOf(interrupt.reason).falls_back) return FallBack(m, interrupt);
      Tick point = -1;
      try {
        point = interrupt.at ? *interrupt.at : OutsideLibraries(m, m.safepoint());
      } catch (const Interrupt& out_of_budget) {
        return FallBack(m, out_of_budget);
      }
      const bool gains_ground = !restart || point < restart->stop_at;
      if (point < 0 || !gains_ground) return FallBack(m, interrupt);
      if (attempt == kMaxAttempts) {
        return FallBack(m, {Reason::kBudget, absl::StrCat("more than ", kMaxAttempts,
                                                          " attempts to stop short of a break")});
      }
      if (FactsAreTheCause(m, interrupt, point, earlier.empty())) kept = facts;
      restart = {interrupt, point};
    }
  }
}

}  // namespace

absl::StatusOr<Simulation> Simulate(const v1::Entry& entry, const std::vector<v1::Variant>& earlier,
                                    Knowledge& knowledge) {
  try {
    return SimulateOrThrow(entry, earlier, knowledge);
  } catch (const Abort& abort) {
    return abort.status;
  } catch (const Interrupt& interrupt) {
    return absl::InternalError("a simulation could not be wound up: " + interrupt.detail);
  } catch (const std::exception& error) {
    // Answers that contradict each other can get past the checks of a model.
    return absl::InvalidArgumentError(std::string("the worker's answers make no sense: ") +
                                      error.what());
  }
}

}  // namespace sotd::simulator
