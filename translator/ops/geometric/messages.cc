// Message passing. Each edge of a graph leads from a source, which is a row of x, to a target.
//
// The lowerings spell out a row for each edge. Those of a sum or a mean are never stored, since
// compiler/cpu/sparse_products.h joins the gather to the scatter.

#include "translator/ops/family.h"
#include "translator/ops/geometric/aggregates.h"

namespace sotd::ops {
namespace {

absl::StatusOr<Size> EdgeCount(Context& call) {
  const Tensor sources = call.tensor("sources");
  const Tensor targets = call.tensor("targets");
  for (const Tensor& ends : {sources, targets}) {
    const bool is_column = ends.rank() == 1 || (ends.rank() == 2 && call.Equal(ends.shape[1], 1));
    if (!is_column || (Only(ends.dtype) & kIndices) == 0) return WouldRaise("no list of nodes");
  }
  if (sources.dtype != targets.dtype || !call.Equal(sources.shape[0], targets.shape[0])) {
    return WouldRaise("the sources and the targets do not pair up");
  }
  call.op().can_raise = true;
  return sources.shape[0];
}

// It is that of x, unless a positive one is given.
absl::StatusOr<Size> TargetCount(Context& call) {
  const Tensor x = call.tensor("x");
  const Shape rows = call.sizes("rows");
  if (x.rank() == 0 || rows.size() != 1) return NotSupported("such a number of rows");
  return call.Less(0, rows[0]) ? rows[0] : x.shape[0];
}

absl::StatusOr<forms::Message> MessageOf(const Context& call) {
  const std::optional<forms::Message> message = Parse<forms::Message>(call.text("message"));
  if (!message) return NotSupported("such a message");
  return *message;
}

// A result of that many rows, each of the shape that the rows of x and y broadcast to.
Outcome RowsOfMessages(Context& call, const Size& count) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  RETURN_IF_ERROR(SameDType(call, x, y));
  if (x.rank() < 2 || x.rank() != y.rank()) return NotSupported("rows of such ranks");
  ASSIGN_OR_RETURN(Shape shape, CommonShape(call, {x.shape.begin() + 1, x.shape.end()},
                                            {y.shape.begin() + 1, y.shape.end()}));
  shape.insert(shape.begin(), count);
  return call.New(x.dtype, std::move(shape));
}

absl::Status CheckBothOrNeitherTracked(const Site& site) {
  if (!site.gives_gradient() || site.NeedsGradient(0) == site.NeedsGradient(1)) {
    return absl::OkStatus();
  }
  return Refuse("Paddle's backward raises unless both operands need a gradient");
}

Term RowsAt(Term x, Term nodes) { return Gather(x, CheckedAlong(x, 0, nodes, false), 0); }

Targets TargetsAt(const Site& site, size_t position) {
  const Shape& shape = site.ResultShape();
  return {CheckedIndices(AlongAxis(site[position], std::ssize(shape), 0), shape[0], false),
          shape[0]};
}

Term Joined(forms::Message message, Term x, Term y) {
  return message == forms::Message::kAdd ? x + y : x * y;
}

// Eager's backward keeps the counts of a mean. Ours keeps the result of a reduction, so they pass
// through one that changes nothing.
Term TotalOrMean(Term total, const Targets& targets, forms::Aggregate aggregate) {
  if (aggregate == forms::Aggregate::kSum) return total;
  const Term counts = RowCounts(targets);
  return Average(total, Reshape(Sum(Reshape(counts, {targets.count, 1}), {1}), counts.shape()));
}

// The sources and the targets come after the operands that need gradients.
Saves SavesOfAggregate(const sir::Op& op, forms::Aggregate aggregate, size_t sources) {
  if (IsExtreme(aggregate)) return {.operands = OperandsFrom(op, 0), .results = {0}};
  Saves saves = {.operands = OperandsFrom(op, sources)};
  if (aggregate == forms::Aggregate::kMean) saves.copied = {sources + 1};
  return saves;
}

Saves WithOperandsOf(forms::Message message, Saves saves) {
  if (message == forms::Message::kMultiply) saves.operands.insert({0, 1});
  saves.decisive = {0, 1};
  return saves;
}

}  // namespace

Outcome SendNodesRule(Context& call) {
  RETURN_IF_ERROR(EdgeCount(call).status());
  ASSIGN_OR_RETURN(const forms::Aggregate aggregate, AggregateOf(call));
  ASSIGN_OR_RETURN(const Size count, TargetCount(call));
  Tensor x = call.tensor("x");
  x.shape[0] = count;
  call.Describe({"x", "sources", "targets"}, forms::Aggregation{aggregate});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerSendNodes(Site& site, const forms::Aggregation& form) {
  RETURN_IF_ERROR(CheckAggregable(site[0], form.aggregate));
  const Term rows = RowsAt(site[0], site[1]);
  const Targets targets = TargetsAt(site, 2);
  if (IsExtreme(form.aggregate)) {
    return Extreme(rows, targets, form.aggregate, OnNan::kKeepsEarlier);
  }
  return TotalOrMean(Total(rows, targets), targets, form.aggregate);
}

Saves SavesOfSendNodes(const sir::Op& op) {
  return SavesOfAggregate(op, op.form.as<forms::Aggregation>().aggregate, 1);
}

// y has a row for each edge.
Outcome SendWithEdgesRule(Context& call) {
  ASSIGN_OR_RETURN(const Size edges, EdgeCount(call));
  ASSIGN_OR_RETURN(const forms::Message message, MessageOf(call));
  ASSIGN_OR_RETURN(const forms::Aggregate aggregate, AggregateOf(call));
  ASSIGN_OR_RETURN(const Size count, TargetCount(call));
  const Tensor y = call.tensor("y");
  if (y.rank() > 0 && !call.Equal(y.shape[0], edges)) return WouldRaise("no row for each edge");
  call.Describe({"x", "y", "sources", "targets"},
                forms::AggregatedMessages{.message = message, .aggregate = aggregate});
  return RowsOfMessages(call, count);
}

Lowered LowerSendWithEdges(Site& site, const forms::AggregatedMessages& form) {
  RETURN_IF_ERROR(CheckAggregable(site[0], form.aggregate));
  RETURN_IF_ERROR(CheckBothOrNeitherTracked(site));
  const Term rows = RowsAt(site[0], site[2]);
  const Targets targets = TargetsAt(site, 3);
  if (IsExtreme(form.aggregate)) {
    const bool is_max = form.aggregate == forms::Aggregate::kMax;
    return Extreme(Joined(form.message, rows, site[1]), targets, form.aggregate,
                   is_max ? OnNan::kKeepsEarlier : OnNan::kTakesLater);
  }
  const Term total = form.message == forms::Message::kAdd
                         ? Total(rows, targets) + Total(site[1], targets)
                         : Total(rows * site[1], targets);
  return TotalOrMean(total, targets, form.aggregate);
}

Saves SavesOfSendWithEdges(const sir::Op& op) {
  const auto& [message, aggregate] = op.form.as<forms::AggregatedMessages>();
  return WithOperandsOf(message, SavesOfAggregate(op, aggregate, 2));
}

// y has a row for each target, and the result one for each edge.
Outcome SendToEdgesRule(Context& call) {
  ASSIGN_OR_RETURN(const Size edges, EdgeCount(call));
  ASSIGN_OR_RETURN(const forms::Message message, MessageOf(call));
  call.Describe({"x", "y", "sources", "targets"}, forms::Messages{message});
  return RowsOfMessages(call, edges);
}

Lowered LowerSendToEdges(Site& site, const forms::Messages& form) {
  RETURN_IF_ERROR(CheckBothOrNeitherTracked(site));
  return Joined(form.message, RowsAt(site[0], site[2]), RowsAt(site[1], site[3]));
}

Saves SavesOfSendToEdges(const sir::Op& op) {
  return WithOperandsOf(op.form.as<forms::Messages>().message, {.operands = {2, 3}});
}

}  // namespace sotd::ops
