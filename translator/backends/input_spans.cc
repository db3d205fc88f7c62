#include "translator/backends/input_spans.h"

#include <algorithm>
#include <iterator>

#include "translator/compiler/ir/dims.h"
#include "translator/compiler/partition/usage.h"
#include "translator/ops/table.h"

namespace sotd::compiler {

void InputSpans::Add(const Segment& segment) {
  std::vector<size_t> indices;
  std::ranges::set_union(segment.before, segment.region, std::back_inserter(indices));
  // Gradients are cleared after the program, which for these is their proper turn.
  while (!indices.empty() && ops::Is(graph_.ops[indices.back()], ops::Kind::kClearGradient))
    indices.pop_back();
  std::set<sir::ValueId> used;
  std::set<sir::ValueId> written;
  for (const size_t index : indices) {
    const sir::Op& op = graph_.ops[index];
    for (const sir::ValueId value : TensorsUsedBy(graph_, op)) AddInputsBehind(value, used);
    if (ops::Is(op, ops::Kind::kContiguous)) continue;  // It gives its target new memory.
    for (const sir::ValueId value : op.writes) AddInputsBehind(value, written);
  }
  if (!written.empty()) used_.merge(used);
  written_.merge(written);
}

void InputSpans::AddInputsBehind(sir::ValueId value, std::set<sir::ValueId>& inputs) const {
  for (const sir::ValueId owner : aliases_.OwnersOf(value)) {
    if (owner < graph_.input_count) inputs.insert(owner);
  }
}

void InputSpans::WriteTo(v1::Plan& plan, SizeExpressions& expressions) const {
  for (const sir::ValueId input : used_) {
    const std::optional<sir::TensorMeta>& meta = graph_.values[input].meta;
    if (!meta || !meta->strides || meta->place != "cpu" || CountOf(meta->shape) == 0) continue;
    const int64_t bytes = sir::ByteCount(meta->dtype);
    Number back = 0;
    Number ahead = bytes;
    for (int axis = 0; axis < meta->rank(); ++axis) {
      const Size reach = (meta->shape[axis] - 1) * (*meta->strides)[axis] * bytes;
      back = expressions.Add(back, expressions.Maximum(expressions.Of(0 - reach), 0));
      ahead = expressions.Add(ahead, expressions.Maximum(expressions.Of(reach), 0));
    }
    v1::InputSpan& span = *plan.add_input_spans();
    span.set_input(input);
    span.set_begin(expressions.Multiply(back, -1));
    span.set_end(ahead);
    span.set_is_written(written_.contains(input));
  }
}

}  // namespace sotd::compiler
