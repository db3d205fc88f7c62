#include "translator/ops/geometric/aggregates.h"

#include <limits>

namespace sotd::ops {
namespace {

// For each target, the position of its first row, or else -1.
Term FirstRows(const Targets& targets) {
  const Term turns = Positions(*targets.indices.builder, targets.indices.shape(), 0) + 1.0;
  return Scatter(Flip(turns, 0), Flip(targets.indices, 0), 0, targets.count) - 1.0;
}

Term Greatest(Term rows, const Targets& targets, OnNan on_nan, Term first_rows) {
  if (on_nan == OnNan::kTakesLater) return ScatterMax(rows, targets.indices, 0, targets.count);
  const Term numbers = IfEqual(rows, rows, rows, -std::numeric_limits<double>::infinity());
  const Term first = Gather(rows, IfLess(first_rows, 0.0, 0.0, first_rows), 0);
  return IfEqual(first, first, ScatterMax(numbers, targets.indices, 0, targets.count), first);
}

}  // namespace

absl::StatusOr<forms::Aggregate> AggregateOf(const Context& call) {
  const std::optional<forms::Aggregate> aggregate = Parse<forms::Aggregate>(call.text("aggregate"));
  if (!aggregate) return NotSupported("this way to combine rows");
  return *aggregate;
}

absl::Status CheckAggregable(Term rows, forms::Aggregate aggregate) {
  if (sir::IsFloat(rows.dtype()) || aggregate == forms::Aggregate::kSum) return absl::OkStatus();
  return Refuse("it combines integers, and not by a sum");
}

Term Total(Term rows, const Targets& targets) {
  return ScatterAdd(rows, targets.indices, 0, targets.count);
}

// They are counted as integers, since a float stops growing at 2 ** 24.
Term RowCounts(const Targets& targets) {
  const Term ones = Broadcast(targets.indices.builder->Integer(1), targets.indices.shape());
  return Converted(Total(ones, targets), targets.indices.builder->precision());
}

// No row reads the gradient of an empty target.
Term Average(Term total, Term row_counts) {
  return total.builder->WithGradient(total / IfEqual(row_counts, 0.0, 1.0, row_counts), total,
                                     [=](Term dy) { return dy / row_counts; });
}

Term Extreme(Term rows, const Targets& targets, forms::Aggregate aggregate, OnNan on_nan) {
  const double sign = aggregate == forms::Aggregate::kMax ? 1 : -1;
  const Term first_rows = FirstRows(targets);
  const Term best =
      IfLess(first_rows, 0.0, 0.0, Greatest(rows * sign, targets, on_nan, first_rows) * sign);
  return rows.builder->WithGradient(best, rows, [=](Term dy) {
    const Term wins = IfEqual(rows, Gather(best, targets.indices, 0), 1.0, 0.0);
    return Gather(dy, targets.indices, 0) * wins;
  });
}

}  // namespace sotd::ops
