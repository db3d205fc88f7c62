#include "translator/compiler/autodiff/call_writer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/helpers.h"
#include "translator/ops/forms.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::Argument;

Argument ListOf(const Shape& sizes) {
  Argument list = Argument::List({});
  for (const Size& size : sizes) list.items.push_back(Argument::Of(size));
  return list;
}

Argument ListOf(const Dims& axes) { return ListOf(Shape(axes.begin(), axes.end())); }

Argument NameOfDType(DType dtype) {
  return Argument::Of(Constant::Name("dtype." + std::string(sir::NameOf(dtype))));
}

// Calls `map` on each tensor's value, and puts the slot that it gives in that place.
template <typename Map>
void MapTensors(const sir::Graph& graph, Argument& argument, const Map& map) {
  if (argument.is_value() && graph.values[argument.value].meta) {
    argument.value = map(argument.value);
  }
  for (Argument& item : argument.items) MapTensors(graph, item, map);
}

}  // namespace

NodeId LoweredRegion::HolderOf(VersionId id) const {
  NodeId node = nodes[id];
  while (primitives[node].primitive == Primitive::kReshape ||
         primitives[node].primitive == Primitive::kTranspose) {
    node = primitives[node].operands[0];
  }
  return node;
}

CallWriter::CallWriter(const LoweredRegion& region, SizeExpressions& expressions)
    : region_(region),
      graph_(region.graph),
      versions_(region.versions),
      expressions_(expressions),
      plan_(*result_.message.mutable_plan()) {
  first_slot_ = graph_.input_count;
  for (sir::ValueId id = first_slot_; id < graph_.values.size(); ++id) {
    if (graph_.values[id].is_learned) first_slot_ = id + 1;
  }
  plan_.set_slot_count(first_slot_);
}

Recomputation CallWriter::Finish(const std::vector<uint32_t>& outputs) && {
  plan_.mutable_outputs()->Add(outputs.begin(), outputs.end());
  plan_.set_input_count(plan_.slot_count());
  return std::move(result_);
}

uint32_t CallWriter::AddSlot() {
  plan_.set_slot_count(plan_.slot_count() + 1);
  return plan_.slot_count() - 1;
}

v1::Recomputation::Input& CallWriter::AddInput() {
  v1::Recomputation::Input& input = *result_.message.add_inputs();
  input.set_slot(AddSlot());
  return input;
}

void CallWriter::AddNumber(sir::ValueId value) {
  if (!numbers_.insert(value).second) return;
  v1::Recomputation::Input& input = *result_.message.add_inputs();
  input.set_slot(value);
  if (graph_.values[value].scalar_type == sir::ScalarType::kFloat) {
    input.set_real(expressions_.RealInput(value));
  } else {
    input.set_integer(expressions_.Of(Size::Symbol(value, 0)));
  }
}

uint32_t CallWriter::IndexOfKept(uint32_t slot) {
  const auto [entry, is_new] = kept_indices_.try_emplace(slot, result_.kept.size());
  if (is_new) result_.kept.push_back(slot);
  return entry->second;
}

uint32_t CallWriter::Kept(uint32_t slot) {
  v1::Recomputation::Input& input = AddInput();
  input.set_kept(IndexOfKept(slot));
  return input.slot();
}

uint32_t CallWriter::Original(uint32_t slot) {
  v1::Recomputation::Input& input = AddInput();
  input.set_original(IndexOfKept(slot));
  return input.slot();
}

Argument CallWriter::HasChanged(VersionId id) {
  v1::Recomputation::Input& input = AddInput();
  input.set_has_changed(IndexOfKept(region_.slots.at(versions_.BaseOf(id))));
  return Argument::Value(input.slot());
}

v1::LeafCall& CallWriter::AddCall(const std::string& callee,
                                  const std::vector<Argument>& arguments) {
  v1::LeafCall& call = *plan_.add_steps()->mutable_call();
  call.set_callee(callee);
  for (const Argument& argument : arguments) {
    argument.ForEachValue([&](sir::ValueId slot) {
      if (slot < first_slot_) AddNumber(slot);
    });
    argument.ToProto(call.add_arguments());
  }
  return call;
}

uint32_t CallWriter::Call(const std::string& callee, const std::vector<Argument>& arguments) {
  const uint32_t slot = AddSlot();
  AddCall(callee, arguments).mutable_result()->set_value(slot);
  return slot;
}

uint32_t CallWriter::Reshaped(uint32_t slot, const Shape& shape) {
  return Call("ops.reshape", {Argument::Value(slot), ListOf(shape)});
}

uint32_t CallWriter::Transposed(uint32_t slot, const Dims& permutation) {
  if (std::ranges::is_sorted(permutation)) return slot;
  return Call("ops.transpose", {Argument::Value(slot), ListOf(permutation)});
}

uint32_t CallWriter::Flattened(uint32_t slot, const GradientPort& port) {
  if (!port.flat_order) return slot;
  return Reshaped(Transposed(slot, *port.flat_order),
                  {CountOf(versions_[port.version].meta.shape)});
}

uint32_t CallWriter::Unflattened(uint32_t slot, const GradientPort& port) {
  if (!port.flat_order) return slot;
  const Shape shape = Permuted(versions_[port.version].meta.shape, *port.flat_order);
  return Transposed(Reshaped(slot, shape), Inverse(*port.flat_order));
}

uint32_t CallWriter::Made(const sir::TensorMeta& meta, const Argument& elements) {
  const Argument dtype = NameOfDType(meta.dtype);
  const Argument place = Argument::Of(Constant::Name("Place.cpu"));
  if (elements.kind != Argument::Kind::kList) {
    return Call("ops.full", {ListOf(meta.shape), elements, dtype, place});
  }
  const Argument stops_gradient = Argument::Of(Constant::Bool(true));
  return Reshaped(Call(helpers::leaves::kTensorOf, {elements, dtype, place, stops_gradient}),
                  meta.shape);
}

uint32_t CallWriter::Placeholder(const sir::TensorMeta& meta) {
  return Made(meta, Argument::Of(Constant::Int(sir::IsFloat(meta.dtype) ? 1 : 0)));
}

void CallWriter::Replay(size_t index, Slots& slots) {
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
  if (ops::Is(op, ops::Kind::kRandomFloats)) {
    slots[op.results[0].value] = Kept(region_.draws.at(index));
    return;
  }
  if (ops::NeedsDraw(op) && !ops::Is(op, ops::Kind::kRecurrent)) {
    slots[op.results[0].value] =
        Call(helpers::leaves::kDrop,
             {Argument::Value(operand(op.form.operands[0].id())),
              Argument::Value(Kept(region_.draws.at(index))),
              Argument::Of(Constant::Float(op.form.as<ops::forms::Dropout>().p)),
              Argument::Of(Constant::Bool(op.form.as<ops::forms::Dropout>().upscale))});
    return;
  }
  std::vector<Argument> arguments = op.arguments;
  for (Argument& argument : arguments) MapTensors(graph_, argument, operand);
  Argument result = op.result;
  MapTensors(graph_, result, [&](sir::ValueId value) { return slots[value] = AddSlot(); });
  if (ops::NeedsDraw(op)) {
    arguments.insert(arguments.begin(), Argument::Value(Kept(region_.draws.at(index))));
  }
  v1::LeafCall& call = AddCall(ops::NeedsDraw(op) ? helpers::leaves::kRecur : op.callee, arguments);
  call.mutable_keywords()->Add(op.keywords.begin(), op.keywords.end());
  result.ToProto(call.mutable_result());
}

uint32_t CallWriter::Checkpoint(VersionId id) {
  const Version& version = versions_[id];
  if (version.is_argument() && !version.is_exposed) return Kept(region_.slots.at(id));
  const NodeId holder = region_.HolderOf(id);
  result_.saved[result_.message.inputs_size()] = holder;
  uint32_t slot = AddInput().slot();
  std::vector<const Node*> views;
  for (NodeId view = region_.nodes[id]; view != holder; view = views.back()->operands[0]) {
    views.push_back(&region_.primitives[view]);
  }
  for (const Node* view : views | std::views::reverse) {
    slot = view->primitive == Primitive::kReshape ? Reshaped(slot, view->shape)
                                                  : Transposed(slot, view->as<Permutation>().axes);
  }
  return Call("ops.cast", {Argument::Value(slot), NameOfDType(version.meta.dtype)});
}

}  // namespace sotd::compiler
