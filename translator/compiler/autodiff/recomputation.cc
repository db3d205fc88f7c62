#include "translator/compiler/autodiff/recomputation.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/helpers.h"
#include "translator/ops/forms.h"
#include "translator/ops/saves.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::Argument;
using Slots = std::map<sir::ValueId, uint32_t>;

// Costs, in elements stored. Forward stores a value of its own as it makes it, and often in place
// of another; an input takes a pass to copy.
constexpr int64_t kCopyCostPerElement = 8;
constexpr int64_t kCopyCostPerPass = 256;
// No chain of ops longer than this is run again to spare a checkpoint.
constexpr int64_t kLongestChain = 64;

Argument ListOf(const Shape& sizes) {
  Argument list = Argument::List({});
  for (const Size& size : sizes) list.items.push_back(Argument::Of(size));
  return list;
}

Argument ListOf(const Dims& axes) { return ListOf(Shape(axes.begin(), axes.end())); }

Argument NameOfDType(DType dtype) {
  return Argument::Of(Constant::Name("dtype." + std::string(sir::NameOf(dtype))));
}

std::set<sir::ValueId> ValuesAt(const sir::Op& op, const std::set<size_t>& positions) {
  std::set<sir::ValueId> values;
  for (const size_t position : positions) {
    values.insert(op.form.operands[position].id());
  }
  return values;
}

}  // namespace

// Writes the calls of one stretch. The graph's numbers keep their slots, so sizes keep their terms.
class Recomputer::Writer {
 public:
  Writer(const Recomputer& recomputer, SizeExpressions& expressions)
      : recomputer_(recomputer),
        graph_(recomputer.graph_),
        versions_(recomputer.versions_),
        expressions_(expressions),
        plan_(*result_.message.mutable_plan()) {
    plan_.set_slot_count(graph_.input_count);
  }

  Recomputation Run(const Stretch& stretch) && {
    const std::set<size_t> ops = recomputer_.OpsOf(stretch);
    RestoreOldValues(ops);
    const std::set<VersionId> decisive = recomputer_.DecisiveInputsOf(stretch);
    for (size_t i = 0; i < stretch.inputs.size(); ++i) {
      if (decisive.contains(stretch.inputs[i].version)) result_.decisive.push_back(i);
      v1::Recomputation::Input& input = AddInput();
      input.set_source(i);
      tracked_[stretch.inputs[i].version] = Unflattened(input.slot(), stretch.inputs[i]);
    }
    for (const size_t op : ops) Record(op);
    plan_.add_outputs(Flattened(tracked_.at(stretch.output.version), stretch.output));
    plan_.set_input_count(plan_.slot_count());
    return std::move(result_);
  }

 private:
  uint32_t AddSlot() {
    plan_.set_slot_count(plan_.slot_count() + 1);
    return plan_.slot_count() - 1;
  }

  v1::Recomputation::Input& AddInput() {
    v1::Recomputation::Input& input = *result_.message.add_inputs();
    input.set_slot(AddSlot());
    return input;
  }

  void AddNumber(sir::ValueId value) {
    if (!numbers_.insert(value).second) return;
    v1::Recomputation::Input& input = *result_.message.add_inputs();
    input.set_slot(value);
    if (graph_.values[value].scalar_type == sir::ScalarType::kFloat) {
      input.set_real(expressions_.RealInput(value));
    } else {
      input.set_integer(expressions_.Of(Size::Symbol(value, 0)));
    }
  }

  uint32_t IndexOfKept(uint32_t slot) {
    const auto [entry, is_new] = kept_indices_.try_emplace(slot, result_.kept.size());
    if (is_new) result_.kept.push_back(slot);
    return entry->second;
  }

  uint32_t Kept(uint32_t slot) {
    v1::Recomputation::Input& input = AddInput();
    input.set_kept(IndexOfKept(slot));
    return input.slot();
  }

  Argument HasChanged(VersionId id) {
    v1::Recomputation::Input& input = AddInput();
    input.set_has_changed(IndexOfKept(recomputer_.slots_.at(versions_.BaseOf(id))));
    return Argument::Value(input.slot());
  }

  // The arguments name slots.
  v1::LeafCall& AddCall(const std::string& callee, const std::vector<Argument>& arguments) {
    v1::LeafCall& call = *plan_.add_steps()->mutable_call();
    call.set_callee(callee);
    for (const Argument& argument : arguments) {
      argument.ForEachValue([&](sir::ValueId slot) {
        if (slot < graph_.input_count) AddNumber(slot);
      });
      argument.ToProto(call.add_arguments());
    }
    return call;
  }

  uint32_t Call(const std::string& callee, const std::vector<Argument>& arguments) {
    const uint32_t slot = AddSlot();
    AddCall(callee, arguments).mutable_result()->set_value(slot);
    return slot;
  }

  uint32_t Reshaped(uint32_t slot, const Shape& shape) {
    return Call("ops.reshape", {Argument::Value(slot), ListOf(shape)});
  }

  uint32_t Transposed(uint32_t slot, const Dims& permutation) {
    if (std::ranges::is_sorted(permutation)) return slot;
    return Call("ops.transpose", {Argument::Value(slot), ListOf(permutation)});
  }

  uint32_t Flattened(uint32_t slot, const GradientPort& port) {
    if (!port.flat_order) return slot;
    return Reshaped(Transposed(slot, *port.flat_order),
                    {CountOf(versions_[port.version].meta.shape)});
  }

  uint32_t Unflattened(uint32_t slot, const GradientPort& port) {
    if (!port.flat_order) return slot;
    const Shape shape = Permuted(versions_[port.version].meta.shape, *port.flat_order);
    return Transposed(Reshaped(slot, shape), Inverse(*port.flat_order));
  }

  // `elements` is a list, or one number for all.
  uint32_t Made(const sir::TensorMeta& meta, const Argument& elements) {
    const Argument dtype = NameOfDType(meta.dtype);
    const Argument place = Argument::Of(Constant::Name("Place.cpu"));
    if (elements.kind != Argument::Kind::kList) {
      return Call("ops.full", {ListOf(meta.shape), elements, dtype, place});
    }
    const Argument stops_gradient = Argument::Of(Constant::Bool(true));
    return Reshaped(Call(helpers::leaves::kTensorOf, {elements, dtype, place, stops_gradient}),
                    meta.shape);
  }

  // No op makes a NaN of ones, and zero is a valid index.
  uint32_t Placeholder(const sir::TensorMeta& meta) {
    return Made(meta, Argument::Of(Constant::Int(sir::IsFloat(meta.dtype) ? 1 : 0)));
  }

  // Calls `map` on each tensor's value, and puts the slot that it gives in that place.
  template <typename Map>
  void MapTensors(Argument& argument, const Map& map) {
    if (argument.is_value() && graph_.values[argument.value].meta) {
      argument.value = map(argument.value);
    }
    for (Argument& item : argument.items) MapTensors(item, map);
  }

  // Makes the op's own call, with placeholders for what `slots` lacks. Adds its results to `slots`.
  void Replay(size_t index, Slots& slots) {
    const sir::Op& op = graph_.ops[index];
    const Versions::ByValue& operands = versions_.OperandsOf(index);
    const auto operand = [&](sir::ValueId value) {
      if (slots.contains(value)) return slots[value];
      if (operands.contains(value)) {
        return slots[value] = Placeholder(versions_[operands.at(value)].meta);
      }
      const sir::TensorMeta meta = graph_.values[value].meta.value_or(sir::TensorMeta{});
      const auto known = op.known.find(value);
      return slots[value] = known == op.known.end() ? Placeholder(meta) : Made(meta, known->second);
    };
    if (ops::NeedsDraw(op) && !ops::Is(op, ops::Kind::kRecurrent)) {
      slots[op.results[0].value] =
          Call(helpers::leaves::kDrop,
               {Argument::Value(operand(op.form.operands[0].id())),
                Argument::Value(Kept(recomputer_.draws_.at(index))),
                Argument::Of(Constant::Float(op.form.as<ops::forms::Dropout>().p)),
                Argument::Of(Constant::Bool(op.form.as<ops::forms::Dropout>().upscale))});
      return;
    }
    std::vector<Argument> arguments = op.arguments;
    for (Argument& argument : arguments) MapTensors(argument, operand);
    Argument result = op.result;
    MapTensors(result, [&](sir::ValueId value) { return slots[value] = AddSlot(); });
    if (ops::NeedsDraw(op)) {
      arguments.insert(arguments.begin(), Argument::Value(Kept(recomputer_.draws_.at(index))));
    }
    v1::LeafCall& call =
        AddCall(ops::NeedsDraw(op) ? helpers::leaves::kRecur : op.callee, arguments);
    call.mutable_keywords()->Add(op.keywords.begin(), op.keywords.end());
    result.ToProto(call.mutable_result());
  }

  uint32_t Checkpoint(VersionId id) {
    const Version& version = versions_[id];
    if (version.is_argument() && !version.is_exposed) return Kept(recomputer_.slots_.at(id));
    const NodeId holder = recomputer_.HolderOf(id);
    result_.saved[result_.message.inputs_size()] = holder;
    uint32_t slot = AddInput().slot();
    std::vector<const Node*> views;
    for (NodeId view = recomputer_.nodes_[id]; view != holder; view = views.back()->operands[0]) {
      views.push_back(&recomputer_.primitives_[view]);
    }
    for (const Node* view : views | std::views::reverse) {
      slot = view->primitive == Primitive::kReshape
                 ? Reshaped(slot, view->shape)
                 : Transposed(slot, view->as<Permutation>().axes);
    }
    return Call("ops.cast", {Argument::Value(slot), NameOfDType(version.meta.dtype)});
  }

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
    if (!version.viewed || !version.op) return Kept(recomputer_.slots_.at(id));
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
  SizeExpressions& expressions_;
  Recomputation result_;
  v1::Plan& plan_;
  std::set<sir::ValueId> numbers_;
  std::map<uint32_t, uint32_t> kept_indices_;
  // The slots of tensors with the value that forward gave a version, and with its history.
  std::map<VersionId, uint32_t> old_;
  std::map<VersionId, uint32_t> tracked_;
};

std::set<size_t> Recomputer::OpsOf(const Stretch& stretch) const {
  std::set<size_t> ops;
  for (std::vector<VersionId> pending = {stretch.output.version}; !pending.empty();) {
    const std::optional<size_t> op = versions_[pending.back()].op;
    pending.pop_back();
    if (!op || !ops.insert(*op).second) continue;
    for (const auto& [value, id] : versions_.OperandsOf(*op)) {
      if (!versions_[id].meta.stop_gradient && !versions_[id].is_boundary) pending.push_back(id);
    }
  }
  return ops;
}

std::set<VersionId> Recomputer::DecisiveInputsOf(const Stretch& stretch) const {
  std::set<VersionId> reached;
  const std::set<size_t> ops = OpsOf(stretch);
  for (const size_t index : ops | std::views::reverse) {
    const sir::Op& op = graph_.ops[index];
    const std::set<sir::ValueId> decisive = ValuesAt(op, ops::SavesOf(op).decisive);
    const bool feeds_one = std::ranges::any_of(versions_.ResultsOf(index), [&](const auto& result) {
      return reached.contains(result.second);
    });
    for (const auto& [value, id] : versions_.OperandsOf(index)) {
      if (feeds_one || decisive.contains(value)) reached.insert(id);
    }
  }
  return reached;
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

NodeId Recomputer::HolderOf(VersionId id) const {
  NodeId node = nodes_[id];
  while (primitives_[node].primitive == Primitive::kReshape ||
         primitives_[node].primitive == Primitive::kTranspose) {
    node = primitives_[node].operands[0];
  }
  return node;
}

std::set<NodeId> Recomputer::ChooseCheckpoints(const std::vector<Stretch>& stretches,
                                               const std::set<NodeId>& saved) {
  std::set<VersionId> needed;
  for (const Stretch& stretch : stretches) {
    for (const size_t op : OpsOf(stretch)) needed.merge(OldValuesFor(op));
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
        if (!versions_[id].is_argument() || versions_[id].is_exposed) nodes.insert(HolderOf(id));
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
                         saved.contains(HolderOf(id)) || nodes.contains(HolderOf(id));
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
    const auto& [message, kept, decisive, saved] = recomputations[index];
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
