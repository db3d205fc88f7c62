#include "translator/compiler/ir/dims.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sotd::compiler {

int64_t Typical(const Size& size) {
  constexpr double kLargest = 0x1p40;
  if (size.is_constant()) return size.hint();
  if (size.kind() == Size::Kind::kSymbol || !size.is_exact()) return kTypicalSymbol;
  if (size.kind() == Size::Kind::kFloorDivide) {
    return std::max<int64_t>(Typical(size.left()) / std::abs(Typical(size.right())), 2);
  }
  // No term cancels another, so a product is larger than its factors.
  double sum = 0;
  for (const Size::Term& term : size.terms()) {
    auto product = static_cast<double>(std::abs(term.coefficient));
    for (const Size& factor : term.factors) product *= static_cast<double>(Typical(factor));
    sum += product;
  }
  return static_cast<int64_t>(std::min(sum, kLargest));
}

std::strong_ordering CompareShapes(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  const auto [x, y] = std::ranges::mismatch(a, b);
  if (x == a.end()) return std::strong_ordering::equal;
  return Size::Order()(*x, *y) ? std::strong_ordering::less : std::strong_ordering::greater;
}

bool Contains(const Dims& axes, int64_t axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

std::string Text(const Dims& dims) { return Text(Shape(dims.begin(), dims.end())); }

std::string Text(const Shape& shape) {
  const auto format = [](std::string* out, const Size& size) { *out += size.ToString(); };
  return absl::StrCat("[", absl::StrJoin(shape, ",", format), "]");
}

Dims AxesBetween(int64_t first, int64_t last) {
  Dims axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims Inverse(const Dims& permutation) {
  Dims result(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) result[permutation[i]] = i;
  return result;
}

Shape Collapsed(Shape shape, const Dims& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Dims DifferingAxes(const Shape& a, const Shape& b) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(a); ++axis) {
    if (a[axis] != b[axis]) axes.push_back(axis);
  }
  return axes;
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  std::transform(shorter.rbegin(), shorter.rend(), result.rbegin(), result.rbegin(),
                 [](const Size& x, const Size& y) { return y == 1 ? x : y; });
  return result;
}

Shape DenseStrides(const Shape& shape, const Dims& order) {
  Shape strides(shape.size());
  Size stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = shape[*axis] == 1 ? 0 : stride;
    stride = stride * shape[*axis];
  }
  return strides;
}

Shape DenseStrides(const Shape& shape) {
  return DenseStrides(shape, AxesBetween(0, std::ssize(shape)));
}

Dims OrderOf(const Shape& strides) {
  Dims steps;
  for (const Size& stride : strides)
    steps.push_back(stride == 0 ? INT64_MAX : std::abs(Typical(stride)));
  Dims order = AxesBetween(0, std::ssize(strides));
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return steps[a] > steps[b]; });
  return order;
}

int64_t InnermostAxis(const Shape& shape, const Dims& order) {
  const auto axis =
      std::find_if(order.rbegin(), order.rend(), [&](int64_t a) { return shape[a] != 1; });
  return axis == order.rend() ? -1 : *axis;
}

std::optional<Shape> ReshapedStrides(const Shape& shape, const Shape& strides,
                                     const Shape& new_shape) {
  // This holds even where the two counts are different expressions.
  if (strides == DenseStrides(shape)) return DenseStrides(new_shape);
  // From the inside out, each new axis takes its elements from a run of evenly spaced ones.
  Shape result(new_shape.size());
  int64_t next = std::ssize(shape) - 1;
  Size run_length = 1;
  Size run_stride = 0;
  for (int64_t axis = std::ssize(new_shape) - 1; axis >= 0; --axis) {
    if (new_shape[axis] == 1) continue;
    for (; !Divides(new_shape[axis], run_length); --next) {
      if (next < 0) return std::nullopt;
      if (shape[next] == 1) continue;
      if (run_length == 1) run_stride = strides[next];
      if (strides[next] != run_stride * run_length) return std::nullopt;
      run_length = run_length * shape[next];
    }
    result[axis] = run_stride;
    run_stride = run_stride * new_shape[axis];
    run_length = run_length / new_shape[axis];
  }
  return result;
}

}  // namespace sotd::compiler
