#include "translator/compiler/lowering/lower.h"

#include <algorithm>
#include <any>

#include "base/status_macros.h"
#include "translator/compiler/lowering/eligibility.h"
#include "translator/ops/forms.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

Term NonEmpty(Term term) {
  for (const Size& size : term.shape()) term.builder->RequireAtLeast(size, 1);
  return term;
}

bool Fits(Term term, const sir::TensorMeta& meta) {
  if (term.rank() != meta.rank() || term.dtype() != ComputedAs(meta.dtype)) return false;
  for (int axis = 0; axis < meta.rank(); ++axis) {
    if (!term.builder->RequireEqual(term.shape()[axis], meta.shape[axis])) return false;
  }
  return true;
}

DType PrecisionOf(const sir::Op& op) {
  const auto* compared = std::any_cast<ops::forms::Compared>(&op.form.attributes);
  const bool has_doubles = (compared != nullptr && compared->dtype == DType::kFloat64) ||
                           op.results[0].meta.dtype == DType::kFloat64 ||
                           std::ranges::any_of(op.form.operands, [](const sir::Operand& operand) {
                             return operand.meta && operand.meta->dtype == DType::kFloat64;
                           });
  return has_doubles ? DType::kFloat64 : DType::kFloat32;
}

// An op with doubles computes its other floats, and its bools, in doubles too.
Term InPrecisionOf(Term term, const sir::TensorMeta& meta) {
  const DType dtype = ComputedAs(meta.dtype);
  return sir::IsFloat(term.dtype()) && sir::IsFloat(dtype) ? Converted(term, dtype) : term;
}

// The new contents of a tensor after a write that autograd does not record.
Term KeepingHistory(Term contents, Term before, const sir::TensorMeta& meta) {
  if (meta.stop_gradient) return StopGradient(contents);
  return contents.builder->WithGradient(contents, before, [](Term dy) { return dy; });
}

}  // namespace

Term Conformed(Term term, const Shape& shape) {
  for (const int64_t axis : DifferingAxes(term.shape(), shape)) {
    term = Resized(term, axis, shape[axis]);
  }
  return NonEmpty(term);
}

sir::TensorMeta MetaOfRows(const sir::Operand& sparse) {
  return {.dtype = DType::kInt64, .shape = {sparse.meta.value_or(sir::TensorMeta{}).shape.at(0)}};
}

absl::Status Lower(const sir::Graph& graph, const sir::Op& op, const Extras& extras,
                   Builder& builder, Bindings& bindings) {
  RETURN_IF_ERROR(RequireNumbersToFit(graph, op, builder));
  const Precision precision(builder, PrecisionOf(op));
  ops::Site site = {.builder = builder, .op = op, .draw = extras.draw, .rows = extras.rows};
  for (const sir::Operand& operand : op.form.operands) {
    std::optional<Term>& term = site.operands.emplace_back();
    if (const std::optional<Scalar> scalar = ops::ScalarOf(graph, operand)) {
      term = builder.Constant(
          *scalar, scalar->kind == Scalar::Kind::kInteger ? DType::kInt64 : builder.precision());
    } else if (operand.value && operand.meta && !IsEmptyPart(op, *operand.meta)) {
      term = Conformed(bindings.at(*operand.value), operand.meta->shape);
    }
  }
  ASSIGN_OR_RETURN(ops::Terms results, ops::DefinitionOf(op.form)->lower(site));
  if (!op.form.in_place && !ops::Has(op, ops::kMovesGradients) &&
      site.writes.size() != op.writes.size()) {
    return ops::Refuse("its lowering lacks a write");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].builder == nullptr) continue;
    RETURN_IF_ERROR(CheckResult(op, i));
    results[i] = InPrecisionOf(results[i], op.results[i].meta);
    if (!Fits(results[i], op.results[i].meta))
      return ops::Refuse("its lowering gives another dtype or shape");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const sir::Result& result = op.results[i];
    if (results[i].builder == nullptr || (!result.is_new && !op.form.in_place)) continue;
    Term term = Conformed(results[i], result.meta.shape);
    if (!ops::IsViewOp(op) && result.meta.dtype == DType::kInt32) {
      term = Pointwise(Primitive::kToInt32, {term});
    }
    if (sir::IsFloat(result.meta.dtype) && result.meta.stop_gradient) {
      term = StopGradient(term);
    } else if (!result.is_new && !result.meta.stop_gradient && !ops::IsRecorded(op)) {
      term = KeepingHistory(term, site[0], result.meta);
    }
    bindings[result.value] = term;
  }
  for (auto [position, term] : site.writes) {
    const sir::Operand& target = op.form.operands[position];
    const sir::TensorMeta meta = target.meta.value_or(sir::TensorMeta{});
    term = InPrecisionOf(term, meta);
    if (!Fits(term, meta)) return ops::Refuse("its lowering writes another dtype or shape");
    bindings[target.id()] = KeepingHistory(Conformed(term, meta.shape), site[position], meta);
  }
  return absl::OkStatus();
}

absl::StatusOr<DryRun> TryLowering(const sir::Graph& graph, const sir::Op& op) {
  RETURN_IF_ERROR(CheckEligible(graph, op));
  Builder builder;
  Bindings bindings;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.value && operand.meta) {
      bindings[*operand.value] =
          builder.Input(*operand.value, operand.meta->shape, ComputedAs(operand.meta->dtype));
    }
  }
  Extras extras;
  if (ops::NeedsDraw(op)) extras.draw = builder.Input(-1, op.results[0].meta.shape);
  if (const sir::Operand* sparse = ops::SparseOperandOf(op))
    extras.rows = builder.Input(-2, MetaOfRows(*sparse).shape, DType::kInt64);
  RETURN_IF_ERROR(Lower(graph, op, extras, builder, bindings));
  DryRun dry_run;
  for (const auto& [value, term] : bindings) dry_run.bound.push_back(value);
  for (NodeId id = 0; id < builder.size(); ++id) {
    const Primitive primitive = builder.node(id).primitive;
    if ((IsWindowed(primitive) || IsRecurrent(primitive)) && PrecisionOf(op) == DType::kFloat64)
      return ops::Refuse("its kernel is only for float32");
    dry_run.has_convolution |= IsConvolution(primitive);
    dry_run.places_rows |= primitive == Primitive::kPlaceRows;
    dry_run.is_all_loops &= IsLoop(primitive) || TraitsOf(primitive).cost == PrimitiveTraits::kFree;
  }
  return dry_run;
}

}  // namespace sotd::compiler
