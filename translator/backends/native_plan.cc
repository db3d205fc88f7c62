#include "translator/backends/native_plan.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/status_macros.h"
#include "translator/backends/appends.h"
#include "translator/backends/input_spans.h"
#include "translator/backends/replay_plan.h"
#include "translator/backends/views.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/ops/forms.h"
#include "translator/ops/op_set.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::Argument;

std::set<sir::ValueId> LearnedSizesIn(const sir::Graph& graph, const Segment& segment) {
  std::set<sir::ValueId> learned;
  const auto note = [&](sir::ValueId id) {
    if (graph.values[id].is_learned) learned.insert(id);
  };
  const auto note_symbol = [&](const Size& symbol) { note(symbol.symbol()); };
  for (const sir::Op& op : std::span(graph.ops).first(segment.end).subspan(segment.begin)) {
    if (!op.has_learned_sizes) continue;
    for (const Argument& argument : op.arguments) {
      argument.ForEachValue([&](sir::ValueId id) {
        note(id);
        if (const auto& meta = graph.values[id].meta) meta->ForEachSymbol(note_symbol);
      });
    }
    for (const sir::Result& result : op.results) result.meta.ForEachSymbol(note_symbol);
  }
  return learned;
}

// What rules took for granted of those, as sizes that are not negative. Equations are checked
// anyway.
Shape AssumptionsOn(const sir::Graph& graph, const std::set<sir::ValueId>& learned) {
  Shape sizes;
  for (const sir::ValueId id : learned) sizes.push_back(Size::Symbol(id, 0) - 1);
  for (const auto& [left, relation, right, holds] : graph.assumptions.items()) {
    const Size excess = right - left;
    const std::optional<sir::ValueId> latest = sir::LatestLearned(excess, graph.values);
    if (!latest || !learned.contains(*latest)) continue;
    if (relation == sir::Assumptions::Relation::kLess) {
      sizes.push_back(holds ? excess - 1 : 0 - excess);
    } else if (!holds) {
      sizes.push_back(excess * excess - 1);
    }
  }
  return sizes;
}

// Turns segments into steps. It sets the grad mode only where a step needs that.
class StepWriter {
 public:
  StepWriter(const sir::Graph& graph, const Target& target, SizeExpressions& expressions)
      : graph_(graph),
        target_(target),
        expressions_(expressions),
        frozen_(FrozenInputsOf(graph, /*are_written=*/false)),
        spans_(graph),
        plan_(graph),
        grad_enabled_(graph.grad_enabled) {}

  absl::Status Add(const Segment& segment, Pipeline& pipeline) {
    const std::set<sir::ValueId> learned = LearnedSizesIn(graph_, segment);
    if (learned.empty() || segment.region.empty()) return AddCompiled(segment, pipeline);

    if (!graph_.ops[segment.begin].learned.empty()) plan_.AddCount(segment.begin);
    v1::Plan& plan = plan_.plan();
    v1::Choice& choice = *plan_.AddStep(0)->mutable_choice();
    const int first_step = plan.steps_size();
    const uint32_t native_op_count = plan.native_op_count();
    const bool was_grad_enabled = grad_enabled_;
    choice.set_first_expression(expressions_.count());
    RETURN_IF_ERROR(AddCompiled(segment, pipeline));
    for (const Size& size : AssumptionsOn(graph_, learned)) expressions_.Require(size);
    for (const Number number : expressions_.TakeLateConditions()) choice.add_conditions(number);
    choice.set_last_expression(expressions_.count());
    choice.set_compiled_steps(plan.steps_size() - first_step);
    choice.set_native_op_count(plan.native_op_count() - native_op_count);

    const bool is_grad_enabled = std::exchange(grad_enabled_, was_grad_enabled);
    for (size_t index = segment.begin; index < segment.end; ++index) AddCall(index);
    SetGradMode(is_grad_enabled);
    choice.set_replayed_steps(plan.steps_size() - first_step - choice.compiled_steps());
    return absl::OkStatus();
  }

  // The ops outside regions that Paddle need not run after all.
  const std::vector<size_t>& views() const { return views_; }

  v1::Plan Finish() && {
    const auto sets_mode = [](const sir::Op& op) {
      return ops::Is(op, ops::Kind::kSetGradEnabled);
    };
    const auto last = std::find_if(graph_.ops.rbegin(), graph_.ops.rend(), sets_mode);
    if (last != graph_.ops.rend()) SetGradMode(last->form.as<ops::forms::Switch>().value);
    v1::Plan plan = std::move(plan_).Finish();
    spans_.WriteTo(plan, expressions_);
    return plan;
  }

 private:
  absl::Status AddCompiled(const Segment& segment, Pipeline& pipeline) {
    PreparedSlots slots = {.frozen = frozen_};
    for (const size_t index : segment.before) {
      if (std::ranges::binary_search(segment.region, index)) {
        slots.draws[index] = AddDraw(graph_.ops[index]);
      } else {
        AddViewOrCall(index);
      }
    }
    plan_.Spare(segment.unneeded_count);
    if (segment.region.empty()) return absl::OkStatus();
    slots.copies = CopyInputsOfUnknownStrides(segment);

    ASSIGN_OR_RETURN(CompiledRegion compiled, pipeline.CompileRegion(graph_, segment, slots));
    const size_t op_count = segment.region.size() - segment.after.size() - slots.draws.size();
    for (const size_t index : segment.region) {
      const sir::Op& op = graph_.ops[index];
      if (!op.tape.empty()) compiled.region.set_has_backward(true);
      if (ops::Has(op, ops::kOptimizes) || ops::Is(op, ops::Kind::kClearGradient))
        compiled.region.set_is_update(true);
    }
    *plan_.AddRegion(segment.region, op_count) = std::move(compiled.region);
    spans_.Add(segment);
    AddBackwardsAndViews(segment, std::move(compiled.backwards));
    return absl::OkStatus();
  }

  void AddCall(size_t index) {
    if (ops::Is(graph_.ops[index], ops::Kind::kSetGradEnabled)) return;
    SetGradMode(graph_.ops[index].grad_enabled);
    plan_.AddCall(index);
  }

  void AddViewOrCall(size_t index) {
    const sir::Op& op = graph_.ops[index];
    if (!target_.can_record_gradients || !IsPlainView(op)) return AddCall(index);
    *plan_.AddStep(1)->mutable_view() = DescribeView(op, expressions_);
    views_.push_back(index);
  }

  // In the order of their ops, since a backward or a view may have earlier ones among its inputs.
  void AddBackwardsAndViews(const Segment& segment, std::vector<v1::Backward> backwards) {
    auto view = segment.after.begin();
    auto backward = backwards.begin();
    std::vector<uint32_t> of_op;
    for (const Boundary& boundary : segment.boundaries) {
      for (; view != segment.after.end() && *view < boundary.op; ++view) AddViewOrCall(*view);
      if (boundary.kind == Boundary::Kind::kView) continue;
      if (boundary.is_spent) {
        AddSpentNode(boundary);
        continue;
      }
      SetGradMode(true);
      *plan_.AddStep(0)->mutable_backward() = std::move(*backward++);
      if (!ops::Has(graph_.ops[boundary.op], ops::kTiesResults)) continue;
      of_op.push_back(boundary.value);
      if (&boundary != &segment.boundaries.back() && (&boundary + 1)->op == boundary.op) continue;
      if (of_op.size() > 1) {
        plan_.AddStep(0)->mutable_tie()->mutable_slots()->Add(of_op.begin(), of_op.end());
      }
      of_op.clear();
    }
    for (; view != segment.after.end(); ++view) AddViewOrCall(*view);
  }

  void AddSpentNode(const Boundary& boundary) {
    v1::Backward& node = *plan_.AddStep(0)->mutable_backward();
    node.set_output(boundary.value);
    node.set_is_spent(true);
    const std::optional<sir::TensorMeta>& meta = graph_.values[boundary.value].meta;
    if (meta && boundary.kind == Boundary::Kind::kHidden) {
      node.set_stand_in_size(expressions_.Of(CountOf(meta->shape)));
      node.set_stand_in_dtype(std::string(sir::NameOf(meta->dtype)));
    }
  }

  // Appends a call that is no op of the graph, and returns the slot of its result.
  uint32_t AddHelperCall(const std::string& callee, const std::vector<Argument>& arguments,
                         const std::vector<std::string>& keywords = {}) {
    v1::LeafCall& call = *plan_.AddStep(0)->mutable_call();
    call.set_callee(callee);
    for (const Argument& argument : arguments) argument.ToProto(call.add_arguments());
    call.mutable_keywords()->Add(keywords.begin(), keywords.end());
    call.mutable_result()->set_value(plan_.AddSlot());
    return call.result().value();
  }

  void SetGradMode(bool enabled) {
    if (std::exchange(grad_enabled_, enabled) == enabled) return;
    AddHelperCall("core._set_has_grad", {Argument::Of(Constant::Bool(enabled))});
  }

  uint32_t AddDraw(const sir::Op& op) {
    const Shape& shape = op.results[0].meta.shape;
    if (ops::Is(op, ops::Kind::kRandomFloats))
      return AddRandomFloats(op.form.as<ops::forms::RandomFloats>(), shape);
    const auto probability = static_cast<float>(ops::DrawOf(op).value_or(0));
    if (!target_.can_record_gradients || probability >= 1) return AddDrawByPaddle(op, shape);
    v1::DropoutMask& mask = *plan_.AddStep(1)->mutable_dropout_mask();
    mask.set_slot(plan_.AddSlot());
    for (const Number size : expressions_.Of(shape)) mask.add_shape(size);
    mask.set_probability(probability);

    return mask.slot();
  }

  uint32_t AddRandomFloats(const ops::forms::RandomFloats& form, const Shape& shape) {
    v1::RandomFloats& floats = *plan_.AddStep(1)->mutable_random_floats();
    floats.set_slot(plan_.AddSlot());
    for (const Number size : expressions_.Of(shape)) floats.add_shape(size);
    floats.set_is_normal(form.is_normal);
    floats.set_offset(static_cast<float>(form.offset));
    floats.set_scale(static_cast<float>(form.scale));
    return floats.slot();
  }

  // Calls the op on ones, which takes from the generator just what the op itself would.
  uint32_t AddDrawByPaddle(const sir::Op& op, const Shape& shape) {
    Argument sizes = Argument::List({});
    for (const Size& size : shape) sizes.items.push_back(Argument::Of(size));
    const uint32_t ones = AddHelperCall("ops.full", {sizes, Argument::Of(Constant::Float(1)),
                                                     Argument::Of(Constant::Name("dtype.float32")),
                                                     Argument::Of(Constant::Name("Place.cpu"))});
    std::vector<Argument> arguments = op.arguments;
    for (Argument& argument : arguments) {
      if (argument.is_value() && graph_.values[argument.value].meta) argument.value = ones;
    }
    const uint32_t factors = AddHelperCall(op.callee, arguments, op.keywords);
    return AddHelperCall("ops.cast",
                         {Argument::Value(factors), Argument::Of(Constant::Name("dtype.bool"))});
  }

  std::map<sir::ValueId, uint32_t> CopyInputsOfUnknownStrides(const Segment& segment) {
    std::map<sir::ValueId, uint32_t> copies;
    std::set<sir::ValueId> seen;
    for (const size_t index : segment.region) {
      for (const sir::Operand& operand : graph_.ops[index].form.operands) {
        if (!operand.value || !operand.meta || !seen.insert(*operand.value).second) continue;
        if (!operand.meta->strides && CountOf(operand.meta->shape) != 0) {
          copies[*operand.value] = AddHelperCall("ops.assign", {Argument::Value(*operand.value)});
        }
      }
      for (const sir::Result& result : graph_.ops[index].results) seen.insert(result.value);
    }
    return copies;
  }

  const sir::Graph& graph_;
  const Target& target_;
  SizeExpressions& expressions_;
  const std::set<sir::ValueId> frozen_;
  InputSpans spans_;
  PlanBuilder plan_;
  std::vector<size_t> views_;
  bool grad_enabled_;
};

// Calls that learn sizes may differ in their work, so their times cannot be compared.
bool CanRace(const sir::Graph& graph) {
  constexpr size_t kMostOps = 32;  // With more, fusion outweighs any ordinary kernel that is slow.
  const auto may_lose = [](const sir::Op& op) { return ops::Has(op, ops::kMayLose); };
  return !graph.LearnsSizes() &&
         (graph.ops.size() <= kMostOps || std::ranges::any_of(graph.ops, may_lose));
}

absl::StatusOr<std::optional<NativePlan>> Build(const sir::Graph& captured,
                                                const v1::Target& worker,
                                                const PipelineOptions& options) {
  const Target target = TargetOf(worker);
  SizeExpressions expressions(captured.input_count);
  Pipeline pipeline(target, expressions, options);
  const DeferredAppends appends(captured, target);
  ASSIGN_OR_RETURN(const PartitionedGraph parts, pipeline.Partition(appends.graph()));
  StepWriter steps(parts.graph, target, expressions);
  for (const Segment& segment : parts.segments) RETURN_IF_ERROR(steps.Add(segment, pipeline));
  if (options.refusals != nullptr) {
    for (const size_t index : steps.views()) options.refusals->erase(index);
    appends.Renumber(*options.refusals);
  }
  v1::Plan plan = std::move(steps).Finish();
  if (plan.native_op_count() == 0) return std::nullopt;
  if (!expressions.is_exact()) {
    for (size_t op = 0; options.refusals != nullptr && op < captured.ops.size(); ++op) {
      options.refusals->try_emplace(op, "the sizes of its graph are too involved");
    }
    return std::nullopt;
  }
  plan.set_can_race(CanRace(captured));
  appends.AddTo(plan, parts.segments);
  std::move(expressions).MoveTo(plan);
  std::vector<KernelSource> kernels = pipeline.module().Finish(plan);
  return NativePlan{std::move(plan), std::move(kernels)};
}

}  // namespace

absl::StatusOr<std::optional<NativePlan>> BuildNativePlan(const sir::Graph& captured,
                                                          const v1::Target& worker,
                                                          const PipelineOptions& options) {
  std::optional<NativePlan> native;
  if (options.fixed_sizes.empty()) {
    ASSIGN_OR_RETURN(native, Build(captured, worker, options));
  } else if (const auto fixed = captured.WithFixedSizes(options.fixed_sizes, ops::PaddleOps());
             fixed.ok()) {  // Otherwise the general plan goes on serving those sizes.
    ASSIGN_OR_RETURN(native, Build(*fixed, worker, options));
  }
  if (!native) return native;
  if (native->plan.appends().empty()) {  // Else a size grows, and its room belongs to this plan.
    for (const sir::ValueId symbol : captured.Symbols()) native->plan.add_symbols(symbol);
  }
  native->plan.mutable_fixed_sizes()->Add(options.fixed_sizes.begin(), options.fixed_sizes.end());
  return native;
}

}  // namespace sotd::compiler
