// Ops that make a tensor from no data, random ones included.

#include <cmath>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

Outcome Full(Context& call) {
  call.Describe({"value"});
  return call.Filled(call.dtype("dtype"), ShapeOf(call.integers("shape")),
                     call.argument("value").constant);
}

DType LikeDType(Context& call) {
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : call.tensor("x").dtype;
  call.RunAs(dtype);
  return dtype;
}

// This kernel alone checks that the number fits the dtype.
Outcome FullLike(Context& call) {
  constexpr double kFitsEveryNumberType = 2e9;
  const DType dtype = LikeDType(call);
  const double magnitude = std::abs(call.real("value"));
  const bool surely_fits =
      dtype == DType::kBool ? call.real("value") == 0 || call.real("value") == 1
                            : magnitude < kFitsEveryNumberType ||
                                  (IsFloat(dtype) && (magnitude < 3.4e38 || std::isinf(magnitude)));
  call.op().can_raise = call.argument("value").is_value() || !surely_fits;
  call.Describe({"value"});
  return call.New(dtype, call.tensor("x").shape);
}

Outcome Empty(Context& call) {
  return call.New(call.dtype("dtype"), ShapeOf(call.integers("shape")));
}

Outcome EmptyLike(Context& call) { return call.New(LikeDType(call), call.tensor("x").shape); }

Outcome Eye(Context& call) {
  return call.New(call.dtype("dtype"), {call.integer("rows"), call.integer("columns")});
}

// The one element of a tensor that `full` made, as its dtype holds it.
absl::StatusOr<double> KnownNumber(Context& call, std::string_view name, DType dtype) {
  constexpr double kLargest = 1 << 30;
  const Tensor tensor = call.tensor(name);
  const Constant fill = call.FillOf(tensor);
  if (!fill.Is<int64_t>() && !fill.Is<double>()) return DependsOnData("a tensor gives a bound");
  const double value =
      fill.Is<double>() ? *fill.As<double>() : static_cast<double>(*fill.As<int64_t>());
  const bool is_moderate = std::abs(value) < kLargest;
  if (!is_moderate || tensor.dtype != dtype || !call.Equal(ElementCount(tensor.shape), 1)) {
    return NotSupported("such a bound");
  }
  if (IsInteger(tensor.dtype)) return std::trunc(value);
  return tensor.dtype == DType::kFloat32 ? static_cast<float>(value) : value;
}

// Paddle's Python hands over the bounds as tensors, straight from `full`.
Outcome Arange(Context& call) {
  const DType dtype = call.dtype("dtype");
  ASSIGN_OR_RETURN(const double start, KnownNumber(call, "start", dtype));
  ASSIGN_OR_RETURN(const double end, KnownNumber(call, "end", dtype));
  ASSIGN_OR_RETURN(const double step, KnownNumber(call, "step", dtype));
  if (step == 0) return WouldRaise("the step is zero");
  const double count = std::ceil((end - start) / step);
  if (count <= 0 || count > 1 << 30) return NotSupported("an empty or huge range");
  // The length must not depend on the precision that the kernel works it out in.
  const auto single = [](double value) { return static_cast<float>(value); };
  if (dtype == DType::kFloat32 && count != std::ceil(single(end - start) / single(step))) {
    return NotSupported("a range whose length depends on rounding");
  }
  call.Describe({}, {{"start", start}, {"step", step}});
  return call.New(dtype, {static_cast<int64_t>(count)});
}

Outcome Linspace(Context& call) {
  ASSIGN_OR_RETURN(const double count, KnownNumber(call, "count", DType::kInt32));
  for (const std::string_view name : {"start", "end"}) {
    const Tensor bound = call.tensor(name);
    if (bound.dtype != call.dtype("dtype") || !call.Equal(ElementCount(bound.shape), 1)) {
      return NotSupported("such a bound");
    }
  }
  return call.New(call.dtype("dtype"), {static_cast<int64_t>(count)});
}

Outcome Draw(Context& call) {
  call.op().is_random = true;
  return Empty(call);
}

Outcome DrawIntegers(Context& call) {
  if (call.integer("low") >= call.integer("high")) return WouldRaise("the range is empty");
  return Draw(call);
}

Outcome Permutation(Context& call) {
  call.op().is_random = true;
  return call.New(call.dtype("dtype"), {call.integer("count")});
}

Outcome Bernoulli(Context& call) {
  call.op().is_random = call.op().can_raise = true;
  Tensor x = call.tensor("x");
  return call.New(x.dtype, std::move(x.shape));
}

Outcome Dropout(Context& call) {
  const std::string_view mode = call.text("mode");
  const double p = call.real("p");
  const bool is_probability = p >= 0 && p <= 1;
  if (call.has("seeds") || !is_probability ||
      (mode != "upscale_in_train" && mode != "downgrade_in_infer")) {
    return NotSupported("such a dropout");
  }
  const bool training = !call.flag("is_test");
  call.op().is_random = training;
  if (!call.flag("fix_seed")) {
    call.Describe({"x"}, {{"p", p}, {"training", training}, {"upscale", mode.starts_with("up")}});
  }
  Tensor x = call.tensor("x");
  return call.New(x.dtype, std::move(x.shape));
}

// Accelerators return these on the CPU.
Outcome Measure(Context& call) {
  if (!call.on_cpu()) return NotSupported("the size of a tensor that is not on the CPU");
  const std::string_view what = call.rule().callee;
  if (what == "numel") return call.New(DType::kInt64, {});
  return call.New(what == "shape" ? DType::kInt32 : DType::kInt64, {call.tensor("x").rank()});
}

}  // namespace

std::vector<Rule> CreationRules() {
  return {
      {"full", "ints shape, number value, dtype dtype, place place", Full, kEvery, kEmptyToo},
      {"full_like", "Data x, number value, dtype? dtype, place place", FullLike, kPlain, 0, "full"},
      {"empty", "ints shape, dtype dtype, place place", Empty, kEvery, kEmptyToo},
      {"empty_like", "Data x, dtype? dtype, place place", EmptyLike, kPlain},
      {"eye", "int rows, int columns, dtype dtype, place place", Eye, kNumbers},
      {"arange", "Data start, Data end, Data step, dtype dtype, place place", Arange, kNumbers},
      {"linspace", "Data start, Data end, Data count, dtype dtype, place place", Linspace,
       kNumbers},
      {"uniform", "ints shape, dtype dtype, number min, number max, int seed, place place", Draw,
       kFloats},
      {"gaussian", "ints shape, float mean, float std, int seed, dtype dtype, place place", Draw,
       kFloats},
      {"randint", "int low, int high, ints shape, dtype dtype, place place", DrawIntegers,
       kIndices},
      {"randperm", "int count, dtype dtype, place place", Permutation, kNumbers},
      {"bernoulli", "Data x", Bernoulli, kFloats},
      {"dropout", "Tensor x, Data? seeds, float p, bool is_test, str mode, int seed, bool fix_seed",
       Dropout, kFloats},
      {"numel", "Data x", Measure, kPlain},
      {"shape", "Data x", Measure, kPlain},
      {"shape64", "Data x", Measure, kPlain},
  };
}

}  // namespace sotd::sir
