#include "translator/backends/replay_plan.h"

#include <algorithm>
#include <utility>

#include "base/helpers.h"
#include "translator/ops/traits.h"
#include "translator/sir/aliases.h"

namespace sotd::compiler {
namespace {

void CollectSlots(const v1::Argument& argument, std::vector<uint32_t>& slots) {
  if (argument.has_value()) slots.push_back(argument.value());
  for (const v1::Argument::Items* group :
       {&argument.list(), &argument.tuple(), &argument.slice()}) {
    for (const v1::Argument& item : group->items()) CollectSlots(item, slots);
  }
}

// The slots that a step reads or fills.
std::vector<uint32_t> SlotsOfStep(const v1::Step& step) {
  std::vector<uint32_t> slots;
  for (const v1::Argument& argument : step.call().arguments()) CollectSlots(argument, slots);
  CollectSlots(step.call().result(), slots);
  for (const v1::Region::Input& input : step.region().inputs()) slots.push_back(input.slot());
  for (const v1::Region::Output& output : step.region().outputs()) slots.push_back(output.slot());
  for (const v1::Region::GradientChange& change : step.region().gradient_changes())
    slots.push_back(change.holder());
  if (step.has_backward()) {
    const v1::Backward& backward = step.backward();
    slots.push_back(backward.output());
    slots.insert(slots.end(), backward.inputs().begin(), backward.inputs().end());
    slots.insert(slots.end(), backward.read().begin(), backward.read().end());
  }
  slots.insert(slots.end(), step.tie().slots().begin(), step.tie().slots().end());
  if (step.has_view()) slots.insert(slots.end(), {step.view().base(), step.view().slot()});
  if (step.has_dropout_mask()) slots.push_back(step.dropout_mask().slot());
  if (step.has_random_floats()) slots.push_back(step.random_floats().slot());
  return slots;
}

void AppendCall(const sir::Op& op, v1::Plan& plan) {
  v1::LeafCall& call = *plan.add_steps()->mutable_call();
  call.set_callee(op.callee);
  for (const sir::Argument& argument : op.arguments) argument.ToProto(call.add_arguments());
  for (const std::string& keyword : op.keywords) call.add_keywords(keyword);
  op.result.ToProto(call.mutable_result());
}

using sir::Argument;

Argument ListOf(const sir::Shape& sizes) {
  Argument list = Argument::List({});
  for (const sir::Size& size : sizes) list.items.push_back(Argument::Of(size));
  return list;
}

// A result, its dtype and its shape.
std::vector<Argument> Forecast(const sir::Result& result) {
  const Constant dtype = Constant::Name("dtype." + std::string(sir::NameOf(result.meta.dtype)));
  return {Argument::Value(result.value), Argument::Of(dtype), ListOf(result.meta.shape)};
}

// The calls that check what inference said of the results, since later steps rely on it.
void AppendExpectations(const sir::Op& op, v1::Plan& plan) {
  for (const sir::Result& result : op.results) {
    if (!result.is_new) continue;
    sir::Op call = {helpers::leaves::kExpect, Forecast(result)};
    call.arguments.insert(call.arguments.begin(), Argument::Of(Constant::Text(op.callee)));
    AppendCall(call, plan);
  }
}

// Those that can be checked once the op has learned its sizes.
sir::Shape RequirementsAfter(const sir::Graph& graph, const sir::Op& op) {
  sir::Shape requirements;
  for (const sir::LearnedSize& size : op.learned) {
    std::ranges::copy_if(graph.requirements, std::back_inserter(requirements),
                         [&](const sir::Size& each) {
                           return sir::LatestLearned(each, graph.values) == size.symbol;
                         });
  }
  return requirements;
}

// The calls that read the sizes which the op learns, and check what its rule made of such sizes.
void AppendLearning(const sir::Graph& graph, const sir::Op& op, v1::Plan& plan) {
  for (const sir::LearnedSize& size : op.learned) {
    AppendCall({.callee = helpers::leaves::kSizeOf,
                .arguments = {Argument::Value(size.tensor), Argument::Of(size.axis),
                              Argument::Of(size.unit)},
                .result = Argument::Value(size.symbol)},
               plan);
  }
  sir::Op check = {helpers::leaves::kCheckSizes, {ListOf(RequirementsAfter(graph, op))}};
  for (const sir::Result& result : op.results) {
    if (result.is_new) check.arguments.push_back(Argument::Tuple(Forecast(result)));
  }
  if (check.arguments.size() > 1) AppendCall(check, plan);
}

}  // namespace

std::set<sir::ValueId> FrozenInputsOf(const sir::Graph& graph, bool are_written) {
  const sir::Aliases aliases(graph);
  std::set<sir::ValueId> written;
  for (const sir::Op& op : graph.ops) {
    for (const sir::ValueId value : op.writes) written.merge(aliases.OwnersOf(value));
  }
  std::set<sir::ValueId> inputs;
  for (sir::ValueId id = 0; id < graph.input_count; ++id) {
    if (graph.values[id].is_frozen && written.contains(id) == are_written) inputs.insert(id);
  }
  return inputs;
}

PlanBuilder::PlanBuilder(const sir::Graph& graph)
    : graph_(graph), part_savers_(OpsThatSaveParts(graph)) {
  plan_.set_input_count(graph.input_count);
  plan_.set_slot_count(graph.values.size());
  plan_.set_op_count(graph.ops.size());
  plan_.mutable_outputs()->Add(graph.outputs.begin(), graph.outputs.end());
  for (const sir::ValueId input : FrozenInputsOf(graph, /*are_written=*/true))
    plan_.add_rewritten(input);
}

void PlanBuilder::AddCall(size_t index) {
  const sir::Op& op = graph_.ops[index];
  const bool saves_part = part_savers_.contains(index);
  if (saves_part) {
    const uint32_t slot = AddSlot();
    plan_.mutable_undo()->add_parts(slot);
    AppendCall({.callee = helpers::leaves::kSavePart,
                .arguments = {Argument::Value(op.writes[0]), *op.subscript},
                .result = Argument::Value(slot)},
               plan_);
  }
  AppendCall(op, plan_);
  if (op.has_learned_sizes) {
    AppendLearning(graph_, op, plan_);
  } else if (op.is_inferred) {
    AppendExpectations(op, plan_);
  }
  step_ops_.push_back({plan_.steps_size() - 1, {index}, saves_part});
}

void PlanBuilder::AddCount(size_t index) {
  const sir::Op& op = graph_.ops[index];
  const auto [mask, repeats] = ops::CountedBy(op);
  const sir::LearnedSize& size = op.learned.at(0);
  AppendCall({.callee = helpers::leaves::kCountOf,
              .arguments = {Argument::Value(mask), Argument::Of(repeats), Argument::Of(size.unit)},
              .result = Argument::Value(size.symbol)},
             plan_);
  if (const sir::Shape requirements = RequirementsAfter(graph_, op); !requirements.empty())
    AppendCall({helpers::leaves::kCheckSizes, {ListOf(requirements)}}, plan_);
}

v1::Region* PlanBuilder::AddRegion(std::vector<size_t> ops, uint32_t op_count) {
  step_ops_.push_back({plan_.steps_size(), std::move(ops)});
  return AddStep(op_count)->mutable_region();
}

v1::Step* PlanBuilder::AddStep(uint32_t op_count) {
  Spare(op_count);
  return plan_.add_steps();
}

uint32_t PlanBuilder::AddSlot() {
  plan_.set_slot_count(plan_.slot_count() + 1);
  return plan_.slot_count() - 1;
}

v1::Plan PlanBuilder::Finish() && {
  PlanUndo(graph_, step_ops_, plan_);
  // The caller holds the inputs, so releasing them would free nothing.
  std::vector<bool> live(plan_.slot_count());
  std::fill_n(live.begin(), plan_.input_count(), true);
  for (const uint32_t slot : plan_.outputs()) live[slot] = true;
  for (const uint32_t slot : plan_.undo().parts()) live[slot] = true;
  for (sir::ValueId id = 0; id < graph_.values.size(); ++id) {
    if (graph_.values[id].is_learned) live[id] = true;  // Sizes read it.
  }
  // Paddle's higher rule for silu loses a term once the root of an earlier `grad` has been freed.
  std::vector<uint32_t> roots;
  for (const v1::Step& step : plan_.steps()) {
    if (step.call().callee() == helpers::leaves::kGradients)
      CollectSlots(step.call().arguments(0), roots);
  }
  for (const uint32_t slot : roots) live[slot] = true;
  for (int index = plan_.steps_size(); index-- > 0;) {
    v1::Step& step = *plan_.mutable_steps(index);
    for (const uint32_t slot : SlotsOfStep(step)) {
      if (!live[slot]) step.add_released(slot);
      live[slot] = true;
    }
  }
  return std::move(plan_);
}

v1::Plan BuildReplayPlan(const sir::Graph& graph) {
  PlanBuilder builder(graph);
  for (size_t index = 0; index < graph.ops.size(); ++index) builder.AddCall(index);
  return std::move(builder).Finish();
}

}  // namespace sotd::compiler
