// Pools that tell where their maxima lie, and the op that puts them back there.

#include <cfloat>

#include "translator/ops/family.h"
#include "translator/ops/images/windows.h"

namespace sotd::ops {
namespace {

// The maxima and their places, from the pixels of the windows along each side. The first of equal
// maxima wins, and NaN never does.
Lowered Located(const Site& site, Term rows, Term columns) {
  const Term image = WithManyChannels(site[0]);
  const Shape& in = image.shape();
  const Shape& out = site.ResultShape();
  const Size area = in[2] * in[3];
  const Size taps = rows.shape()[0] * columns.shape()[0];
  if (!site.builder.RequireAtLeast(1 << FLT_MANT_DIG, area)) return Refuse("its images are huge");
  const Term places =
      Reshape(Reshape(rows, {rows.shape()[0], 1, out[2], 1}) * site.builder.Integer(in[3]) +
                  Reshape(columns, {1, columns.shape()[0], 1, out[3]}),
              {1, taps, out[2], out[3]});
  const auto pooled = [&](Primitive primitive) {
    return Reshape(Pooled(primitive, StopGradient(image), Converted(places, DType::kFloat32),
                          {in[0], in[1], out[2], out[3]}),
                   {out[0], out[1], out[2] * out[3]});
  };
  const Term place = Converted(pooled(Primitive::kPlaceOfMax), DType::kInt64);
  const Term planes = Reshape(site[0], {out[0], out[1], area});
  // The caller can write anything over the places, and the backward reads them.
  const Term y = site.builder.WithGradient(pooled(Primitive::kMaxOfTaps), planes, [=](Term dy) {
    return ScatterAdd(dy, Clamp(place, 0.0, dy.builder->Integer(area - 1)), 2, area);
  });
  return Terms{Reshape(y, out), Reshape(place, out)};
}

}  // namespace

Lowered LowerLocateMaxima(Site& site, const forms::Pool& form) {
  if (IsDouble(site[0])) return Refuse("it pools doubles");
  const auto places = [&](int side) {
    const Shape shape = {form.kernel[side], site.ResultShape()[2 + side]};
    const Term start = Positions(site.builder, shape, 1) * static_cast<double>(form.strides[side]);
    return Clamp(
        start + Positions(site.builder, shape, 0) - static_cast<double>(form.padding_before[side]),
        0.0, site.builder.Integer(site[0].shape()[2 + side] - 1));
  };
  return Located(site, places(0), places(1));
}

// The op without places treats NaN otherwise.
Lowered LowerAdaptiveMaxPool(Site& site, const forms::Channels& /*form*/) {
  if (site.op.results.size() != 2) return Refuse("Paddle has another kernel for this spelling");
  if (IsDouble(site[0])) return Refuse("it pools doubles");
  const auto places = [&](int axis) {
    return AdaptiveWindows(site.builder, site[0].shape()[axis], site.ResultShape()[axis]).places;
  };
  return Located(site, places(2), places(3));
}

Outcome UnpoolRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor indices = call.tensor("indices");
  const Shape sides = call.sizes("shape");
  if (x.rank() != 4 || call.text("format") != "NCHW" || (Only(indices.dtype) & kIndices) == 0 ||
      !call.Equal(x.shape, indices.shape) || sides.size() != 2 || !AreAtLeast(call, sides, 1)) {
    return NotSupported("such an unpooling");
  }
  call.op().can_raise = true;
  call.Describe({"x", "indices"});
  return call.New(x.dtype, {x.shape[0], x.shape[1], sides[0], sides[1]});
}

// A value that a later one overwrites gets a gradient all the same.
Lowered LowerUnpool(Site& site) {
  const Shape& in = site[0].shape();
  const Shape& out = site.ResultShape();
  const Shape flat = {in[0] * in[1], in[2] * in[3]};
  const Term values = Reshape(site[0], flat);
  const Term places = CheckedIndices(Reshape(site[1], flat), out[2] * out[3], false);
  const Term y = Scatter(StopGradient(values), places, 1, out[2] * out[3]);
  return Reshape(
      site.builder.WithGradient(y, values, [=](Term dy) { return Gather(dy, places, 1); }), out);
}

}  // namespace sotd::ops
