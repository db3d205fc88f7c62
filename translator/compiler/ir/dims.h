#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "translator/sir/size.h"

namespace sotd::compiler {

// `==` on sizes means "for all values of the symbols". So a symbolic axis is never known to have
// size 1, and code for it must serve that size like any other.
using sir::Size;
// Also strides, in elements.
using sir::Shape;
// Axes, or other constants.
using Dims = std::vector<int64_t>;

// A guess for choices that affect only speed. It ignores hints, so a plan depends on its key alone.
inline constexpr int64_t kTypicalSymbol = 64;
int64_t Typical(const Size& size);
inline bool Divides(const Size& divisor, const Size& size) { return size % divisor == 0; }
// An arbitrary total order.
std::strong_ordering CompareShapes(const Shape& a, const Shape& b);

inline Size CountOf(const Shape& shape) { return sir::ElementCount(shape); }
bool Contains(const Dims& axes, int64_t axis);
std::string Text(const Dims& dims);
std::string Text(const Shape& shape);

// first, first + 1, ... last - 1.
Dims AxesBetween(int64_t first, int64_t last);
// result[i] = items[permutation[i]].
template <typename Item>
std::vector<Item> Permuted(const std::vector<Item>& items, const Dims& permutation) {
  std::vector<Item> result;
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}
Dims Inverse(const Dims& permutation);
// The shape with size 1 on the axes.
Shape Collapsed(Shape shape, const Dims& axes);
// The axes on which two shapes of one rank differ.
Dims DifferingAxes(const Shape& a, const Shape& b);
// By NumPy's rule, for shapes that are known to fit.
Shape BroadcastShapes(const Shape& a, const Shape& b);

// An *order* lists axes from the outermost in memory to the innermost. In the compiler, an axis of
// size 1 always has stride 0, so that equal layouts have equal strides.
Shape DenseStrides(const Shape& shape, const Dims& order);
Shape DenseStrides(const Shape& shape);
// Axes of stride 0 come first.
Dims OrderOf(const Shape& strides);
// The innermost axis whose size is not 1, or -1.
int64_t InnermostAxis(const Shape& shape, const Dims& order);
// The strides that show the same elements under a new shape, if there are such for all sizes.
std::optional<Shape> ReshapedStrides(const Shape& shape, const Shape& strides,
                                     const Shape& new_shape);

}  // namespace sotd::compiler
