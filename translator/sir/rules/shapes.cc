#include "translator/sir/rules/shapes.h"

namespace sotd::sir {

absl::StatusOr<int64_t> Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return WouldRaise("an axis is out of range");
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<Shape> Broadcast(Context& call, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const Size& other : shorter) {
    if (call.Equal(*size, 1)) {
      *size = other;
    } else if (!call.Equal(other, 1) && !call.Equal(*size, other)) {
      return WouldRaise("the shapes do not broadcast");
    }
    ++size;
  }
  return shape;
}

absl::Status SameDType(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype ? absl::OkStatus() : NotSupported("tensors of different dtypes");
}

}  // namespace sotd::sir
