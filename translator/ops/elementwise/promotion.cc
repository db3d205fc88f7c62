#include "translator/ops/elementwise/promotion.h"

#include <algorithm>

namespace sotd::ops {
namespace {

bool IsDivision(const Context& call) { return Spells(call, Kind::kDivide); }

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
  if (call.in_place()) return NotSupported("tensors of different dtypes");
  if (Spells(call, Kind::kFloorDivide) || IsComplex(x.dtype) || IsComplex(y.dtype))
    return Guess(call, Wider(x.dtype, y.dtype));
  const bool yields_without_axes = !Spells(call, Kind::kMaximum) && !Spells(call, Kind::kMinimum);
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

}  // namespace

absl::StatusOr<TensorMeta> Unify(Context& call) {
  const Argument& x = call.argument("x");
  const Argument& y = call.argument("y");
  TensorMeta common;
  if (call.IsTensor(x) && call.IsTensor(y)) {
    const Tensor left = call.TensorOf(x);
    const Tensor right = call.TensorOf(y);
    ASSIGN_OR_RETURN(common.dtype, PromoteTensors(call, left, right));
    ASSIGN_OR_RETURN(common.shape, CommonShape(call, left.shape, right.shape));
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
    const bool are_ints = IsInteger(tensor.dtype) && call.NumberType(number) == ScalarType::kInt;
    if (common.rank() == 0 && (has_bool || Spells(call, Kind::kFloorDivide))) {
      common.shape = {1};
      if (!are_ints) call.Doubt();
    }
    ASSIGN_OR_RETURN(common.dtype, PromoteNumber(call, tensor.dtype, number));
  }
  call.RunAs(common.dtype);
  return common;
}

}  // namespace sotd::ops
