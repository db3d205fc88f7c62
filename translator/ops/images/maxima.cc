// Pools that tell where their maxima lie, and the op that puts them back there.

#include <cfloat>

#include "absl/functional/function_ref.h"
#include "translator/ops/family.h"
#include "translator/ops/images/windows.h"

namespace sotd::ops {
namespace {

// For each tap of a window and each result along some sides, the number of the pixel that it reads.
Term Joined(Term outer, Term inner, const Size& inner_pixels) {
  const Shape& a = outer.shape();
  const Shape& b = inner.shape();
  return Reshape(Reshape(outer, {a[0], 1, a[1], 1}) * outer.builder->Integer(inner_pixels) +
                     Reshape(inner, {1, b[0], 1, b[1]}),
                 {a[0] * b[0], a[1] * b[1]});
}

// The sides before the last as one.
Shape AsImages(const Shape& shape) {
  return {shape[0], shape[1], CountOf({shape.begin() + 2, shape.end() - 1}), shape.back()};
}

// The maxima and their places. `along` gives the pixels of the windows along an axis. The first of
// equal maxima wins, and NaN never does.
Lowered Located(const Site& site, absl::FunctionRef<Term(int64_t axis)> along) {
  if (IsDouble(site[0])) return Refuse("it pools doubles");
  const Term image = WithManyChannels(Reshape(site[0], AsImages(site[0].shape())));
  const Shape& in = image.shape();
  const Shape out = AsImages(site.ResultShape());
  constexpr int64_t kLeastPlanes = 4;  // Each takes a lane of a vector.
  if (site[0].rank() > 4 && Typical(in[1]) < kLeastPlanes) return Refuse("it pools few volumes");
  const Size area = in[2] * in[3];
  if (!site.builder.RequireAtLeast(1 << FLT_MANT_DIG, area)) return Refuse("its images are huge");
  Term places = along(2);
  for (int64_t axis = 3; axis < site[0].rank(); ++axis)
    places = Joined(places, along(axis), site[0].shape()[axis]);
  places = Reshape(places, {1, places.shape()[0], out[2], out[3]});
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
  return Terms{Reshape(y, site.ResultShape()), Reshape(place, site.ResultShape())};
}

}  // namespace

Lowered LowerLocateMaxima(Site& site, const forms::Pool& form) {
  return Located(site, [&](int64_t axis) {
    const int64_t side = axis - 2;
    const Shape shape = {form.kernel[side], site.ResultShape()[axis]};
    const Term start = Positions(site.builder, shape, 1) * static_cast<double>(form.strides[side]);
    return Clamp(
        start + Positions(site.builder, shape, 0) - static_cast<double>(form.padding_before[side]),
        0.0, site.builder.Integer(site[0].shape()[axis] - 1));
  });
}

// The op without places treats NaN otherwise.
Lowered LowerAdaptiveMaxPool(Site& site, const forms::Channels& /*form*/) {
  if (site.op.results.size() != 2) return Refuse("Paddle has another kernel for this spelling");
  return Located(site, [&](int64_t axis) {
    return AdaptiveWindows(site.builder, site[0].shape()[axis], site.ResultShape()[axis]).places;
  });
}

Outcome UnpoolRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor indices = call.tensor("indices");
  const std::string_view format = call.rule().callee == "unpool" ? "NCHW" : "NCDHW";
  Shape shape = call.sizes("shape");
  if (x.rank() != std::ssize(format) || call.text("format") != format ||
      (Only(indices.dtype) & kIndices) == 0 || !call.Equal(x.shape, indices.shape) ||
      shape.size() + 2 != format.size() || !AreAtLeast(call, shape, 1)) {
    return NotSupported("such an unpooling");
  }
  shape.insert(shape.begin(), {x.shape[0], x.shape[1]});
  call.op().can_raise = true;
  call.Describe({"x", "indices"});
  return call.New(x.dtype, std::move(shape));
}

// A value that a later one overwrites gets a gradient all the same.
Lowered LowerUnpool(Site& site) {
  const Shape& in = site[0].shape();
  const Shape& out = site.ResultShape();
  const Shape flat = {in[0] * in[1], CountOf(SidesOf(in))};
  const Size area = CountOf(SidesOf(out));
  const Term values = Reshape(site[0], flat);
  const Term places = CheckedIndices(Reshape(site[1], flat), area, false);
  const Term y = Scatter(StopGradient(values), places, 1, area);
  return Reshape(
      site.builder.WithGradient(y, values, [=](Term dy) { return Gather(dy, places, 1); }), out);
}

}  // namespace sotd::ops
