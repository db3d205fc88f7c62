// Ops on boxes, which detectors also call regions of interest.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The image of each box. Those of one image follow each other.
Term ImagesOfBoxes(Term counts, const Size& boxes) {
  const Size& batch = counts.shape()[0];
  const Term ends = CumulativeSum(CheckedIndices(counts, boxes + 1, false), 0);
  const Term is_past =
      IfLess(Positions(*counts.builder, {boxes, 1}, 0), Reshape(ends, {1, batch}), 0.0, 1.0);
  return CheckedIndices(Converted(Sum(is_past, {1}), DType::kInt64), batch, false);
}

// As the primitives take them. Each box is at least a pixel wide and high if `widens`.
Term Boxes(const Site& site, const forms::RoiAlign& form, bool widens) {
  constexpr double kMostSamples = 4096;  // Past this, Paddle may have to raise for lack of memory.
  const Size& count = site[1].shape()[0];
  const Term corners = StopGradient(site[1]) * form.scale - (form.aligned ? 0.5 : 0);
  std::vector<Term> columns = {Converted(ImagesOfBoxes(site[2], count), DType::kFloat32)};
  for (const int64_t axis : {2, 3}) {
    const Term start = Slice(corners, 1, 3 - axis, 1);
    Term length = Slice(corners, 1, 5 - axis, 1) - start;
    if (widens) length = IfLess(length, 1.0, 1.0, length);
    const Term samples = form.samples > 0
                             ? site.builder.Constant(static_cast<double>(form.samples), {count, 1})
                             : -Floor(-length / site.builder.Integer(site.ResultShape()[axis]));
    FailIfAny(IfLessEqual(0.0, samples,
                          IfLess(samples + (start + length) * 0.0, kMostSamples, 0.0, 1.0), 1.0));
    // A backward may find other boxes than forward has checked.
    columns.insert(columns.end(), {start, length, Clamp(samples, 0, kMostSamples)});
  }
  return Reshape(Concat(columns, 1), {count, std::ssize(columns), 1, 1});
}

}  // namespace

Outcome RoiAlignRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor boxes = call.tensor("boxes");
  const Tensor counts = call.tensor("counts");
  RETURN_IF_ERROR(SameDType(call, x, boxes));
  if (x.rank() != 4 || boxes.rank() != 2 || !call.Equal(boxes.shape[1], 4) ||
      counts.dtype != DType::kInt32 || counts.rank() != 1 ||
      (!call.builder().IsLearned(counts.shape[0]) && !call.Equal(counts.shape[0], x.shape[0])) ||
      call.integer("height") < 1 || call.integer("width") < 1 || !(call.single("scale") > 0) ||
      call.IsEmpty(x.shape)) {
    return NotSupported("such boxes");
  }
  // A trial would have to make up the counts, which the kernel trusts.
  if (call.IsEmpty(boxes.shape) || call.under_amp() || (Only(x.dtype) & kFloats) == 0)
    return NotSupported("no boxes, or a rare dtype");
  call.op().can_raise = true;
  call.Describe({"x", "boxes", "counts"}, forms::RoiAlign{.scale = call.single("scale"),
                                                          .samples = call.integer("samples"),
                                                          .aligned = call.flag("aligned")});
  return call.New(x.dtype,
                  {boxes.shape[0], x.shape[1], call.integer("height"), call.integer("width")});
}

// Paddle's backward widens small boxes even where its forward does not.
Lowered LowerRoiAlign(Site& site, const forms::RoiAlign& form) {
  const Term x = site[0];
  site.builder.RequireEqual(site[2].shape()[0], x.shape()[0]);
  const Term y = Pooled(Primitive::kBoxPool, StopGradient(x), Boxes(site, form, !form.aligned),
                        site.ResultShape());
  if (!site.gives_gradient()) return y;
  const Term boxes = Boxes(site, form, /*widens=*/true);
  return site.builder.WithGradient(
      y, x, [=](Term dy) { return Pooled(Primitive::kBoxPoolGradient, dy, boxes, x.shape()); });
}

// Non-maximum suppression, in the spelling of Paddle 1, where each attribute follows its name. A
// row of the result has a class, a score and a box.
Outcome SuppressionRule(Context& call) {
  const Tensor boxes = call.tensor("boxes");
  if (boxes.rank() != 3 || call.IsEmpty(boxes.shape)) return NotSupported("such boxes");
  const Shape images = call.has("counts") ? call.tensor("counts").shape : Shape{boxes.shape[0]};
  ASSIGN_OR_RETURN(const Size kept, call.Learn());
  call.op().can_raise = true;
  return Argument::Tuple({call.New(boxes.dtype, {kept, boxes.shape[2] + 2}),
                          call.New(DType::kInt32, {kept, 1}), call.New(DType::kInt32, images)});
}

Saves SavesOfRoiAlign(const sir::Op& /*op*/) { return {.operands = {1, 2}}; }

}  // namespace sotd::ops
