#include "translator/compiler/primitives/dims.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sotd::compiler {

int64_t CountOf(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

bool Contains(const Dims& axes, int64_t axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

std::string ToString(const Dims& dims) { return absl::StrCat("[", absl::StrJoin(dims, ","), "]"); }

Dims AxesBetween(int64_t first, int64_t last) {
  Dims axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims Permuted(const Dims& dims, const Dims& permutation) {
  Dims result;
  for (const int64_t axis : permutation) result.push_back(dims[axis]);
  return result;
}

Dims Inverse(const Dims& permutation) {
  Dims result(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) result[permutation[i]] = i;
  return result;
}

Dims Collapsed(Dims shape, const Dims& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Dims DifferingAxes(const Dims& a, const Dims& b) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(a); ++axis) {
    if (a[axis] != b[axis]) axes.push_back(axis);
  }
  return axes;
}

Dims BroadcastShapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  std::transform(shorter.rbegin(), shorter.rend(), result.rbegin(), result.rbegin(),
                 [](int64_t x, int64_t y) { return std::max(x, y); });
  return result;
}

Dims DenseStrides(const Dims& shape, const Dims& order) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = shape[*axis] == 1 ? 0 : stride;
    stride *= shape[*axis];
  }
  return strides;
}

Dims DenseStrides(const Dims& shape) {
  return DenseStrides(shape, AxesBetween(0, std::ssize(shape)));
}

Dims OrderOf(const Dims& strides) {
  Dims order = AxesBetween(0, std::ssize(strides));
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return strides[b] != 0 && (strides[a] == 0 || strides[a] > strides[b]);
  });
  return order;
}

int64_t InnermostAxis(const Dims& shape, const Dims& order) {
  const auto axis =
      std::find_if(order.rbegin(), order.rend(), [&](int64_t a) { return shape[a] != 1; });
  return axis == order.rend() ? -1 : *axis;
}

std::optional<Dims> ReshapedStrides(const Dims& shape, const Dims& strides, const Dims& new_shape) {
  // From the inside out, each new axis takes its elements from a run of evenly spaced ones.
  Dims result(new_shape.size());
  int64_t next = std::ssize(shape) - 1;
  int64_t run_length = 1;
  int64_t run_stride = 0;
  for (int64_t axis = std::ssize(new_shape) - 1; axis >= 0; --axis) {
    if (new_shape[axis] == 1) continue;
    for (; run_length % new_shape[axis] != 0; --next) {
      if (shape[next] == 1) continue;
      if (run_length == 1) run_stride = strides[next];
      if (strides[next] != run_stride * run_length) return std::nullopt;
      run_length *= shape[next];
    }
    result[axis] = run_stride;
    run_stride *= new_shape[axis];
    run_length /= new_shape[axis];
  }
  return result;
}

}  // namespace sotd::compiler
