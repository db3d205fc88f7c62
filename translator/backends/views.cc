#include "translator/backends/views.h"

#include "translator/ops/forms.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using ops::Kind;

// In elements, from the first of the op's operand to the first of its view.
Size OffsetOf(const sir::Op& op) {
  Size offset = 0;
  if (!ops::Is(op, Kind::kIndex)) return offset;
  const Shape strides =
      op.form.operands[0].meta.value_or(sir::TensorMeta{}).strides.value_or(Shape{});
  auto stride = strides.begin();
  for (const ops::forms::AxisIndex& entry : op.form.as<ops::forms::Index>().index) {
    if (entry.kind != ops::forms::AxisIndex::Kind::kInsert)
      offset = offset + entry.start * *stride++;
  }
  return offset;
}

}  // namespace

bool IsPlainView(const sir::Op& op) {
  if (!ops::Is(op, Kind::kIndex) && !ops::Is(op, Kind::kReshape) && !ops::Is(op, Kind::kTranspose))
    return false;
  const std::optional<sir::TensorMeta>& base = op.form.operands[0].meta;
  const sir::Result& view = op.results[0];
  return view.is_view && view.meta.stop_gradient && view.meta.strides && view.meta.place == "cpu" &&
         base && base->strides && !op.can_fail() && !op.has_learned_sizes && op.writes.empty();
}

v1::View DescribeView(const sir::Op& op, SizeExpressions& expressions) {
  const sir::TensorMeta& meta = op.results[0].meta;
  v1::View view;
  view.set_slot(op.results[0].value);
  view.set_base(op.form.operands[0].id());
  view.set_offset(expressions.Of(OffsetOf(op)));
  for (const Number size : expressions.Of(meta.shape)) view.add_shape(size);
  for (const Number stride : expressions.Of(meta.strides.value_or(Shape{})))
    view.add_strides(stride);
  return view;
}

}  // namespace sotd::compiler
