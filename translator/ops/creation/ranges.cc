// Evenly spaced numbers. The operands of `arange` are its start and its step.

#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The one element of a tensor, if it is an int that its dtype holds exactly.
std::optional<Size> KnownInt(Context& call, std::string_view name, DType dtype) {
  const Tensor tensor = call.tensor(name);
  const std::optional<Shape> contents = call.ContentsOf(tensor.id);
  if (!contents || contents->size() != 1 || tensor.dtype != dtype) return std::nullopt;
  const Size& size = contents->front();
  const bool is_exact = call.Less(size, kExactFloats) && call.Less(-kExactFloats, size);
  return is_exact ? std::optional(size) : std::nullopt;
}

// The one element of a tensor, as its dtype holds it.
absl::StatusOr<double> KnownNumber(Context& call, std::string_view name, DType dtype) {
  constexpr double kLargest = 1 << 30;
  if (const std::optional<Size> size = KnownInt(call, name, dtype)) return call.Fix(*size);
  const Tensor tensor = call.tensor(name);
  const double* fill = call.FillOf(tensor);
  if (fill == nullptr) return call.LacksElements(call.argument(name), "a tensor gives a bound");
  const bool is_moderate = std::abs(*fill) < kLargest;
  if (!is_moderate || tensor.dtype != dtype || !call.Equal(ElementCount(tensor.shape), 1)) {
    return NotSupported("such a bound");
  }
  return IsInteger(dtype) ? std::trunc(*fill) : call.FloatIn(tensor).value_or(*fill);
}

bool IncludesEnd(const Context& call) { return call.rule().callee == "range_v2"; }

template <typename Real>
double LengthOfRange(const Context& call, Real span, Real step) {
  return IncludesEnd(call) ? std::floor(span / step + 1) : std::ceil(span / step);
}

Outcome RangeOfInts(Context& call, const Size& start, const Size& end, int64_t step) {
  if (step == 0) return WouldRaise("the step is zero");
  const Size count = IncludesEnd(call) ? (end - start) / step + 1 : 0 - (start - end) / step;
  if (call.Less(count, IncludesEnd(call) ? 1 : 0))
    return NotSupported("a range that runs the wrong way");
  if (call.Equal(count, 0)) return call.New(call.dtype("dtype"), {0});
  call.Describe({});
  call.op().form.operands = {call.OperandOf(Argument::Of(start)),
                             call.OperandOf(Argument::Of(step))};
  return call.New(call.dtype("dtype"), {count});
}

}  // namespace

// Paddle's Python hands over the bounds as tensors, straight from `full`.
Outcome ArangeRule(Context& call) {
  const DType dtype = call.dtype("dtype");
  const std::optional<Size> first = KnownInt(call, "start", dtype);
  const std::optional<Size> limit = KnownInt(call, "end", dtype);
  const std::optional<Size> stride = KnownInt(call, "step", dtype);
  if (first && limit && stride) return RangeOfInts(call, *first, *limit, call.Fix(*stride));

  ASSIGN_OR_RETURN(const double start, KnownNumber(call, "start", dtype));
  ASSIGN_OR_RETURN(const double end, KnownNumber(call, "end", dtype));
  ASSIGN_OR_RETURN(const double step, KnownNumber(call, "step", dtype));
  if (step == 0) return WouldRaise("the step is zero");
  const double count = LengthOfRange(call, end - start, step);
  if (count <= 0 || count > 1 << 30) return NotSupported("an empty or huge range");
  // The length must not depend on the precision that the kernel works it out in.
  const auto single = [](double value) { return static_cast<float>(value); };
  if (dtype == DType::kFloat32 && count != LengthOfRange(call, single(end - start), single(step))) {
    return NotSupported("a range whose length depends on rounding");
  }
  call.Describe({});
  call.op().form.operands = {{.constant = Constant::Float(start)},
                             {.constant = Constant::Float(step)}};
  return call.New(dtype, {static_cast<int64_t>(count)});
}

Lowered LowerArange(Site& site) {
  const Term positions = Positions(site.builder, site.ResultShape(), 0);
  if (site.gives_floats() && IsFloat(site[1].dtype())) {
    // Paddle adds the step again and again, so its rounding errors pile up.
    return CumulativeSum(IfEqual(positions, 0.0, site[0], site[1]), 0);
  }
  return Converted(positions * site.As(1, DType::kInt64) + site.As(0, DType::kInt64),
                   ComputedAs(site.result_dtype()));
}

Outcome LinspaceRule(Context& call) {
  const std::optional<Size> count = KnownInt(call, "count", DType::kInt32);
  if (!count) return call.LacksElements(call.argument("count"), "a tensor gives the count");
  for (const std::string_view name : {"start", "end"}) {
    const Tensor bound = call.tensor(name);
    if (bound.dtype != call.dtype("dtype") || !call.Equal(ElementCount(bound.shape), 1)) {
      return NotSupported("such a bound");
    }
  }
  call.Describe({"start", "end"});
  return call.New(call.dtype("dtype"), {*count});
}

// Paddle steps in doubles, from the nearer end.
Lowered LowerLinspace(Site& site) {
  const Size& count = site.ResultShape()[0];
  if (!site.gives_floats()) return Refuse("its numbers are integers");
  const Term start = Reshape(site[0], {1});
  if (count == 1) return start;
  site.builder.RequireAtLeast(count, 2);
  const auto wide = [](Term x) { return Converted(x, DType::kFloat64); };
  const Term end = Reshape(site[1], {1});
  const Term last = site.builder.Integer(count - 1);
  const Term step = wide(end - start) / wide(last);
  const Term position = Positions(site.builder, {count}, 0);
  return IfLess(position, site.builder.Integer(count / 2), wide(start) + step * wide(position),
                wide(end) - step * wide(last - position));
}

}  // namespace sotd::ops
