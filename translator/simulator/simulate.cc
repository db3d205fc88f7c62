// Drives a simulation, and restarts it to place a graph break.
//
// The machine cannot undo an instruction. So when it meets one that it cannot simulate, that
// attempt is thrown away, and a new one runs from the entry to an earlier safepoint, where the
// interpreter can take over. Simulation is deterministic, so a tick names the same moment in every
// attempt:
//
//   y = x * 2
//   n = y.item()  # Attempt 1 refuses somewhere inside this call. Attempt 2 stops just before it.
//
// The second attempt can fail too, as when a generator is live at the break and cannot be rebuilt.
// Each further one stops earlier. If no safepoint is left, the whole call falls back.

#include "translator/simulator/simulate.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "translator/ops/op_set.h"
#include "translator/simulator/machine/entry.h"
#include "translator/simulator/machine/interlude.h"
#include "translator/simulator/machine/machine.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/finalizers.h"
#include "translator/simulator/objects/libraries.h"
#include "translator/simulator/script/suspension.h"
#include "translator/simulator/script/writer.h"

namespace sotd::simulator {
namespace {

constexpr int kMaxAttempts = 16;
constexpr int kMostSuspendedRecursions = 16;
// Each branch on a random number doubles them, and breaks then cost less.
constexpr size_t kMostVariantsWithDraws = 4;

// Why an earlier attempt failed, and where the next must stop.
struct Restart {
  Interrupt cause;
  Tick stop_at;
  bool is_glance;
  std::vector<uint32_t> interlude;
};

// Moves a break out of the library functions that it lies in, to the outermost call that has
// recorded no op yet. Library code that breaks once tends to break again, and the interpreter runs
// it whole for the price of one break. Returns `safepoint` if the break cannot move.
Tick HoistOutOfLibraries(Machine& m, Tick safepoint) {
  for (auto frame = m.frames().rbegin(); frame != m.frames().rend(); ++frame) {
    if (!(*frame)->is_resumable) continue;
    if ((*frame)->called_at < 0 || (*frame)->ops_before != m.tensors().op_count() ||
        LibraryFileOf(m, (*frame)->code).empty()) {
      break;
    }
    safepoint = std::min(safepoint, (*frame)->called_at);
  }
  return safepoint;
}

// A recursion that breaks at every level would need a continuation for each depth. So past some
// depth, the break moves to the recursive call, which then starts afresh.
Tick HoistOutOfRecursion(Machine& m, Tick safepoint) {
  absl::flat_hash_map<const bytecode::Function*, int> depths;
  for (const Frame* frame : m.frames()) {
    if (++depths[frame->decoded] > kMostSuspendedRecursions && frame->is_resumable &&
        frame->called_at >= 0 && LibraryFileOf(m, frame->code).empty()) {
      return std::min(safepoint, frame->called_at);
    }
  }
  return safepoint;
}

Tick PlaceBreak(Machine& m) {
  return HoistOutOfRecursion(m, HoistOutOfLibraries(m, m.safepoint()));
}

// A continuation may have the rest of a training loop before it. So of that, the interpreter gets
// only the call in which an optimizer creates its state. Negative if it gets everything.
Tick PlaceFirstUse(const Machine& m, const v1::Entry& entry) {
  const auto callee =
      std::ranges::find_if(m.frames(), [](const Frame* frame) { return frame->called_at >= 0; });
  return entry.has_call() || callee == m.frames().end() ? -1 : (*callee)->called_at;
}

// Where the next attempt must stop. Negative if the whole call falls back.
Tick SafepointFor(Machine& m, const v1::Entry& entry, const Interrupt& interrupt) {
  if (interrupt.at) return *interrupt.at;
  if (interrupt.reason == Reason::kFirstUse) return PlaceFirstUse(m, entry);
  return InfoOf(interrupt.reason).falls_back ? -1 : PlaceBreak(m);
}

// Whether all that the interpreter does at the break is to jump, or to read the data of one tensor.
bool IsGlance(Machine& m, const Interrupt& interrupt, Tick safepoint) {
  constexpr int kMostOperands = 3;  // Of `float(x)`.
  if (interrupt.reason == Reason::kGrowingLoop) return true;
  if (interrupt.reason != Reason::kBranchOnTensor && interrupt.reason != Reason::kTensorData)
    return false;
  const auto is_entered = [&](const Frame* frame) { return frame->called_at >= safepoint; };
  const auto callee = std::ranges::find_if(m.frames(), is_entered);
  if (interrupt.at || callee == m.frames().begin()) return false;
  const Frame& frame = *callee[-1];
  const auto is_of_library = [&](const Frame* each) {
    return !LibraryFileOf(m, each->code).empty();
  };
  return frame.is_resumable && !frame.instruction().in_handler &&
         EffectOf(frame.instruction()).pops <= kMostOperands &&
         std::all_of(callee, m.frames().end(), is_of_library) &&
         (callee == m.frames().end() || (*callee)->decoded->argument_count == 1);
}

// What the user is told: the reason, and the stack of simulated frames.
v1::Interruption ReportOf(Machine& m, const Interrupt& cause) {
  v1::Interruption report;
  report.set_code(std::string(InfoOf(cause.reason).code));
  report.set_hint(std::string(InfoOf(cause.reason).hint));
  // A detail may quote the user's strings, which need not be valid text.
  report.set_detail(absl::CHexEscape(cause.detail.substr(0, 200)));
  for (const Frame* frame : m.frames()) {
    v1::Interruption::Frame& out = *report.add_frames();
    out.set_code_node(m.Locate(frame->code)->node);
    const bytecode::Position place = frame->instruction().position.value_or(bytecode::Position{});
    out.set_line(place.line);
    if (place.end_line == place.line && place.column >= 0) {
      out.set_column(place.column);
      out.set_end_column(place.end_column);
    }
  }
  return report;
}

// Turns the machine's final state into guards, a graph and a script. `result` is null at a break.
Simulation Conclude(Machine& m, Value result, const std::optional<Restart>& restart) {
  m.tensors().CheckReadings();
  Simulation simulation;
  ScriptWriter writer(m);
  writer.WriteEffects();
  if (result == nullptr && restart) {
    simulation.interruption = ReportOf(m, restart->cause);
    simulation.interruption->set_is_glance(restart->is_glance);
    NoteLearnedAxes(m, *simulation.interruption);
    simulation.script =
        writer.Finish(SuspendFrames(m, restart->cause.reason, restart->interlude, writer));
  } else {
    simulation.script = writer.Finish(writer.Rebuild(result));
  }
  // The order matters: each of the calls below can add guards, so those are written out last.
  CheckReleases(m);
  simulation.resume_points = std::move(writer.points());
  simulation.graph = m.tensors().Finish(writer.graph_outputs(), simulation.graph_inputs);
  if (simulation.graph && simulation.interruption && simulation.interruption->is_glance())
    simulation.graph->is_handed_on = ops::HasAppends(*simulation.graph);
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

// A variant with guards and no code: the calls that pass them run in the interpreter.
Simulation FallBack(Machine& m, const Interrupt& cause) {
  Simulation simulation;
  m.facts().LiftLimit();
  simulation.interruption = ReportOf(m, cause);
  m.facts().ToProto(&simulation.guards);
  return simulation;
}

// Runs to the end, or to where `restart` says. Throws Interrupt if it must stop earlier than that.
Simulation Attempt(Machine& m, const v1::Entry& entry, const std::optional<Restart>& restart) {
  m.tensors().set_misjudgements(entry.misjudgements());
  try {
    return Conclude(m, RunEntry(m, entry), restart);
  } catch (const Stopped&) {
    // The restart's safepoint may lie in other frames than its cause did, so it may move too.
    const Tick hoisted = PlaceBreak(m);
    if (hoisted == m.safepoint() || !restart) return Conclude(m, nullptr, restart);
    throw Interrupt{restart->cause.reason, restart->cause.detail, hoisted};
  } catch (const Interrupt&) {
    m.tensors().CheckReadings();
    throw;
  } catch (const Raised& raised) {
    Refuse(Reason::kRaises, DescribeType(m, raised.exception));
  }
}

// Whether the break at which the machine has stopped gets an interlude, in one more attempt.
bool AddInterlude(Machine& m, Restart& restart) {
  if (!restart.interlude.empty()) return false;
  Interlude found = FindInterlude(m, restart.cause.reason, restart.is_glance);
  if (found.instructions.empty()) return false;
  // The break has moved to where a view is made, from a read that the interpreter now gets to.
  if (restart.cause.reason == Reason::kLiveObject && found.reads_tensor)
    restart.cause = {Reason::kTensorData};
  restart.is_glance = false;
  restart.interlude = std::move(found.instructions);
  return true;
}

// A function that assigns a global often fills a cache, and takes another path from then on.
bool AssignsGlobal(const Frame* frame) {
  return std::ranges::any_of(frame->decoded->instructions, [](const bytecode::Instruction& each) {
    return each.opcode == bytecode::Opcode::kStoreGlobal;
  });
}

// Whether the next attempt inherits the guards of the one that failed.
//
// A break is sound without them, since the interpreter does the rest. They decide which later calls
// share the break. With too few, one call with a bad shape makes all good ones break there too.
// With too many, a change in what the interpreted code reads causes a needless translation.
bool KeepsGuards(const Machine& m, const Interrupt& interrupt, Tick safepoint,
                 bool is_first_variant) {
  // These depend on the arguments or on a state that passes, so another call may get further.
  constexpr std::array kTransient = {Reason::kRaises, Reason::kUnsupportedOp, Reason::kImport,
                                     Reason::kColdCache, Reason::kFirstUse};
  if (std::ranges::count(kTransient, interrupt.reason) > 0) return true;
  // Only once, or a function that assigns a global in every call would get a variant for each.
  if (is_first_variant && std::ranges::any_of(m.frames(), AssignsGlobal)) return true;
  // The break is at the very instruction that failed, so no guard is of a callee that was dropped.
  return safepoint == m.safepoint() && !m.frames().empty() && m.frames().back()->is_resumable &&
         !m.frames().back()->instruction().in_handler;
}

Simulation SimulateOrThrow(const v1::Entry& entry, const std::vector<v1::Variant>& earlier,
                           Knowledge& knowledge) {
  History history(knowledge);
  for (const v1::Variant& variant : earlier) history.Add(variant.guards());
  std::optional<Restart> restart;
  // What each attempt starts from.
  Facts kept(knowledge, history);
  for (int attempt = 1;; ++attempt) {
    Facts facts = kept;
    Machine m(facts, restart ? std::optional(restart->stop_at) : std::nullopt);
    if (earlier.size() >= kMostVariantsWithDraws) m.draws().Forbid();
    try {
      Simulation simulation = Attempt(m, entry, restart);
      if (!restart || !simulation.interruption || !AddInterlude(m, *restart)) return simulation;
    } catch (const Interrupt& interrupt) {
      Tick safepoint = -1;
      bool is_glance = false;
      try {
        safepoint = SafepointFor(m, entry, interrupt);
        is_glance = IsGlance(m, interrupt, safepoint);
      } catch (const Interrupt& out_of_budget) {
        return FallBack(m, out_of_budget);
      }
      const bool is_earlier = !restart || safepoint < restart->stop_at;
      if (safepoint < 0 || !is_earlier) return FallBack(m, interrupt);
      if (attempt >= kMaxAttempts) {
        return FallBack(m, {Reason::kBudget, absl::StrCat("more than ", kMaxAttempts,
                                                          " attempts to stop short of a break")});
      }
      if (KeepsGuards(m, interrupt, safepoint, earlier.empty())) kept = facts;
      restart = {interrupt, safepoint, is_glance};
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
    return absl::InternalError("a simulation could not be finished: " + interrupt.detail);
  } catch (const std::exception& error) {
    // Answers that contradict each other can get past the checks of a model.
    return absl::InvalidArgumentError(std::string("the worker's answers make no sense: ") +
                                      error.what());
  }
}

}  // namespace sotd::simulator
