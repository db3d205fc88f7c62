#pragma once

// Combines the rows that have the same target. A target without rows gets zeros.

#include "translator/ops/family.h"

namespace sotd::ops {

// For each row, which of `count` results it goes to. The indices are valid, and have the rows'
// rank.
struct Targets {
  Term indices;
  Size count;
};

// Paddle's kernels fold the rows in order, by a comparison that is false of NaN.
enum class OnNan : uint8_t {
  kKeepsEarlier,  // NaN is the result if it comes first, and is otherwise passed over.
  kTakesLater,    // NaN wipes out the rows before it, and is the result if it comes last.
};

inline bool IsExtreme(forms::Aggregate aggregate) {
  return aggregate == forms::Aggregate::kMax || aggregate == forms::Aggregate::kMin;
}

absl::StatusOr<forms::Aggregate> AggregateOf(const Context& call);
// Only sums are lowered for integers.
absl::Status CheckAggregable(Term rows, forms::Aggregate aggregate);

Term Total(Term rows, const Targets& targets);
// How many rows each target has, as floats.
Term RowCounts(const Targets& targets);
Term Average(Term total, Term row_counts);
// The maximum or the minimum. Each row that equals it gets the whole gradient.
Term Extreme(Term rows, const Targets& targets, forms::Aggregate aggregate, OnNan on_nan);

}  // namespace sotd::ops
