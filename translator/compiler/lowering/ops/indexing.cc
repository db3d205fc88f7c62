// `x[index]` and `x[index] = value`.

#include <algorithm>
#include <span>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

Size CountTaken(const sir::AxisIndex& entry) {
  return entry.kind == sir::AxisIndex::Kind::kDrop ? 1 : entry.size;
}

// Applies ints, slices and None.
Term Selection(Term x, const std::vector<sir::AxisIndex>& index) {
  Shape shape;
  int64_t axis = 0;
  for (const sir::AxisIndex& entry : index) {
    if (entry.kind != sir::AxisIndex::Kind::kDrop) shape.push_back(entry.size);
    if (entry.kind == sir::AxisIndex::Kind::kInsert) continue;
    x = Slice(x, axis++, entry.start, CountTaken(entry), entry.step);
  }
  return Reshape(x, shape);
}

Results Index(Site& site) { return {Selection(site[0], site.op.form.index)}; }

// One index for each of the axes, which become one axis: in their place if they are neighbours,
// and otherwise the first.
Term GatherTogether(Term x, const Dims& axes, std::span<const std::optional<Term>> indices) {
  Term flat = x.builder->Integer(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& size = x.shape()[axes[i]];
    const Term index = CheckedIndices(indices[i].value_or(Term{}), size, true);
    flat = i == 0 ? index : flat * x.builder->Integer(size) + index;
  }
  const int64_t place = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
  Dims order = AxesBetween(0, x.rank());
  std::erase_if(order, [&](int64_t axis) { return Contains(axes, axis); });
  Shape merged = Permuted(x.shape(), order);
  merged.insert(merged.begin() + place, CountOf(Permuted(x.shape(), axes)));
  order.insert(order.begin() + place, axes.begin(), axes.end());
  return Gather(Reshape(Transpose(x, order), merged), AlongAxis(flat, std::ssize(merged), place),
                place);
}

Results IndexByTensors(Site& site) {
  Term x = site[0];
  size_t next = 1;
  for (const int64_t axis : site.Ints("position_axes")) {
    x = Gather(x, CheckedAlong(x, axis, site[next++], true), axis);
  }
  x = Selection(x, site.op.form.index);
  if (next < site.operands.size()) {
    x = GatherTogether(x, site.Ints("axes"), std::span(site.operands).subspan(next));
  }
  return {Reshape(x, site.ResultShape())};
}

// `x`, with `part` in the place of what the entries select from `axis` on.
Term Replaced(Term x, Term part, const std::vector<sir::AxisIndex>& entries, int64_t axis) {
  if (axis == x.rank()) return part;
  const Size& start = entries[axis].start;
  const Size end = start + CountTaken(entries[axis]);
  std::vector<Term> parts;
  if (start != 0) parts.push_back(Slice(x, axis, 0, start));
  parts.push_back(Replaced(Slice(x, axis, start, end - start), part, entries, axis + 1));
  if (end != x.shape()[axis]) parts.push_back(Slice(x, axis, end, x.shape()[axis] - end));
  return Concat(parts, axis);
}

Results SetIndex(Site& site) {
  // All of x is copied, which must not cost much more than the write.
  constexpr int64_t kSmallTensor = 4096;
  constexpr int64_t kSmallestShare = 8;
  std::vector<sir::AxisIndex> entries;
  Shape selected;  // As the user sees it.
  Shape box;
  for (const sir::AxisIndex& entry : site.op.form.index) {
    if (entry.kind != sir::AxisIndex::Kind::kDrop) selected.push_back(entry.size);
    if (entry.kind == sir::AxisIndex::Kind::kInsert) continue;
    if (entry.step != 1) return {};
    entries.push_back(entry);
    box.push_back(CountTaken(entry));
    if (!site.builder.RequireAtLeast(box.back(), 1)) return {};
  }
  const Term x = site[0];
  const Term value = site.AsResult(1);
  if (value.rank() > std::ssize(selected) ||
      Typical(CountOf(x.shape())) >
          std::max(kSmallTensor, kSmallestShare * Typical(CountOf(box)))) {
    return {};
  }
  const Term y = Replaced(x, Reshape(Broadcast(value, selected), box), entries, 0);
  if (box != x.shape()) return {y};
  // What is overwritten still gets a gradient, of zeros.
  return {sir::IsInteger(y.dtype()) ? y : WithExtraGradient(y, x, Zeros)};
}

Results SetWhere(Site& site) {
  Shape shape = site[1].shape();
  shape.resize(site[0].rank(), 1);
  return {IfEqual(Reshape(site[1], shape), 0.0, site[0], site.AsResult(2))};
}

}  // namespace

Lowerings IndexingLowerings() {
  return {
      {"index", Index},
      {"set_index", SetIndex},
      {"index_by_tensors", IndexByTensors},
      {"set_where", SetWhere},
  };
}

}  // namespace sotd::compiler
