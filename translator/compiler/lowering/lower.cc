#include "translator/compiler/lowering/lower.h"

#include "translator/compiler/lowering/eligibility.h"
#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

Lowering FindLowering(std::string_view form) {
  static const Lowerings* const kAll = [] {
    auto* all = new Lowerings();
    for (const auto family :
         {ActivationLowerings, CreationLowerings, FunctionLowerings, IndexingLowerings,
          LookupLowerings, LossLowerings, NormLowerings, OrderingLowerings, PointwiseLowerings,
          ProductLowerings, RecurrentLowerings, ReductionLowerings, ResamplingLowerings,
          ScatterLowerings, ShapeLowerings, SoftmaxLowerings, WindowLowerings}) {
      all->merge(family());
    }
    return all;
  }();
  const auto entry = kAll->find(form);
  return entry == kAll->end() ? nullptr : entry->second;
}

bool DrawsNothing(const sir::Op& op) { return IsRecurrentLayer(op) && !NeedsDraw(op); }

Term NonEmpty(Term term) {
  for (const Size& size : term.shape()) term.builder->RequireAtLeast(size, 1);
  return term;
}

// The term, under the expressions that the shape has for its sizes.
Term Conformed(Term term, const Shape& shape) {
  for (const int64_t axis : DifferingAxes(term.shape(), shape)) {
    term = Resized(term, axis, shape[axis]);
  }
  return NonEmpty(term);
}

bool Fits(Term term, const sir::TensorMeta& meta) {
  if (term.rank() != meta.rank() || term.dtype() != ComputedAs(meta.dtype)) return false;
  for (int axis = 0; axis < meta.rank(); ++axis) {
    if (!term.builder->RequireEqual(term.shape()[axis], meta.shape[axis])) return false;
  }
  return true;
}

}  // namespace

bool Lower(const sir::Graph& graph, const sir::Op& op, std::optional<Term> draw, Builder& builder,
           Bindings& bindings) {
  const Lowering lowering = FindLowering(op.form.name);
  if (lowering == nullptr || op.results.empty() || (op.form.in_place && !ActsAsPlainForm(op)) ||
      (op.is_random && !draw && !DrawsNothing(op))) {
    return false;
  }
  if (!RequireNumbersToFit(graph, op, builder)) return false;
  Site site = {.builder = builder, .op = op, .draw = draw};
  for (const sir::Operand& operand : op.form.operands) {
    std::optional<Term>& term = site.operands.emplace_back();
    if (const std::optional<Scalar> scalar = ScalarOf(graph, operand)) {
      term = builder.Constant(
          *scalar, scalar->kind == Scalar::Kind::kInteger ? DType::kInt64 : DType::kFloat32);
    } else if (operand.value && operand.meta && !IsEmptyPart(op, *operand.meta)) {
      term = Conformed(bindings.at(*operand.value), operand.meta->shape);
    }
  }
  const Results results = lowering(site);
  if (results.empty() || (!op.form.in_place && site.writes.size() != op.writes.size()))
    return false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!IsNativeResult(op, i) || !Fits(results[i], op.results[i].meta)) return false;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const sir::Result& result = op.results[i];
    if (!result.is_new && !op.form.in_place) continue;
    Term term = Conformed(results[i], result.meta.shape);
    if (!IsViewOp(op) && result.meta.dtype == DType::kInt32) {
      term = Pointwise(Primitive::kToInt32, {term});
    }
    const bool stops = result.meta.stop_gradient && result.meta.dtype == DType::kFloat32;
    bindings[result.value] = stops ? StopGradient(term) : term;
  }
  for (const auto& [position, term] : site.writes) {
    bindings[op.form.operands[position].value.value_or(0)] = StopGradient(term);
  }
  return true;
}

std::optional<Trial> TryLowering(const sir::Graph& graph, const sir::Op& op) {
  if (op.results.empty() || !IsNativeResult(op, 0) || !HasNativeOperands(graph, op)) {
    return std::nullopt;
  }
  Builder builder;
  Bindings bindings;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.value && operand.meta) {
      bindings[*operand.value] =
          builder.Input(*operand.value, operand.meta->shape, ComputedAs(operand.meta->dtype));
    }
  }
  std::optional<Term> draw;
  if (NeedsDraw(op)) draw = builder.Input(-1, op.results[0].meta.shape);
  if (!Lower(graph, op, draw, builder, bindings)) return std::nullopt;
  Trial trial;
  for (const auto& [value, term] : bindings) trial.bound.push_back(value);
  for (NodeId id = 0; id < builder.size(); ++id) {
    trial.has_convolution |= IsConvolution(builder.node(id).primitive);
  }
  return trial;
}

}  // namespace sotd::compiler
