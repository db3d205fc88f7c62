#include "translator/compiler/autodiff/rerun.h"

#include <algorithm>
#include <utility>

#include "base/helpers.h"
#include "translator/ops/saves.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

// Whether a `grad` through the op could be expanded, and its call simulated.
bool IsDerivable(const sir::Op& op) {
  if (ops::NeedsDraw(op) || !op.writes.empty()) return false;
  return !ops::IsRecorded(op) || ops::SavesOf(op).decisive.empty() ||
         ops::Has(op, ops::kPairsGradients);
}

class RerunWriter : CallWriter {
 public:
  RerunWriter(const LoweredRegion& region, const Stretch& stretch, SizeExpressions& expressions)
      : CallWriter(region, expressions), region_(region), stretch_(stretch) {
    for (const GradientPort& port : stretch.inputs) sources_[port.version] = 0;
  }

  Recomputation Run() && {
    for (const size_t index : TakeInputs()) Rerun(index);
    SetGradMode(true);
    for (const std::vector<Argument>& each : overwrites_)
      AddCall(helpers::leaves::kOverwrite, each);
    std::vector<uint32_t> outputs = {
        Flattened(slots_.at(region_.versions[stretch_.output.version].value), stretch_.output)};
    for (const GradientPort& port : stretch_.inputs)
      outputs.push_back(Flattened(sources_.at(port.version), port));
    Recomputation rerun = std::move(*this).Finish(outputs);
    rerun.is_derivable = is_derivable_ && overwrites_.empty() && !stretch_.output.flat_order;
    for (const uint32_t input : stretch_.coordinates) {
      rerun.message.add_coordinates(input);
      rerun.message.set_output_columns(
          region_.versions[stretch_.output.version].meta.shape[1].hint());
    }
    return rerun;
  }

 private:
  // Gives the ops that must run. An output that has a node of its own serves as an input, unless a
  // `grad` passes through its op.
  std::set<size_t> TakeInputs() {
    std::set<size_t> ops;
    std::set<size_t> taped;
    std::set<VersionId, std::greater<>> needed = {stretch_.output.version};
    for (const auto& [id, slot] : sources_) needed.insert(id);
    for (const VersionId id : needed) {  // Operands come earlier, so it meets those that it adds.
      const Version& version = region_.versions[id];
      if (!version.op ||
          (version.is_output && sources_.contains(id) && !taped.contains(*version.op))) {
        const uint32_t slot = version.is_exposed ? Checkpoint(id) : Original(region_.slots.at(id));
        is_derivable_ &= !version.is_exposed;
        slots_[version.value] = slot;
        if (sources_.contains(id)) sources_[id] = slot;
        taken_.insert(id);
      } else if (ops.insert(*version.op).second) {
        const std::vector<size_t>& tape = region_.graph.ops[*version.op].tape;
        taped.insert(tape.begin(), tape.end());
        for (const auto& [value, operand] : region_.versions.OperandsOf(*version.op))
          needed.insert(operand);
      }
    }
    return ops;
  }

  void Rerun(size_t index) {
    const sir::Op& op = region_.graph.ops[index];
    is_derivable_ &= IsDerivable(op);
    SetGradMode(op.grad_enabled);
    const Versions::ByValue& results = region_.versions.ResultsOf(index);
    Slots taken;
    for (const auto& [value, id] : results) {
      if (taken_.contains(id)) taken[value] = slots_.at(value);
    }
    Replay(index, slots_);
    for (const size_t position : ops::SavesOf(op).results) {
      const VersionId id = results.at(op.results[position].value);
      if (!region_.versions[id].is_output) continue;
      overwrites_.push_back({Argument::Value(slots_.at(op.results[position].value)),
                             Argument::Value(Kept(region_.slots.at(id))), HasChanged(id)});
    }
    for (const auto& [value, id] : results) {
      if (taken_.contains(id)) {
        slots_[value] = taken.at(value);
      } else if (sources_.contains(id)) {
        sources_[id] = slots_[value] =
            Call(helpers::native::kRelayed, {Argument::Value(slots_.at(value))});
        is_derivable_ = false;
      }
    }
  }

  void SetGradMode(bool enabled) {
    if (std::exchange(grad_enabled_, enabled) != enabled)
      AddCall("core._set_has_grad", {Argument::Of(Constant::Bool(enabled))});
  }

  const LoweredRegion& region_;
  const Stretch& stretch_;
  Slots slots_;
  std::map<VersionId, uint32_t> sources_;          // The slot of each of the stretch's inputs.
  std::set<VersionId> taken_;                      // The versions that are not made again.
  std::vector<std::vector<Argument>> overwrites_;  // Of kept results that the caller can write.
  bool grad_enabled_ = true;
  bool is_derivable_ = true;
};

}  // namespace

Recomputation WriteRerun(const LoweredRegion& region, const Stretch& stretch,
                         SizeExpressions& expressions) {
  return RerunWriter(region, stretch, expressions).Run();
}

}  // namespace sotd::compiler
