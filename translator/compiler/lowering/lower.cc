#include "translator/compiler/lowering/lower.h"

#include "base/status_macros.h"
#include "translator/compiler/lowering/eligibility.h"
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
  ops::Site site = {.builder = builder, .op = op, .draw = extras.draw, .rows = extras.rows};
  for (const sir::Operand& operand : op.form.operands) {
    std::optional<Term>& term = site.operands.emplace_back();
    if (const std::optional<Scalar> scalar = ops::ScalarOf(graph, operand)) {
      term = builder.Constant(
          *scalar, scalar->kind == Scalar::Kind::kInteger ? DType::kInt64 : DType::kFloat32);
    } else if (operand.value && operand.meta && !IsEmptyPart(op, *operand.meta)) {
      term = Conformed(bindings.at(*operand.value), operand.meta->shape);
    }
  }
  ASSIGN_OR_RETURN(const ops::Terms results, ops::DefinitionOf(op.form)->lower(site));
  if (!op.form.in_place && !ops::Has(op, ops::kMovesGradients) &&
      site.writes.size() != op.writes.size()) {
    return ops::Refuse("its lowering lacks a write");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    RETURN_IF_ERROR(CheckResult(op, i));
    if (!Fits(results[i], op.results[i].meta))
      return ops::Refuse("its lowering gives another dtype or shape");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const sir::Result& result = op.results[i];
    if (!result.is_new && !op.form.in_place) continue;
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
  for (const auto& [position, term] : site.writes) {
    const sir::Operand& target = op.form.operands[position];
    const sir::TensorMeta meta = target.meta.value_or(sir::TensorMeta{});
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
    dry_run.has_convolution |= IsConvolution(primitive);
    dry_run.places_rows |= primitive == Primitive::kPlaceRows;
    dry_run.is_all_loops &= IsLoop(primitive) || TraitsOf(primitive).cost == PrimitiveTraits::kFree;
  }
  return dry_run;
}

}  // namespace sotd::compiler
