// Ops that sample images at points which a tensor gives.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

using forms::Beyond;

// The channels of each pixel as a row, after a row of zeros that stands for all pixels outside.
Term PixelRows(Term images) {
  const Shape& shape = images.shape();
  const Term rows =
      Reshape(Transpose(images, {0, 2, 3, 1}), {shape[0] * shape[2] * shape[3], shape[1]});
  return Concat({images.builder->Constant(0, {1, shape[1]}), rows}, 0);
}

// Those of whole coordinates in the images of those numbers.
Term RowsAt(const Shape& shape, Term image, Term y, Term x) {
  Builder& builder = *y.builder;
  const Term height = builder.Integer(shape[2]);
  const Term width = builder.Integer(shape[3]);
  const auto whole = [](Term each) { return Converted(each, DType::kInt64); };
  const Term row = (image * height + whole(y)) * width + whole(x) + 1.0;
  const auto within = [](Term at, Term size, Term inside) {
    return IfLessEqual(0.0, at, IfLess(at, size, inside, 0.0), 0.0);
  };
  return within(y, height, within(x, width, row));
}

// The same pixels, read where they lie along that axis.
Term PixelsAt(Term pixels, Term rows, int64_t axis) {
  return IfEqual(rows, 0.0, 0.0, Gather(pixels, IfEqual(rows, 0.0, 0.0, rows - 1.0), axis));
}

// A row of channels for each point, times its weight. The points lie in matrices, whose rows are to
// be short enough for their samples to stay in the cache. Each sample is a sparse product.
Term Bilinear(Term images, Term image, Term y, Term x, Term weight) {
  Builder& builder = *images.builder;
  const Shape& points = y.shape();
  const Shape corners = {points[0], 2, 2, points[1]};
  const auto spread = [](Term each) {
    return Reshape(each, {each.shape()[0], 1, 1, each.shape()[1]});
  };
  const auto side = [&](Term at, int64_t axis) {
    const Term low = StopGradient(Floor(spread(at)));
    const Term step = Converted(Positions(builder, corners, axis), at.dtype());
    return std::pair(low + step, IfEqual(step, 0.0, low + 1.0 - spread(at), spread(at) - low));
  };
  const auto [row, down] = side(y, 1);
  const auto [column, across] = side(x, 2);
  const auto listed = [&](Term each) { return AlongAxis(Broadcast(each, corners), 2, 0); };
  const Term rows = listed(RowsAt(images.shape(), spread(image), row, column));
  const Term weights = down * across * spread(weight);
  if (images.shape()[1] == 1) {
    // Such rows are too short for a product, and a copy of large masks would take longest.
    const Term pixels = PixelsAt(Reshape(images, {CountOf(images.shape()), 1}), rows, 0);
    return Reshape(Sum(Reshape(pixels, corners) * weights, {1, 2}), {CountOf(points), 1});
  }
  const Term point =
      Positions(builder, corners, 0) * builder.Integer(points[1]) + Positions(builder, corners, 3);
  return ScatterAdd(Gather(PixelRows(images), rows, 0) * listed(weights), listed(point), 0,
                    CountOf(points));
}

// From a coordinate between -1 and 1 to one in pixels.
Term InPixels(Term unit, const Size& size, const forms::GridSample& form) {
  const auto number = [&](const Size& each) {
    return Converted(unit.builder->Integer(each), unit.dtype());
  };
  const Term last = number(size - 1);
  const Term span = form.align_corners ? last : number(size);
  const double shift = form.align_corners ? 0 : 0.5;
  const Term at = (unit + 1.0) * (span * 0.5) - shift;
  if (form.padding == Beyond::kZeros) return at;
  if (form.padding == Beyond::kBorder) return Clamp(at, 0.0, last);
  const Term distance = IfLess(at + shift, 0.0, -(at + shift), at + shift);
  const Term period = span * 2.0;
  const Term phase = distance - StopGradient(Floor(distance / period)) * period;
  const Term reflected = IfLess(period - phase, phase, period - phase, phase) - shift;
  return form.align_corners ? reflected : Clamp(reflected, 0.0, last);
}

}  // namespace

Outcome GridSampleRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor grid = call.tensor("grid");
  RETURN_IF_ERROR(SameDType(call, x, grid));
  if (x.rank() != 4 || grid.rank() != 4 || !call.Equal(grid.shape[3], 2) ||
      !call.Equal(x.shape[0], grid.shape[0])) {
    return NotSupported("such a grid");
  }
  const bool is_nearest = call.text("mode") == "nearest";
  const std::optional<Beyond> padding = Parse<Beyond>(call.text("padding"));
  if (!padding || (!is_nearest && call.text("mode") != "bilinear"))
    return NotSupported("such a sampling");
  call.DescribeAs(DefinitionOf(is_nearest ? Kind::kSampleNearest : Kind::kGridSample),
                  {"x", "grid"}, forms::GridSample{*padding, call.flag("align_corners")});
  return call.New(x.dtype, {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]});
}

Lowered LowerGridSample(Site& site, const forms::GridSample& form) {
  const Shape& in = site[0].shape();
  const Shape& out = site.ResultShape();
  if (form.padding == Beyond::kReflection && form.align_corners &&
      !(site.builder.RequireAtLeast(in[2], 2) && site.builder.RequireAtLeast(in[3], 2))) {
    return Refuse("it reflects a single pixel");
  }
  // A short last axis would leave most lanes of a vector idle.
  constexpr int64_t kShortLine = 32;
  const Size lines = Typical(out[3]) < kShortLine ? 1 : out[2];
  const Shape points = {out[0] * lines, out[2] * out[3] / lines};
  const auto along = [&](int64_t axis) {
    return InPixels(Reshape(Slice(site[1], 3, 3 - axis, 1), points), in[axis], form);
  };
  const Term image = FloorDivide(Positions(site.builder, points, 0), site.builder.Integer(lines));
  const Term rows = Bilinear(site[0], image, along(2), along(3), site.builder.Constant(1, {1, 1}));
  return Transpose(Reshape(rows, {out[0], out[2], out[3], out[1]}), {0, 3, 1, 2});
}

// Ties go to the even pixel, and the grid gets a gradient of zeros.
Lowered LowerSampleNearest(Site& site, const forms::GridSample& form) {
  if (form.padding == Beyond::kReflection) return Refuse(kLastBitDecides);
  const Shape& in = site[0].shape();
  const Shape& out = site.ResultShape();
  const Shape points = {out[0], 1, out[2] * out[3]};
  const auto along = [&](int64_t axis) {
    return Round(InPixels(Reshape(Slice(site[1], 3, 3 - axis, 1), points), in[axis], form));
  };
  const Term rows = RowsAt(in, site.builder.Integer(0), along(2), along(3));
  const Term pixels = PixelsAt(Reshape(site[0], {in[0], in[1], in[2] * in[3]}), rows, 2);
  return WithExtraGradient(Reshape(pixels, out), site[1], Zeros);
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
  call.Describe({"x"}, forms::AffineGrid{.align_corners = call.flag("align_corners")});
  return call.New(x.dtype, std::move(shape));
}

// The positions are rounded as Paddle's are. An identity puts each point just on a pixel, where the
// last bit decides between two slopes.
Lowered LowerAffineGrid(Site& site, const forms::AffineGrid& form) {
  const Shape& shape = site.ResultShape();
  const int64_t sides = std::ssize(shape) - 2;
  Shape line(shape.size(), 1);
  line.front() = shape.front();
  line.back() = sides;
  const auto column = [&](int64_t index) { return Reshape(Slice(site[0], 2, index, 1), line); };
  Term y = column(sides);
  for (int64_t axis = 1; axis <= sides; ++axis) {
    if (!site.builder.RequireAtLeast(shape[axis], 2)) return Refuse("a side has a single pixel");
    const Term size = site.builder.Integer(shape[axis]);
    const Term position = Positions(site.builder, shape, axis);
    const auto in_floats = [&](Term each) { return Converted(each, y.dtype()); };
    const Term last = in_floats(size - 1.0);
    const Term span = form.align_corners ? last : in_floats(size);
    y = y + column(sides - axis) * (in_floats(position) * (2.0 / span) - last / span);
  }
  return y;
}

// Each group of channels has two offsets for each tap of each window, and perhaps a weight in
// `mask`.
Outcome DeformableConvRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor weight = call.tensor("weight");
  const forms::Deformable form = {call.integers("strides"), call.integers("dilations"),
                                  call.integers("paddings"), call.integer("offset_groups"),
                                  call.integer("groups")};
  const auto is_pair = [](const Ints& each, int64_t least) {
    return each.size() == 2 && std::ranges::min(each) >= least;
  };
  if (x.rank() != 4 || weight.rank() != 4 || !is_pair(form.strides, 1) ||
      !is_pair(form.dilations, 1) || !is_pair(form.paddings, 0) || form.offset_groups < 1 ||
      form.groups < 1 || call.integer("step") != 1 ||
      !call.Equal(x.shape[1], weight.shape[1] * form.groups) ||
      !call.Equal(weight.shape[0] % form.groups, 0) ||
      !call.Equal(weight.shape[0] % form.offset_groups, 0) ||
      !call.Equal(x.shape[1] % form.offset_groups, 0)) {
    return NotSupported("such a convolution");
  }
  Shape shape = {x.shape[0], weight.shape[2] * weight.shape[3] * form.offset_groups};
  for (int side = 0; side < 2; ++side) {
    const Size slack = x.shape[2 + side] + 2 * form.paddings[side] -
                       (weight.shape[2 + side] - 1) * form.dilations[side] - 1;
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    shape.push_back(slack / form.strides[side] + 1);
  }
  for (const char* name : {"weight", "mask", "offsets"}) {
    if (call.has(name)) RETURN_IF_ERROR(SameDType(call, x, call.tensor(name)));
  }
  if ((call.has("mask") && !call.Equal(call.tensor("mask").shape, shape)) ||
      !call.Equal(call.tensor("offsets").shape, {shape[0], shape[1] * 2, shape[2], shape[3]})) {
    return NotSupported("offsets or a mask of another shape");
  }
  shape[1] = weight.shape[0];
  call.Describe({"x", "offsets", "weight", "mask"}, form);
  return call.New(x.dtype, std::move(shape));
}

// The samples of a window are a row, which is multiplied by the filters.
Lowered LowerDeformableConv(Site& site, const forms::Deformable& form) {
  Builder& builder = site.builder;
  const Shape& in = site[0].shape();
  const Shape& filters = site[2].shape();
  const Shape& out = site.ResultShape();
  const Size parts = form.offset_groups;
  const Size taps = filters[2] * filters[3];
  const Shape samples = {out[0], out[2], out[3], filters[2], filters[3], parts};
  const Shape points = {out[0] * out[2], out[3] * taps * parts};
  const auto listed = [&](Term each) { return Reshape(Broadcast(each, samples), points); };
  const auto by_sample = [&](Term each) {
    return listed(Transpose(Reshape(each, {out[0], parts, filters[2], filters[3], out[2], out[3]}),
                            {0, 4, 5, 2, 3, 1}));
  };
  const Term offsets = Reshape(site[1], {out[0], parts * taps, 2, out[2], out[3]});
  const auto along = [&](int side) {
    const Term regular =
        Positions(builder, samples, 1 + side) * builder.Integer(form.strides[side]) +
        Positions(builder, samples, 3 + side) * builder.Integer(form.dilations[side]) -
        builder.Integer(form.paddings[side]);
    const Term at =
        listed(Converted(regular, offsets.dtype())) + by_sample(Slice(offsets, 2, side, 1));
    // A sample that is outside, or NaN, moves to where all its pixels are outside.
    return IfLess(-1.0, at, IfLess(at, builder.Integer(in[2 + side]), at, -2.0), -2.0);
  };
  const Term image =
      Positions(builder, samples, 0) * builder.Integer(parts) + Positions(builder, samples, 5);
  const Term rows = Bilinear(Reshape(site[0], {in[0] * parts, in[1] / parts, in[2], in[3]}),
                             listed(image), along(0), along(1),
                             site.operands[3] ? by_sample(site[3]) : builder.Constant(1, {1, 1}));

  const Size windows = out[0] * out[2] * out[3];
  const Size groups = form.groups;
  const Size depth = taps * filters[1];
  const Term left =
      Reshape(Transpose(Reshape(rows, {windows, taps, groups, filters[1]}), {2, 0, 1, 3}),
              {groups, windows, depth});
  const Term right = Reshape(Transpose(site[2], {0, 2, 3, 1}), {groups, out[1] / groups, depth});
  const Term y = Transpose(MatMul(left, SwapLastAxes(right)), {1, 0, 2});
  return Transpose(Reshape(y, {out[0], out[2], out[3], out[1]}), {0, 3, 1, 2});
}

}  // namespace sotd::ops
