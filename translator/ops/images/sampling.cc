// Ops that sample images on a grid or in patches. Only replay runs them.

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome GridSampleRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor grid = call.tensor("grid");
  RETURN_IF_ERROR(SameDType(call, x, grid));
  if (x.rank() != 4 || grid.rank() != 4 || !call.Equal(grid.shape[3], 2) ||
      !call.Equal(x.shape[0], grid.shape[0])) {
    return NotSupported("such a grid");
  }
  return call.New(x.dtype, {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]});
}

// The shape is that of the images. The grid has a position for each of their pixels.
Outcome AffineGridRule(Context& call) {
  const Tensor x = call.tensor("x");
  Shape shape = call.sizes("shape");
  const int64_t sides = std::ssize(shape) - 2;
  if ((sides != 2 && sides != 3) || !AreAtLeast(call, shape, 1) ||
      !call.Equal(x.shape, {shape[0], sides, sides + 1})) {
    return NotSupported("such a grid");
  }
  shape.erase(shape.begin() + 1);
  shape.emplace_back(sides);
  return call.New(x.dtype, std::move(shape));
}

// The paddings are those before both sides, then those after.
Outcome UnfoldRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Shape kernel = call.sizes("kernel");
  const Shape strides = call.sizes("strides");
  const Shape paddings = call.sizes("paddings");
  const Shape dilations = call.sizes("dilations");
  const auto is_pair = [&](const Shape& sizes) {
    return sizes.size() == 2 && AreAtLeast(call, sizes, 1);
  };
  if (x.rank() != 4 || !is_pair(kernel) || !is_pair(strides) || !is_pair(dilations) ||
      paddings.size() != 4 || !AreAtLeast(call, paddings, 0)) {
    return NotSupported("such a window");
  }
  Size patches = 1;
  for (int side = 0; side < 2; ++side) {
    const Size slack = x.shape[2 + side] + paddings[side] + paddings[side + 2] -
                       dilations[side] * (kernel[side] - 1) - 1;
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    patches = patches * (slack / strides[side] + 1);
  }
  return call.New(x.dtype, {x.shape[0], x.shape[1] * ElementCount(kernel), patches});
}

}  // namespace sotd::ops
