// Arithmetic, comparisons and logic on two operands, as ops and as operators of Tensor.

#include <algorithm>
#include <cstdlib>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

bool IsDivision(const Context& call) { return call.rule().form == "divide"; }

DType Wider(DType a, DType b) {
  const DTypes both = Only(a) | Only(b);
  if (both == kHalves) return DType::kFloat32;
  if (both == (Only(DType::kUint8) | Only(DType::kInt8))) return DType::kInt16;
  return std::max(a, b);
}

DType Guess(Context& call, DType dtype) {
  call.Doubt();
  return dtype;
}

// Paddle mixes floats of any width, and other dtypes only if one side has no axes. Such a side
// does not widen a tensor of its own kind.
absl::StatusOr<DType> PromoteTensors(Context& call, const Tensor& x, const Tensor& y) {
  if (x.dtype == y.dtype) return x.dtype;
  const std::string_view form = call.rule().form;
  if (call.in_place()) return NotSupported("tensors of different dtypes");
  if (form == "floor_divide" || IsComplex(x.dtype) || IsComplex(y.dtype))
    return Guess(call, Wider(x.dtype, y.dtype));
  const bool yields_without_axes = form != "maximum" && form != "minimum";
  const bool are_floats = IsFloat(x.dtype) && IsFloat(y.dtype);
  if (!yields_without_axes || (x.rank() > 0 && y.rank() > 0)) {
    if (!are_floats) return WouldRaise("the dtypes do not mix");
    return Wider(x.dtype, y.dtype);
  }
  const bool are_one_kind = are_floats || (IsInteger(x.dtype) && IsInteger(y.dtype));
  if (!are_one_kind || x.rank() == y.rank()) return Wider(x.dtype, y.dtype);
  return x.rank() > 0 ? x.dtype : y.dtype;
}

absl::StatusOr<DType> PromoteNumber(Context& call, DType dtype, const Argument& number) {
  const std::optional<ScalarType> type = call.NumberType(number);
  if (number.constant.Is<Constant::Complex>()) return Guess(call, DType::kComplex64);
  if (!type) return NotSupported("an operand that is neither a tensor nor a number");
  if (type == ScalarType::kBool && IsDivision(call)) return Guess(call, dtype);
  if (type == ScalarType::kBool || IsFloat(dtype) || IsComplex(dtype)) return dtype;
  if (type == ScalarType::kFloat || IsDivision(call)) return DType::kFloat32;
  // Paddle takes the number through a double.
  const int64_t limit = int64_t{1} << (dtype == DType::kInt32 ? 31 : 53);
  const int64_t* value = number.constant.As<int64_t>();
  if (value != nullptr && (*value < -limit || *value >= limit)) return NotSupported("a huge int");
  return dtype == DType::kBool ? DType::kInt64 : dtype;
}

// The dtype that both operands are converted to, and the shape that they broadcast to.
absl::StatusOr<TensorMeta> Unify(Context& call) {
  const Argument& x = call.argument("x");
  const Argument& y = call.argument("y");
  TensorMeta common;
  if (call.IsTensor(x) && call.IsTensor(y)) {
    const Tensor left = call.TensorOf(x);
    const Tensor right = call.TensorOf(y);
    ASSIGN_OR_RETURN(common.dtype, PromoteTensors(call, left, right));
    ASSIGN_OR_RETURN(common.shape, Broadcast(call, left.shape, right.shape));
    if (IsDivision(call) && IsInteger(common.dtype)) {
      if (left.dtype != right.dtype) call.Doubt();
      common.dtype = DType::kFloat32;
    }
  } else {
    const Tensor tensor = call.TensorOf(call.IsTensor(x) ? x : y);
    const Argument& number = call.IsTensor(x) ? y : x;
    common.shape = tensor.shape;
    // Where Paddle turns the number into a tensor, it may give that an axis.
    const bool has_bool = call.NumberType(number) == ScalarType::kBool;
    if (common.rank() == 0 && (has_bool || call.rule().form == "floor_divide")) call.Doubt();
    ASSIGN_OR_RETURN(common.dtype, PromoteNumber(call, tensor.dtype, number));
  }
  call.RunAs(common.dtype);
  return common;
}

Outcome Arithmetic(Context& call) {
  ASSIGN_OR_RETURN(TensorMeta common, Unify(call));
  call.Describe({"x", "y"});
  return call.New(common.dtype, std::move(common.shape));
}

// Integer kernels reject a zero divisor or a negative exponent.
Outcome CheckedArithmetic(Context& call) {
  ASSIGN_OR_RETURN(Argument result, Arithmetic(call));
  call.op().can_raise = !IsFloat(call.op().results[0].meta.dtype);
  return result;
}

Outcome WithoutGradient(Context& call, Outcome result) {
  if (result.ok()) call.op().results[0].meta.stop_gradient = true;
  return result;
}

Outcome FloorDivide(Context& call) { return WithoutGradient(call, CheckedArithmetic(call)); }

// Unlike the operator, the op keeps an integer tensor's dtype whatever the exponent.
Outcome PowerOfNumber(Context& call) {
  const DType dtype = call.tensor("x").dtype;
  if (dtype == DType::kBool) return NotSupported("a power of bools");
  if (!IsFloat(dtype) && call.NumberType(call.argument("y")) != ScalarType::kInt) {
    return NotSupported("a fractional power of integers");
  }
  return CheckedArithmetic(call);
}

Outcome Compare(Context& call) {
  ASSIGN_OR_RETURN(TensorMeta common, Unify(call));
  call.Describe({"x", "y"}, {{"dtype", std::string(NameOf(common.dtype))}});
  return WithoutGradient(call, call.New(DType::kBool, std::move(common.shape)));
}

Outcome WithoutPromotion(Context& call) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), call.tensor("y")));
  return Arithmetic(call);
}

Outcome Logical(Context& call) {
  ASSIGN_OR_RETURN(Argument result, WithoutPromotion(call));
  call.op().results[0].meta.dtype = DType::kBool;
  return result;
}

}  // namespace

std::vector<Rule> BinaryRules() {
  constexpr std::string_view kTwo = "Tensor x|input, Tensor y|other";
  constexpr std::string_view kTwoData = "Data x|input, Data y|other";
  constexpr std::string_view kOperator = "Tensor x, any y";
  constexpr std::string_view kReflected = "Tensor y, any x";
  constexpr int kBoth = kInPlaceToo | kEmptyToo;
  constexpr DTypes kBits = kBools | kIndices | Only(DType::kUint8);
  return {
      {"add", kTwo, Arithmetic, kPlain, kBoth},
      {"subtract", kTwo, Arithmetic, kNumbers, kBoth},
      {"multiply", kTwo, Arithmetic, kPlain, kBoth},
      {"divide", kTwo, Arithmetic, kFloats, kBoth},
      {"floor_divide", kTwo, FloorDivide, kNumbers},
      {"remainder", kTwo, CheckedArithmetic, kNumbers, kInPlaceToo},
      {"elementwise_pow", kTwo, CheckedArithmetic, kNumbers, 0, "pow"},
      {"pow", "Tensor x, number y", PowerOfNumber, kNumbers, kInPlaceToo},
      {"maximum", kTwo, Arithmetic, kNumbers},
      {"minimum", kTwo, Arithmetic, kNumbers},
      {"fmax", kTwo, WithoutPromotion, kNumbers},
      {"fmin", kTwo, WithoutPromotion, kNumbers},
      {"equal", kTwo, Compare, kPlain},
      {"not_equal", kTwo, Compare, kPlain},
      {"less_than", kTwo, Compare, kPlain},
      {"less_equal", kTwo, Compare, kPlain},
      {"greater_than", kTwo, Compare, kPlain},
      {"greater_equal", kTwo, Compare, kPlain},
      {"logical_and", kTwoData, Logical, kPlain},
      {"logical_or", kTwoData, Logical, kPlain},
      {"logical_xor", kTwoData, Logical, kPlain},
      {"bitwise_and", kTwoData, WithoutPromotion, kBits},
      {"bitwise_or", kTwoData, WithoutPromotion, kBits},
      {"bitwise_xor", kTwoData, WithoutPromotion, kBits},

      {"Tensor.__add__", kOperator, Arithmetic, kPlain, kEmptyToo, "add"},
      {"Tensor.__radd__", kReflected, Arithmetic, kPlain, kEmptyToo, "add"},
      {"Tensor.__sub__", kOperator, Arithmetic, kNumbers, kEmptyToo, "subtract"},
      {"Tensor.__rsub__", kReflected, Arithmetic, kNumbers, kEmptyToo, "subtract"},
      {"Tensor.__mul__", kOperator, Arithmetic, kPlain, kEmptyToo, "multiply"},
      {"Tensor.__rmul__", kReflected, Arithmetic, kPlain, kEmptyToo, "multiply"},
      {"Tensor.__truediv__", kOperator, Arithmetic, kFloats, kEmptyToo, "divide"},
      {"Tensor.__rtruediv__", kReflected, Arithmetic, kFloats, kEmptyToo, "divide"},
      {"Tensor.__floordiv__", kOperator, FloorDivide, kNumbers, 0, "floor_divide"},
      {"Tensor.__rfloordiv__", kReflected, FloorDivide, kNumbers, 0, "floor_divide"},
      {"Tensor.__mod__", kOperator, CheckedArithmetic, kNumbers, 0, "remainder"},
      {"Tensor.__rmod__", kReflected, CheckedArithmetic, kNumbers, 0, "remainder"},
      {"Tensor.__pow__", kOperator, CheckedArithmetic, kNumbers, 0, "pow"},
      {"Tensor.__rpow__", kReflected, CheckedArithmetic, kNumbers, 0, "pow"},
      {"Tensor.__eq__", kOperator, Compare, kPlain, 0, "equal"},
      {"Tensor.__ne__", kOperator, Compare, kPlain, 0, "not_equal"},
      {"Tensor.__lt__", kOperator, Compare, kPlain, 0, "less_than"},
      {"Tensor.__le__", kOperator, Compare, kPlain, 0, "less_equal"},
      {"Tensor.__gt__", kOperator, Compare, kPlain, 0, "greater_than"},
      {"Tensor.__ge__", kOperator, Compare, kPlain, 0, "greater_equal"},
  };
}

}  // namespace sotd::sir
