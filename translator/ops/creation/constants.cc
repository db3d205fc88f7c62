// Ops that make a small tensor of given numbers. Those are the operands, in row-major order.

#include <cstring>
#include <string>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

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

}  // namespace

Outcome TensorOfDataRule(Context& call) {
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
  } else {
    call.LeaveToPaddle("its data is an array, or long");
  }
  Argument result = call.New(call.dtype("dtype"), std::move(shape));
  call.op().results[0].meta.stop_gradient = call.flag("stop_gradient");
  return result;
}

// Accelerators return these on the CPU.
Outcome MeasureRule(Context& call) {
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

Lowered LowerConstant(Site& site) { return ListedFrom(site, 0); }

}  // namespace sotd::ops
