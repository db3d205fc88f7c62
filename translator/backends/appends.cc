#include "translator/backends/appends.h"

#include <algorithm>
#include <utility>

#include "translator/ops/forms.h"
#include "translator/ops/movement/appends.h"

namespace sotd::compiler {
namespace {

// The op without its first part, which makes a contiguous copy of the second.
sir::Op CopyOfRows(sir::Op concat, sir::ValueId copy) {
  for (sir::Argument& argument : concat.arguments) {
    if (argument.is_sequence()) argument.items.erase(argument.items.begin());
  }
  concat.form.operands.erase(concat.form.operands.begin());
  concat.result = sir::Argument::Value(copy);
  sir::Result& result = concat.results[0];
  result.value = copy;
  result.meta.shape = concat.form.operands[0].meta->shape;
  result.meta.strides = sir::ContiguousStrides(result.meta.shape);
  return concat;
}

}  // namespace

DeferredAppends::DeferredAppends(const sir::Graph& captured, const Target& target)
    : graph_(captured) {
  if (!captured.is_handed_on || !target.can_record_gradients || captured.LearnsSizes()) return;
  const std::vector<size_t> indices = ops::FindAppends(captured);
  for (sir::Op& op : std::exchange(graph_.ops, {})) {
    if (std::ranges::binary_search(indices, graph_.ops.size() - added_ops_.size())) Defer(op);
    graph_.ops.push_back(std::move(op));
  }
}

void DeferredAppends::Defer(sir::Op& concat) {
  const auto rows = static_cast<sir::ValueId>(graph_.values.size());
  added_ops_.push_back(graph_.ops.size());
  graph_.ops.push_back(CopyOfRows(concat, rows));
  graph_.values.push_back({.meta = graph_.ops.back().results[0].meta});
  std::ranges::replace(graph_.outputs, concat.results[0].value, rows);

  const int64_t axis = concat.form.as<ops::forms::Axis>().axis;
  const sir::ValueId past = concat.form.operands[0].id();
  sir::TensorMeta& meta = graph_.values[past].meta.value();
  Shape with_room = meta.shape;
  with_room[axis] = Size::Symbol(past, with_room[axis].hint());
  meta.strides = sir::ContiguousStrides(with_room);
  concat.form.operands[0].meta = meta;

  v1::Append& append = appends_.emplace_back();
  append.set_past(past);
  append.set_rows(rows);
  append.set_axis(axis);
  append.set_element_bytes(sir::ByteCount(meta.dtype));
}

void DeferredAppends::AddTo(v1::Plan& plan, const std::vector<Segment>& segments) const {
  plan.mutable_appends()->Add(appends_.begin(), appends_.end());
  const auto is_added = [&](size_t index) { return std::ranges::binary_search(added_ops_, index); };
  plan.set_op_count(plan.op_count() - added_ops_.size());
  for (const Segment& segment : segments)
    plan.set_native_op_count(plan.native_op_count() -
                             std::ranges::count_if(segment.region, is_added));
}

void DeferredAppends::Renumber(std::map<size_t, std::string>& by_op) const {
  for (auto& [index, text] : std::exchange(by_op, {})) {
    const auto later = std::ranges::lower_bound(added_ops_, index);
    if (later == added_ops_.end() || *later != index)
      by_op[index - (later - added_ops_.begin())] = std::move(text);
  }
}

}  // namespace sotd::compiler
