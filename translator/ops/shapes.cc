#include "translator/ops/shapes.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace sotd::ops {
namespace {

bool IsUndecided(Context& call, const Size& a, const Size& b) {
  if (call.builder().IsLearned(a) == call.builder().IsLearned(b)) return false;
  call.LeaveToPaddleAnyway("only its kernel can tell whether a size that depends on data fits");
  return true;
}

}  // namespace

absl::StatusOr<int64_t> Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return WouldRaise("an axis is out of range");
  return axis < 0 ? axis + rank : axis;
}

bool CanBeEqual(Context& call, const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [&](const Size& x, const Size& y) {
    return IsUndecided(call, x, y) || call.Equal(x, y);
  });
}

absl::StatusOr<Shape> CommonShape(Context& call, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const Size& other : shorter) {
    // Whether a size is 1 comes last, since equal sizes broadcast either way.
    if (*size == 1) {
      *size = other;
    } else if (other != 1 && size->hint() == other.hint()) {
      call.Equal(*size, other);
    } else if (size->hint() == 1 && other != 1) {
      call.Fix(std::exchange(*size, other));
    } else if (other.hint() != 1 && IsUndecided(call, *size, other)) {
      if (call.builder().IsLearned(*size)) *size = other;
    } else if (!call.Equal(other, 1)) {
      call.Equal(*size, other);
      return WouldRaise("the shapes do not broadcast");
    }
    ++size;
  }
  return shape;
}

bool AreAtLeast(Context& call, const Shape& sizes, int64_t least) {
  return std::ranges::none_of(sizes, [&](const Size& size) { return call.Less(size, least); });
}

absl::Status SameDType(const Context& call, const Tensor& a, const Tensor& b) {
  if (call.under_amp() && IsFloat(a.dtype) && IsFloat(b.dtype)) return absl::OkStatus();
  return a.dtype == b.dtype ? absl::OkStatus() : NotSupported("tensors of different dtypes");
}

absl::StatusOr<Ints> AxesOf(const Context& call, const Tensor& x) {
  Ints axes = call.integers("axis");
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, Axis(axis, std::max(x.rank(), 1)));
  }
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  return axes;
}

absl::Status CheckAlike(Context& call, const std::vector<Tensor>& pieces) {
  for (const Tensor& piece : pieces) {
    RETURN_IF_ERROR(SameDType(call, piece, pieces[0]));
    if (!CanBeEqual(call, piece.shape, pieces[0].shape)) return WouldRaise("the shapes differ");
  }
  return absl::OkStatus();
}

Outcome Mapped(Context& call, std::any attributes) {
  Tensor x = call.tensor("x");
  call.Describe({"x"}, std::move(attributes));
  return call.New(x.dtype, std::move(x.shape));
}

}  // namespace sotd::ops
