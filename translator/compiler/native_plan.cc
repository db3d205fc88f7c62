#include "translator/compiler/native_plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/compiler/lowering/lower.h"
#include "translator/compiler/region.h"
#include "translator/compiler/replay_plan.h"

namespace sotd::compiler {
namespace {

// Appends a call that is no op of the graph, and returns the slot of its one result.
uint32_t AddHelperCall(PlanBuilder& plan, const std::string& callee,
                       const std::vector<sir::Argument>& arguments,
                       const std::vector<std::string>& keywords = {}) {
  const uint32_t slot = plan.AddSlot();
  v1::LeafCall& call = *plan.AddStep(0)->mutable_call();
  call.set_callee(callee);
  for (const sir::Argument& argument : arguments) argument.ToProto(call.add_arguments());
  call.mutable_keywords()->Add(keywords.begin(), keywords.end());
  call.mutable_result()->set_value(slot);
  return slot;
}

// Calls the op on ones, which takes from the generator just what the op itself would.
uint32_t AddDrawByPaddle(PlanBuilder& plan, const sir::Op& op) {
  std::vector<sir::Argument> shape;
  for (const int64_t size : sir::Hints(op.results[0].meta.shape)) {
    shape.push_back(sir::Argument::Of(Constant::Int(size)));
  }
  const uint32_t ones =
      AddHelperCall(plan, "ops.full",
                    {sir::Argument::List(std::move(shape)), sir::Argument::Of(Constant::Float(1)),
                     sir::Argument::Of(Constant::Name("dtype.float32")),
                     sir::Argument::Of(Constant::Name("Place.cpu"))});
  std::vector<sir::Argument> arguments = op.arguments;
  for (sir::Argument& argument : arguments) {
    if (argument.is_value()) argument.value = ones;
  }
  return AddHelperCall(plan, op.callee, arguments, op.keywords);
}

uint32_t AddDraw(PlanBuilder& plan, const sir::Op& op, const v1::Target& target) {
  const auto probability = static_cast<float>(op.form.Get<double>("p"));
  if (!target.has_autograd_shim() || probability >= 1) return AddDrawByPaddle(plan, op);
  v1::DropoutMask& mask = *plan.AddStep(1)->mutable_dropout_mask();
  mask.set_slot(plan.AddSlot());
  for (const int64_t size : sir::Hints(op.results[0].meta.shape)) mask.add_shape(size);
  mask.set_probability(probability);
  mask.set_upscale(op.form.Get<bool>("upscale"));
  return mask.slot();
}

PreparedSlots AddStepsBefore(PlanBuilder& plan, const sir::Graph& graph, const Segment& segment,
                             const v1::Target& target) {
  PreparedSlots slots;
  for (const size_t index : segment.before) {
    if (std::ranges::binary_search(segment.region, index)) {
      slots.draws[index] = AddDraw(plan, graph.ops[index], target);
    } else {
      plan.AddCall(index);
    }
  }
  std::set<sir::ValueId> seen;
  for (const size_t index : segment.region) {
    for (const sir::Operand& operand : graph.ops[index].form.operands) {
      if (operand.value && operand.meta && seen.insert(*operand.value).second &&
          !operand.meta->strides) {
        slots.copies[*operand.value] =
            AddHelperCall(plan, "ops.assign", {sir::Argument::Value(*operand.value)});
      }
    }
    for (const sir::Result& result : graph.ops[index].results) seen.insert(result.value);
  }
  return slots;
}

}  // namespace

absl::StatusOr<std::optional<NativePlan>> BuildNativePlan(const sir::Graph& graph,
                                                          const v1::Target& target,
                                                          bool even_if_small, std::string* dump) {
  const std::vector<Segment> segments =
      Partition(graph, {.allow_gradients = target.has_autograd_shim(),
                        .allow_convolutions = target.has_onednn(),
                        .even_if_small = even_if_small});
  if (dump != nullptr) absl::StrAppend(dump, "--- partition\n", Dump(segments));
  if (std::ranges::all_of(segments, [](const Segment& s) { return s.region.empty(); })) {
    return std::nullopt;
  }
  PlanBuilder plan(graph);
  RegionCompiler compiler(graph, target, dump);
  for (const Segment& segment : segments) {
    const PreparedSlots slots = AddStepsBefore(plan, graph, segment, target);
    if (segment.region.empty()) continue;
    v1::Step& step =
        *plan.AddStep(segment.region.size() - segment.after.size() - slots.draws.size());
    ASSIGN_OR_RETURN(*step.mutable_region(), compiler.Compile(segment, slots));
    step.set_commits(
        std::ranges::any_of(segment.region, [&](size_t op) { return plan.Commits(op); }));
    for (const size_t index : segment.after) plan.AddCall(index);
  }
  return NativePlan{std::move(plan).Finish(), compiler.module().Source(),
                    CompilerFlags(target.vectors())};
}

}  // namespace sotd::compiler
