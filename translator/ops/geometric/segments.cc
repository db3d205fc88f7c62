// Combines the runs of rows that have the same id. The ids are sorted, and the result has a row for
// each number up to the last of them. The simulator has the guards read that one, and passes the
// count of segments to a leaf of ours, which raises if it is wrong.

#include "translator/ops/family.h"
#include "translator/ops/geometric/aggregates.h"
#include "translator/ops/indexing/indices.h"

namespace sotd::ops {
namespace {

// Fails the call unless the ids are sorted, and end in the last segment.
Term CheckedSegments(Term ids, const Size& count) {
  const Size& length = ids.shape()[0];
  const Term last = Slice(ids, 0, length - 1, 1);
  const Term following = Slice(Concat({ids, last}, 0), 0, 1, length);
  const Term sorted = IfLessEqual(ids, following, ids, -1.0);
  return CheckedIndices(IfEqual(last, ids.builder->Integer(count - 1), sorted, -1.0), count, false);
}

}  // namespace

Outcome PoolSegmentsRule(Context& call) {
  ASSIGN_OR_RETURN(const Tensor ids, IndicesOf(call));
  ASSIGN_OR_RETURN(const forms::Aggregate aggregate, AggregateOf(call));
  Tensor x = call.tensor("x");
  if (x.rank() == 0 || ids.rank() == 0 || !call.Equal(ids.shape[0], x.shape[0]) ||
      !call.Equal(ElementCount(ids.shape), x.shape[0])) {
    return WouldRaise("there is not one id for each row");
  }
  if (!call.Less(0, call.size("count"))) return WouldRaise("the last id is negative");
  x.shape[0] = call.size("count");
  call.Describe({"x", "indices"}, forms::Aggregation{aggregate});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerPoolSegments(Site& site, const forms::Aggregation& form) {
  const Term x = site[0];
  RETURN_IF_ERROR(CheckAggregable(x, form.aggregate));
  const Size& count = site.ResultShape()[0];
  const Targets targets = {CheckedSegments(AlongAxis(site[1], x.rank(), 0), count), count};
  if (IsExtreme(form.aggregate)) return Extreme(x, targets, form.aggregate, OnNan::kTakesLater);
  const Term total = Total(x, targets);
  return form.aggregate == forms::Aggregate::kSum ? total : Average(total, RowCounts(targets));
}

Saves SavesOfPoolSegments(const sir::Op& op) {
  if (!IsExtreme(op.form.as<forms::Aggregation>().aggregate)) return KeepsSecond(op);
  return {.operands = {0, 1}, .results = {0}};
}

}  // namespace sotd::ops
