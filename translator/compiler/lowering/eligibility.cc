#include "translator/compiler/lowering/eligibility.h"

#include <algorithm>
#include <cmath>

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
  return (meta.dtype == DType::kFloat32 || meta.dtype == DType::kBool ||
          meta.dtype == DType::kInt32 || meta.dtype == DType::kInt64) &&
         meta.place == "cpu" && AreModerate(1, meta.shape) &&
         AreModerate(1, {CountOf(meta.shape)}) &&
         (!meta.strides || AreModerate(-kMaxElements, *meta.strides));
}

bool HasUsualRank(const sir::Op& op, const sir::TensorMeta& meta) {
  return meta.rank() <= sir::kRankOfAllKernels || op.form.name == "reshape" ||
         op.form.name == "transpose";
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
      if (IsTrackedDiscrete(*operand.meta) || !HasUsualRank(op, *operand.meta)) return false;
      has_gradient = has_gradient || !operand.meta->stop_gradient;
    } else if (const std::optional<Scalar> scalar = ScalarOf(graph, operand)) {
      // Kernels have it only as a float32, so it must be converted to that.
      const bool is_compared = op.form.Find<std::string>("dtype") != nullptr;
      const bool is_rounded = is_compared || result.dtype == DType::kFloat32;
      if (scalar->kind == Scalar::Kind::kRealInput && !is_rounded) return false;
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
  if (!HasUsualRank(op, meta)) return false;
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
    return operand.meta && operand.meta->dtype == DType::kInt32;
  };
  const DType dtype = op.results[0].meta.dtype;
  const bool meets_int32 =
      dtype == DType::kInt32 || std::ranges::any_of(op.form.operands, is_int32);
  if (!meets_int32 && !sir::IsInteger(dtype) && dtype != DType::kBool) return true;
  const int64_t limit = int64_t{1} << (meets_int32 ? 31 : 53);
  return std::ranges::all_of(op.form.operands, [&](const sir::Operand& operand) {
    const std::optional<Scalar> number = ScalarOf(graph, operand);
    if (!number) return true;
    if (number->kind == Scalar::Kind::kInteger) {
      return builder.RequireAtLeast(number->integer, -limit) &&
             builder.RequireAtLeast(limit - 1, number->integer);
    }
    return !sir::IsInteger(dtype) ||
           std::abs(number->value().value_or(0)) < static_cast<double>(limit);
  });
}

}  // namespace sotd::compiler
