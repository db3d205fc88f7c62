#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sotd::compiler {

// A shape, strides in elements, or a list of axes.
using Dims = std::vector<int64_t>;

int64_t CountOf(const Dims& shape);
bool Contains(const Dims& axes, int64_t axis);
std::string ToString(const Dims& dims);

// first, first + 1, ... last - 1.
Dims AxesBetween(int64_t first, int64_t last);
// result[i] = dims[permutation[i]].
Dims Permuted(const Dims& dims, const Dims& permutation);
Dims Inverse(const Dims& permutation);
// The shape with size 1 on the axes.
Dims Collapsed(Dims shape, const Dims& axes);
// The axes on which two shapes of one rank differ.
Dims DifferingAxes(const Dims& a, const Dims& b);
// By NumPy's rule, for shapes that are known to fit.
Dims BroadcastShapes(const Dims& a, const Dims& b);

// An *order* lists axes from the outermost in memory to the innermost. In the compiler, an axis of
// size 1 always has stride 0, so that equal layouts have equal strides.
Dims DenseStrides(const Dims& shape, const Dims& order);
Dims DenseStrides(const Dims& shape);
// Axes of stride 0 come first.
Dims OrderOf(const Dims& strides);
// The innermost axis whose size is not 1, or -1.
int64_t InnermostAxis(const Dims& shape, const Dims& order);
// The strides that show the same elements under a new shape, if there are such.
std::optional<Dims> ReshapedStrides(const Dims& shape, const Dims& strides, const Dims& new_shape);

}  // namespace sotd::compiler
