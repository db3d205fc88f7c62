#include "translator/ops/site.h"

#include "translator/ops/idioms.h"
#include "translator/ops/saves.h"

namespace sotd::ops {

std::optional<Scalar> ScalarOf(const sir::Graph& graph, const sir::Operand& operand) {
  if (operand.is_tensor()) return std::nullopt;
  if (operand.size) return Scalar::Integer(*operand.size);
  if (operand.value) {
    const bool is_real = graph.values[*operand.value].scalar_type == sir::ScalarType::kFloat;
    return is_real ? Scalar::RealInput(*operand.value)
                   : Scalar::Integer(Size::Symbol(*operand.value, 0));
  }
  if (const auto* real = operand.constant.As<double>()) return Scalar::Real(*real);
  if (const auto* integer = operand.constant.As<int64_t>()) return Scalar::Integer(*integer);
  if (const auto* truth = operand.constant.As<bool>()) return Scalar::Integer(*truth ? 1 : 0);
  return std::nullopt;
}

Term Site::As(size_t index, DType dtype) const {
  constexpr double kInt32End = 0x1p31;
  const Term x = (*this)[index];
  const std::optional<sir::TensorMeta>& meta = op.form.operands[index].meta;
  if (meta && meta->dtype == dtype) return x;
  // A number goes straight to the dtype. Only a tensor's elements were rounded to float32 before.
  if (const std::optional<double> number = Number(index); number && sir::IsFloat(x.dtype())) {
    if (dtype == DType::kBool) return builder.Constant(*number != 0 ? 1 : 0);
    if (sir::IsInteger(dtype)) return builder.Integer(static_cast<int64_t>(*number));
  }
  if (dtype == DType::kBool) return Truth(x);
  if (dtype != DType::kInt32 || !meta || !sir::IsFloat(meta->dtype))
    return Converted(x, ComputedAs(dtype));
  // As the processor converts.
  return Converted(IfLess(Abs(x), kInt32End, x, -kInt32End), DType::kInt64);
}

bool Site::NeedsGradient(size_t index) const {
  return op.grad_enabled && ops::NeedsGradient(op, index);
}

std::optional<double> Site::Number(size_t index) const {
  if (IsTensor(index) || !operands[index]) return std::nullopt;
  return (*this)[index].node().as<Scalar>().value();
}

}  // namespace sotd::ops
