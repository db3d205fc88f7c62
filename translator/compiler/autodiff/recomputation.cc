#include "translator/compiler/autodiff/recomputation.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/helpers.h"
#include "translator/ops/saves.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::Argument;

// Costs, in elements stored. Forward stores a value of its own as it makes it, and often in place
// of another; an input takes a pass to copy.
constexpr int64_t kCopyCostPerElement = 8;
constexpr int64_t kCopyCostPerPass = 256;
// No chain of ops longer than this is run again to spare a checkpoint.
constexpr int64_t kLongestChain = 64;

std::set<sir::ValueId> ValuesAt(const sir::Op& op, const std::set<size_t>& positions) {
  std::set<sir::ValueId> values;
  for (const size_t position : positions) {
    values.insert(op.form.operands[position].id());
  }
  return values;
}

// The ops that the gradient passes through.
std::set<size_t> OpsOf(const Versions& versions, const Stretch& stretch) {
  std::set<size_t> ops;
  for (std::vector<VersionId> pending = {stretch.output.version}; !pending.empty();) {
    const std::optional<size_t> op = versions[pending.back()].op;
    pending.pop_back();
    if (!op || !ops.insert(*op).second) continue;
    for (const auto& [value, id] : versions.OperandsOf(*op)) {
      if (!versions[id].meta.stop_gradient && !versions[id].is_boundary) pending.push_back(id);
    }
  }
  return ops;
}

}  // namespace

// Writes the calls of one stretch.
class Recomputer::Writer : CallWriter {
 public:
  Writer(const Recomputer& recomputer, SizeExpressions& expressions)
      : CallWriter(recomputer.region_, expressions),
        recomputer_(recomputer),
        graph_(recomputer.graph_),
        versions_(recomputer.versions_) {}

  Recomputation Run(const Stretch& stretch) && {
    const std::set<size_t> ops = OpsOf(versions_, stretch);
    RestoreOldValues(ops);
    std::vector<uint32_t> outputs;
    for (size_t i = 0; i < stretch.inputs.size(); ++i) {
      v1::Recomputation::Input& input = AddInput();
      input.set_source(i);
      outputs.push_back(input.slot());
      tracked_[stretch.inputs[i].version] = Unflattened(input.slot(), stretch.inputs[i]);
    }
    for (const size_t op : ops) Record(op);
    outputs.insert(outputs.begin(), Flattened(tracked_.at(stretch.output.version), stretch.output));
    return std::move(*this).Finish(outputs);
  }

 private:
  void RestoreOldValues(const std::set<size_t>& ops) {
    std::set<VersionId> needed;
    for (const size_t op : ops) needed.merge(recomputer_.OldValuesFor(op));
    // Sources come earlier, so this meets them too.
    for (auto id = needed.rbegin(); id != needed.rend(); ++id) {
      if (recomputer_.checkpoints_.contains(*id)) continue;
      for (const VersionId source : recomputer_.SourcesOf(*id)) needed.insert(source);
    }
    for (const VersionId id : needed) {
      if (recomputer_.checkpoints_.contains(id)) {
        old_[id] = Checkpoint(id);
        continue;
      }
      const size_t op = versions_[id].op.value_or(0);
      Slots slots;
      for (const VersionId source : recomputer_.SourcesOf(id)) {
        const bool is_overwritten = versions_[source].value == versions_[id].value;
        const uint32_t slot = old_.at(source);
        slots[versions_[source].value] =
            is_overwritten ? Call("ops.assign", {Argument::Value(slot)}) : slot;
      }
      Replay(op, slots);
      old_[id] = slots.at(versions_[id].value);
    }
  }

  uint32_t Live(VersionId id) {
    const Version& version = versions_[id];
    if (!version.viewed || !version.op) return Kept(recomputer_.region_.slots.at(id));
    Slots slots;
    for (const auto& [value, operand] : versions_.OperandsOf(*version.op)) {
      slots[value] = operand == version.viewed ? Live(operand) : old_.at(operand);
    }
    Replay(*version.op, slots);
    return slots.at(version.value);
  }

  // Runs the op so that autograd records it.
  void Record(size_t index) {
    const sir::Op& op = graph_.ops[index];
    const ops::Saves saves = ops::SavesOf(op);
    const std::set<sir::ValueId> read = ValuesAt(op, saves.operands);
    const std::set<sir::ValueId> copied = ValuesAt(op, saves.copied);
    const Argument none = Argument::Of(Constant());
    const Argument no = Argument::Of(Constant::Bool(false));
    const Argument yes = Argument::Of(Constant::Bool(true));
    Slots slots;
    std::vector<std::vector<Argument>> overwrites;
    for (const auto& [value, id] : versions_.OperandsOf(index)) {
      const bool is_live = read.contains(value) && versions_[id].is_exposed;
      const bool is_old = copied.contains(value) || (read.contains(value) && !is_live);
      const uint32_t data = is_old    ? old_.at(id)
                            : is_live ? Live(id)
                                      : Placeholder(versions_[id].meta);
      const Argument copies = !is_live ? no : is_old ? yes : HasChanged(id);
      const Argument history = tracked_.contains(id) ? Argument::Value(tracked_[id]) : none;
      slots[value] = Call(helpers::leaves::kWithHistory, {Argument::Value(data), history, copies});
      if (is_live) {
        overwrites.push_back({Argument::Value(slots[value]),
                              is_old ? Argument::Value(Live(id)) : none, HasChanged(id)});
      }
    }
    Replay(index, slots);
    const Versions::ByValue& results = versions_.ResultsOf(index);
    for (const auto& [value, id] : results) {
      if (slots.contains(value) && !versions_[id].meta.stop_gradient) tracked_[id] = slots[value];
    }
    for (const size_t position : saves.results) {
      const VersionId id = results.at(op.results[position].value);
      const bool is_live = versions_[id].is_exposed;
      overwrites.push_back({Argument::Value(slots.at(versions_[id].value)),
                            Argument::Value(is_live ? Live(id) : old_.at(id)),
                            is_live ? HasChanged(id) : no});
    }
    for (const std::vector<Argument>& each : overwrites) AddCall(helpers::leaves::kOverwrite, each);
  }

  const Recomputer& recomputer_;
  const sir::Graph& graph_;
  const Versions& versions_;
  // The slots of tensors with the value that forward gave a version, and with its history.
  std::map<VersionId, uint32_t> old_;
  std::map<VersionId, uint32_t> tracked_;
};

std::vector<uint32_t> DecisiveInputsOf(const LoweredRegion& region, const Stretch& stretch) {
  std::set<VersionId> reached;
  const std::set<size_t> ops = OpsOf(region.versions, stretch);
  for (const size_t index : ops | std::views::reverse) {
    const sir::Op& op = region.graph.ops[index];
    const std::set<sir::ValueId> decisive = ValuesAt(op, ops::SavesOf(op).decisive);
    const bool feeds_one =
        std::ranges::any_of(region.versions.ResultsOf(index),
                            [&](const auto& result) { return reached.contains(result.second); });
    for (const auto& [value, id] : region.versions.OperandsOf(index)) {
      if (feeds_one || decisive.contains(value)) reached.insert(id);
    }
  }
  std::vector<uint32_t> inputs;
  for (size_t i = 0; i < stretch.inputs.size(); ++i) {
    if (reached.contains(stretch.inputs[i].version)) inputs.push_back(i);
  }
  return inputs;
}

std::set<VersionId> Recomputer::OldValuesFor(size_t index) const {
  const sir::Op& op = graph_.ops[index];
  const ops::Saves saves = ops::SavesOf(op);
  const Versions::ByValue& operands = versions_.OperandsOf(index);
  std::set<VersionId> old;
  for (const sir::ValueId value : ValuesAt(op, saves.copied)) old.insert(operands.at(value));
  for (const sir::ValueId value : ValuesAt(op, saves.operands)) {
    const Version* version = &versions_[operands.at(value)];
    if (!version->is_exposed) old.insert(operands.at(value));
    // A live view is made again, at the positions that forward took.
    for (; version->is_exposed && version->viewed; version = &versions_[*version->viewed]) {
      for (const auto& [_, id] : versions_.OperandsOf(version->op.value_or(0))) {
        if (id != version->viewed) old.insert(id);
      }
    }
  }
  for (const size_t position : saves.results) {
    const VersionId id = versions_.ResultsOf(index).at(op.results[position].value);
    if (!versions_[id].is_exposed) old.insert(id);
  }
  return old;
}

std::vector<VersionId> Recomputer::SourcesOf(VersionId id) const {
  const size_t index = versions_[id].op.value_or(0);
  const sir::Op& op = graph_.ops[index];
  std::vector<VersionId> sources;
  for (const auto& [value, operand] : versions_.OperandsOf(index)) {
    // No result depends on the running statistics that batch norm writes.
    if (op.form.in_place || std::ranges::count(op.writes, value) == 0) sources.push_back(operand);
  }
  return sources;
}

std::set<NodeId> Recomputer::ChooseCheckpoints(const std::vector<Stretch>& stretches,
                                               const std::set<NodeId>& saved) {
  std::set<VersionId> needed;
  for (const Stretch& stretch : stretches) {
    for (const size_t op : OpsOf(versions_, stretch)) needed.merge(OldValuesFor(op));
  }
  std::vector<int64_t> costs(versions_.size());
  std::vector<bool> is_best_stored(versions_.size(), true);
  std::vector<bool> is_restored(versions_.size());
  std::set<NodeId> nodes;
  const auto restore = [&](VersionId root) {
    for (std::vector<VersionId> pending = {root}; !pending.empty();) {
      const VersionId id = pending.back();
      pending.pop_back();
      if (is_restored[id]) continue;
      is_restored[id] = true;
      if (is_best_stored[id]) {
        costs[id] = 0;
        checkpoints_.insert(id);
        if (!versions_[id].is_argument() || versions_[id].is_exposed)
          nodes.insert(region_.HolderOf(id));
      } else {
        for (const VersionId source : SourcesOf(id)) pending.push_back(source);
      }
    }
  };
  for (VersionId id = 0; id < versions_.size(); ++id) {
    const Version& version = versions_[id];
    if (version.term.builder == nullptr) continue;  // A result that its lowering leaves out.
    const int64_t size = std::min(Typical(CountOf(version.meta.shape)), int64_t{1} << 40);
    const bool is_free = (version.is_argument() && !version.is_exposed) ||
                         saved.contains(region_.HolderOf(id)) ||
                         nodes.contains(region_.HolderOf(id));
    costs[id] = is_free ? 0 : version.op ? size : size * kCopyCostPerElement + kCopyCostPerPass;
    if (version.op) {
      int64_t again = size / kLongestChain;
      for (const VersionId source : SourcesOf(id)) again += costs[source];
      is_best_stored[id] = costs[id] <= again;
      costs[id] = std::min(costs[id], again);
    }
    if (needed.contains(id)) restore(id);
  }
  return nodes;
}

Recomputation Recomputer::Write(const Stretch& stretch, SizeExpressions& expressions) const {
  return Writer(*this, expressions).Run(stretch);
}

absl::Status Verify(const Graph& graph, const std::vector<Recomputation>& recomputations) {
  for (const Recomputation& recomputation : recomputations) {
    for (const auto& [input, node] : recomputation.saved) {
      if (input < recomputation.message.inputs_size() && node < graph.size()) continue;
      return absl::InternalError(
          absl::StrCat("checkpoint n", node, " is no node, or feeds nothing"));
    }
  }
  return absl::OkStatus();
}

std::string Dump(const std::vector<Recomputation>& recomputations) {
  const auto append = [](std::string* out, const v1::Argument& argument) {
    *out += Argument::FromProto(argument).ToString();
  };
  std::string text;
  for (size_t index = 0; index < recomputations.size(); ++index) {
    const auto& [message, kept, saved, is_derivable] = recomputations[index];
    absl::StrAppend(&text, "backward ", index, "\n");
    for (const auto& [input, node] : saved) {
      absl::StrAppend(&text, "%", message.inputs(input).slot(), " = checkpoint n", node, "\n");
    }
    for (const v1::Step& step : message.plan().steps()) {
      append(&text, step.call().result());
      absl::StrAppend(&text, " = ", step.call().callee(), "(",
                      absl::StrJoin(step.call().arguments(), ", ", append), ")\n");
    }
  }
  return text;
}

}  // namespace sotd::compiler
