#include "translator/compiler/lowering/eligibility.h"

#include <algorithm>

#include "translator/compiler/lowering/site.h"
#include "translator/compiler/lowering/traits.h"

namespace sotd::compiler {
namespace {

// Keeps all arithmetic on sizes and offsets far from overflow.
constexpr int64_t kMaxElements = int64_t{1} << 36;

// Symbolic sizes are tested when the plan runs.
bool AreModerate(int64_t least, const Shape& sizes) {
  return std::ranges::all_of(sizes, [&](const Size& size) {
    return !size.is_constant() || (size.hint() >= least && size.hint() <= kMaxElements);
  });
}

bool IsNative(const sir::TensorMeta& meta) {
  return (meta.dtype == sir::DType::kFloat32 || meta.dtype == sir::DType::kBool ||
          meta.dtype == sir::DType::kInt32 || meta.dtype == sir::DType::kInt64) &&
         meta.place == "cpu" && AreModerate(1, meta.shape) &&
         AreModerate(1, {CountOf(meta.shape)}) &&
         (!meta.strides || AreModerate(-kMaxElements, *meta.strides));
}

bool GivesPositions(const sir::Op& op, size_t index) {
  return index == 1 && (op.form.name == "sort" || op.form.name == "topk");
}

}  // namespace

bool HasNativeOperands(const sir::Graph& graph, const sir::Op& op) {
  const sir::TensorMeta& result = op.results[0].meta;
  bool has_gradient = false;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.meta) {
      if (!IsNative(*operand.meta) && !IsEmptyPart(op, *operand.meta)) return false;
      if (IsTrackedDiscrete(*operand.meta)) return false;
      has_gradient = has_gradient || !operand.meta->stop_gradient;
    } else if (const std::optional<Scalar> scalar = ScalarOf(graph, operand)) {
      // Kernels have it only as a float32, which holds too few integers.
      if (scalar->kind == Scalar::Kind::kRealInput && sir::IsInteger(result.dtype)) return false;
    } else if (!operand.is_absent()) {
      return false;
    }
  }
  return result.stop_gradient || has_gradient;  // Only Paddle makes a leaf.
}

bool IsNativeResult(const sir::Op& op, size_t index) {
  const sir::Result& result = op.results[index];
  const sir::TensorMeta& meta = result.meta;
  if (!IsNative(meta) || (IsTrackedDiscrete(meta) && !GivesPositions(op, index))) return false;
  if (!result.is_new) return true;
  if (IsViewOp(op)) return result.aliases.size() == 1;
  return result.aliases.empty() &&
         (!meta.strides || *meta.strides == sir::ContiguousStrides(meta.shape));
}

bool IsEmptyPart(const sir::Op& op, const sir::TensorMeta& meta) {
  return op.form.name == "concat" && CountOf(meta.shape) == 0 && meta.stop_gradient;
}

bool RequireNumbersToFit(const sir::Graph& graph, const sir::Op& op, Builder& builder) {
  const auto is_int32 = [](const sir::Operand& operand) {
    return operand.meta && operand.meta->dtype == sir::DType::kInt32;
  };
  if (op.results[0].meta.dtype != sir::DType::kInt32 &&
      std::ranges::none_of(op.form.operands, is_int32)) {
    return true;
  }
  return std::ranges::all_of(op.form.operands, [&](const sir::Operand& operand) {
    const Size number = ScalarOf(graph, operand).value_or(Scalar{}).integer;
    return builder.RequireAtLeast(number, INT32_MIN) && builder.RequireAtLeast(INT32_MAX, number);
  });
}

}  // namespace sotd::compiler
