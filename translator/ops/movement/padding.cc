// Padding with a number, or with a tensor's own elements.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

using forms::Padding;

Outcome Padded(Context& call, Tensor x, Shape before, Shape after, Padding mode) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.shape[axis] = x.shape[axis] + before[axis] + after[axis];
  }
  call.Describe({"x", "value"},
                forms::Pad{.before = std::move(before), .after = std::move(after), .mode = mode});
  return call.New(x.dtype, std::move(x.shape));
}

Term PaddedWithPixels(const Site& site, Padding mode, Term x, int64_t axis, const Size& before) {
  const Term size = site.builder.Integer(x.shape()[axis]);
  const Term last = site.builder.Integer(x.shape()[axis] - 1);
  Term index = Positions(site.builder, site.ResultShape(), axis) - site.builder.Integer(before);
  if (mode == Padding::kReflect) index = last - Abs(last - Abs(index));
  if (mode == Padding::kCircular) index = index - FloorDivide(index, size) * size;
  return Gather(x, Clamp(index, 0.0, last), axis);
}

}  // namespace

// The widths come in pairs: before and after each axis.
Outcome PadRule(Context& call) {
  Tensor x = call.tensor("x");
  const Shape widths = call.sizes("widths");
  if (x.rank() == 0 || std::ssize(widths) != 2 * x.rank() || !AreAtLeast(call, widths, 0)) {
    return NotSupported("such widths");
  }
  Shape before;
  Shape after;
  for (size_t i = 0; i < widths.size(); ++i) (i % 2 == 0 ? before : after).push_back(widths[i]);
  return Padded(call, std::move(x), std::move(before), std::move(after), Padding::kConstant);
}

// Here the pairs start from the last of the three spatial axes.
Outcome PadVolumesRule(Context& call) {
  Tensor x = call.tensor("x");
  const Shape widths = call.sizes("widths");
  const std::optional<Padding> mode = Parse<Padding>(call.text("mode"));
  const std::string_view format = call.text("format");
  if (x.rank() != 5 || widths.size() != 6 || !AreAtLeast(call, widths, 0) ||
      (format != "NCDHW" && format != "NDHWC") || !mode) {
    return NotSupported("such a padding");
  }
  Shape before(x.rank());
  Shape after(x.rank());
  for (int side = 0; side < 3; ++side) {
    const int axis = (format == "NCDHW" ? 4 : 3) - side;
    before[axis] = widths[2 * side];
    after[axis] = widths[2 * side + 1];
    const Size& size = x.shape[axis];
    if (mode == Padding::kReflect &&
        !(call.Less(before[axis], size) && call.Less(after[axis], size))) {
      return WouldRaise("the padding is too wide to reflect");
    }
  }
  return Padded(call, std::move(x), std::move(before), std::move(after), *mode);
}

Lowered LowerPad(Site& site, const forms::Pad& form) {
  const auto& [before, after, mode] = form;
  if (site.IsTensor(1)) return Refuse("a tensor gives its value");
  Term x = site[0];
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    if (!site.builder.RequireAtLeast(before[axis], 0) ||
        !site.builder.RequireAtLeast(after[axis], 0)) {
      return Refuse("a width is negative");
    }
    x = mode == Padding::kConstant
            ? PaddedWithValue(x, axis, before[axis], after[axis], site.AsResult(1))
            : PaddedWithPixels(site, mode, x, axis, before[axis]);
  }
  return x;
}

}  // namespace sotd::ops
