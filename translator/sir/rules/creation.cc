// Ops that make a tensor from no data, random ones included.

#include <cmath>
#include <cstring>

#include "base/helpers.h"
#include "translator/sir/analysis/contents.h"
#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

Outcome Full(Context& call) {
  call.Describe({"value"});
  return call.Filled(call.dtype("dtype"), call.sizes("shape"), call.argument("value").constant);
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
  call.op().can_raise = !call.argument("value").is_constant() || !surely_fits;
  call.Describe({"value"});
  return call.New(dtype, call.tensor("x").shape);
}

// Only eager mode has these.
Outcome OnesOrZeros(Context& call) {
  const bool is_like = call.has("x");
  call.Describe({});
  call.op().form.operands = {{.constant = Constant::Int(call.rule().callee[0] == 'o' ? 1 : 0)}};
  return call.New(is_like ? LikeDType(call) : call.dtype("dtype"),
                  is_like ? call.tensor("x").shape : call.sizes("shape"));
}

Outcome Empty(Context& call) { return call.New(call.dtype("dtype"), call.sizes("shape")); }

Outcome EmptyLike(Context& call) { return call.New(LikeDType(call), call.tensor("x").shape); }

Outcome Eye(Context& call) {
  return call.New(call.dtype("dtype"), {call.size("rows"), call.size("columns")});
}

// The one element of a tensor, if it is an int that its dtype holds exactly.
std::optional<Size> KnownInt(Context& call, std::string_view name, DType dtype) {
  constexpr int64_t kExactFloats = 1 << 24;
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
  if (fill == nullptr) return DependsOnData("a tensor gives a bound");
  const bool is_moderate = std::abs(*fill) < kLargest;
  if (!is_moderate || tensor.dtype != dtype || !call.Equal(ElementCount(tensor.shape), 1)) {
    return NotSupported("such a bound");
  }
  if (IsInteger(tensor.dtype)) return std::trunc(*fill);
  return tensor.dtype == DType::kFloat32 ? static_cast<float>(*fill) : *fill;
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

// Paddle's Python hands over the bounds as tensors, straight from `full`.
Outcome Arange(Context& call) {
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

Outcome Linspace(Context& call) {
  const std::optional<Size> count = KnownInt(call, "count", DType::kInt32);
  if (!count) return DependsOnData("a tensor gives the count");
  for (const std::string_view name : {"start", "end"}) {
    const Tensor bound = call.tensor(name);
    if (bound.dtype != call.dtype("dtype") || !call.Equal(ElementCount(bound.shape), 1)) {
      return NotSupported("such a bound");
    }
  }
  return call.New(call.dtype("dtype"), {*count});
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
  return call.New(call.dtype("dtype"), {call.size("count")});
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
  Tensor x = call.tensor("x");
  if (!training && mode == "downgrade_in_infer" && x.rank() < 2) {
    return NotSupported("a tensor that the CPU's kernel cannot take as a matrix");
  }
  call.op().is_random = training;
  if (!call.flag("fix_seed")) {
    call.Describe({"x"}, {{"p", p}, {"training", training}, {"upscale", mode.starts_with("up")}});
  }
  return call.New(x.dtype, std::move(x.shape));
}

// Accelerators return these on the CPU.
Outcome Measure(Context& call) {
  if (!call.on_cpu()) return NotSupported("the size of a tensor that is not on the CPU");
  const std::string_view what = call.rule().callee;
  const Shape shape = call.tensor("x").shape;
  call.Describe({});
  for (const Size& size : what == "numel" ? Shape{ElementCount(shape)} : shape) {
    call.op().form.operands.push_back(call.OperandOf(Argument::Of(size)));
  }
  if (what == "numel") return call.New(DType::kInt64, {});
  return call.New(what == "shape" ? DType::kInt32 : DType::kInt64, {std::ssize(shape)});
}

// The shape of nested sequences. Appends their numbers.
absl::StatusOr<Shape> NestedShape(Context& call, const Argument& data,
                                  std::vector<Operand>& numbers) {
  if (call.NumberType(data)) {
    numbers.push_back(call.OperandOf(data));
    return Shape();
  }
  if (!data.is_sequence()) return NotSupported("data that is no real number");
  Shape shape;
  for (const Argument& item : data.items) {
    ASSIGN_OR_RETURN(Shape inner, NestedShape(call, item, numbers));
    if (&item != data.items.data() && inner != shape) return WouldRaise("the lengths differ");
    shape = std::move(inner);
  }
  shape.insert(shape.begin(), std::ssize(data.items));
  return shape;
}

// The shape of (bytes, shape, NumPy dtype). Appends its numbers, if they are few ints.
absl::StatusOr<Shape> ArrayShape(const std::vector<Argument>& array,
                                 std::vector<Operand>& numbers) {
  const std::optional<DType> dtype = array.size() == 3 ? DTypeOf(array[2]) : std::nullopt;
  if (!dtype || dtype == DType::kBfloat16) return NotSupported("such an array");
  Shape shape;
  for (const Argument& size : array[1].items) shape.push_back(size.AsSize().value_or(-1));
  const std::string& bytes = array[0].constant.As<Constant::Bytes>()->data;
  if (!array[1].is_sequence() || !AreConstants(shape) || !IsPossible(shape) ||
      ElementCount(shape) * ByteCount(*dtype) != std::ssize(bytes)) {
    return NotSupported("an array of another size than its shape");
  }
  if ((Only(*dtype) & kIndices) == 0 || ElementCount(shape).hint() > kMostContents) return shape;
  const auto read = [&](auto number) {
    for (size_t at = 0; at < bytes.size(); at += sizeof number) {
      std::memcpy(&number, &bytes[at], sizeof number);
      numbers.push_back({.constant = Constant::Int(number)});
    }
  };
  dtype == DType::kInt32 ? read(int32_t{}) : read(int64_t{});
  return shape;
}

Outcome TensorOfData(Context& call) {
  const Argument& data = call.argument("data");
  const bool is_array = data.kind == Argument::Kind::kTuple && !data.items.empty() &&
                        data.items[0].constant.Is<Constant::Bytes>();
  std::vector<Operand> numbers;
  ASSIGN_OR_RETURN(Shape shape,
                   is_array ? ArrayShape(data.items, numbers) : NestedShape(call, data, numbers));
  const auto* dtype = call.argument("dtype").constant.As<Constant::Named>();
  if (dtype == nullptr || !dtype->name.starts_with("dtype.")) {
    return NotSupported("this spelling of a dtype");
  }
  if (ElementCount(shape) == std::ssize(numbers) && std::ssize(numbers) <= kMostContents) {
    call.Describe({});
    call.op().form.operands = std::move(numbers);
  }
  Argument result = call.New(call.dtype("dtype"), std::move(shape));
  call.op().results[0].meta.stop_gradient = call.flag("stop_gradient");
  return result;
}

}  // namespace

std::vector<Rule> CreationRules() {
  constexpr std::string_view kOfShape = "sizes shape, dtype dtype, place place";
  constexpr std::string_view kRange = "Data start, Data end, Data step, dtype dtype, place place";
  constexpr std::string_view kLike = "Data x, dtype? dtype, place place";
  return {
      {"full", "sizes shape, number value, dtype dtype, place place", Full, kEvery, kEmptyToo},
      {"full_like", "Data x, number value, dtype? dtype, place place", FullLike, kPlain, 0, "full"},
      {"empty", kOfShape, Empty, kEvery, kEmptyToo},
      {"empty_like", kLike, EmptyLike, kPlain},
      {"ones", kOfShape, OnesOrZeros, kEvery, kEmptyToo, "full"},
      {"zeros", kOfShape, OnesOrZeros, kEvery, kEmptyToo, "full"},
      {"ones_like", kLike, OnesOrZeros, kPlain, 0, "full"},
      {"zeros_like", kLike, OnesOrZeros, kPlain, 0, "full"},
      {"eye", "size rows, size columns, dtype dtype, place place", Eye, kNumbers},
      {"arange", kRange, Arange, kNumbers, kEmptyToo},
      {"range_v2", kRange, Arange, kNumbers, 0, "arange"},
      {"linspace", "Data start, Data end, Data count, dtype dtype, place place", Linspace,
       kNumbers},
      {"logspace", "Data start, Data end, Data count, Data base, dtype dtype, place place",
       Linspace, kNumbers},
      {"uniform", "sizes shape, dtype dtype, number min, number max, int seed, place place", Draw,
       kFloats},
      {"gaussian", "sizes shape, float mean, float std, int seed, dtype dtype, place place", Draw,
       kFloats},
      {"randint", "int low, int high, sizes shape, dtype dtype, place place", DrawIntegers,
       kIndices},
      {"randperm", "size count, dtype dtype, place place", Permutation, kNumbers},
      {"bernoulli", "Data x", Bernoulli, kFloats},
      {"dropout", "Tensor x, Data? seeds, float p, bool is_test, str mode, int seed, bool fix_seed",
       Dropout, kFloats},
      {helpers::leaves::kTensorOf, "any data, dtype dtype, place place, bool stop_gradient",
       TensorOfData, kEvery, kEmptyToo, "constant"},
      {"numel", "Data x", Measure, kPlain, kEmptyToo, "constant"},
      {"shape", "Data x", Measure, kPlain, kEmptyToo, "constant"},
      {"shape64", "Data x", Measure, kPlain, kEmptyToo, "constant"},
  };
}

}  // namespace sotd::sir
