#include "translator/compiler/lowering/eligibility.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/ops/forms.h"
#include "translator/ops/traits.h"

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

absl::Status CheckTensor(const sir::TensorMeta& meta) {
  if (meta.place != "cpu") return ops::Refuse("it has a tensor that is not on the CPU");
  if (meta.dtype != ComputedAs(meta.dtype) && meta.dtype != DType::kBool &&
      meta.dtype != DType::kInt32) {
    return ops::Refuse(absl::StrCat("it has a tensor of ", std::string(sir::NameOf(meta.dtype))));
  }
  if (!AreModerate(1, meta.shape) || !AreModerate(1, {CountOf(meta.shape)}) ||
      (meta.strides && !AreModerate(-kMaxElements, *meta.strides))) {
    return ops::Refuse("it has an empty or huge tensor");
  }
  return absl::OkStatus();
}

absl::Status CheckRank(const sir::Op& op, const sir::TensorMeta& meta) {
  if (meta.rank() <= sir::kRankOfAllKernels || ops::Has(op, ops::kAnyRank)) return absl::OkStatus();
  return ops::Refuse("it has a tensor of so many axes that Paddle may raise");
}

absl::Status CheckUntracked(const sir::TensorMeta& meta) {
  if (!ops::IsTrackedDiscrete(meta)) return absl::OkStatus();
  return ops::Refuse("it has integers or bools that need a gradient");
}

absl::Status CheckOperand(const sir::Graph& graph, const sir::Op& op, const sir::Operand& operand) {
  if (operand.meta) {
    if (!IsEmptyPart(op, *operand.meta)) RETURN_IF_ERROR(CheckTensor(*operand.meta));
    RETURN_IF_ERROR(CheckUntracked(*operand.meta));
    return CheckRank(op, *operand.meta);
  }
  const std::optional<Scalar> scalar = ops::ScalarOf(graph, operand);
  if (!scalar)
    return operand.is_absent() ? absl::OkStatus() : ops::Refuse("an operand is no real number");
  // Kernels have a float input only as a float, so it must be converted to that.
  const bool is_rounded = op.form.attributes.type() == typeid(ops::forms::Compared) ||
                          sir::IsFloat(op.results[0].meta.dtype);
  if (scalar->kind != Scalar::Kind::kRealInput || is_rounded) return absl::OkStatus();
  return ops::Refuse("it converts a float that varies to an integer");
}

absl::Status CheckHasForm(const sir::Op& op) {
  if (op.form.exists()) return absl::OkStatus();
  if (!op.form.refusal.empty()) return ops::Refuse(op.form.refusal);
  return ops::Refuse(op.is_inferred ? "no shape rule takes it" : "it has no lowering");
}

}  // namespace

absl::Status CheckEligible(const sir::Graph& graph, const sir::Op& op) {
  RETURN_IF_ERROR(CheckHasForm(op));
  if (graph.copies_views) return ops::Refuse("FLAGS_use_stride_kernel is off");
  if (op.results.empty()) return ops::Refuse("it computes nothing");
  // A write may return another object for its target, which only Paddle can make.
  const bool returns_twin = !op.writes.empty() && op.results[0].is_view;
  if (!returns_twin) RETURN_IF_ERROR(CheckResult(op, 0));
  bool has_gradient = false;
  for (const sir::Operand& operand : op.form.operands) {
    RETURN_IF_ERROR(CheckOperand(graph, op, operand));
    has_gradient = has_gradient || (operand.meta && !operand.meta->stop_gradient);
  }
  if (!op.results[0].meta.stop_gradient && !has_gradient) {
    return ops::Refuse("it makes a new tensor that needs a gradient");
  }
  if (op.form.in_place && !ops::ActsAsPlainForm(op)) {
    return ops::Refuse("in place, Paddle's backward of it differs");
  }
  return absl::OkStatus();
}

absl::Status CheckResult(const sir::Op& op, size_t index) {
  const sir::Result& result = op.results[index];
  const sir::TensorMeta& meta = result.meta;
  RETURN_IF_ERROR(CheckTensor(meta));
  if (meta.is_sparse()) return ops::Refuse("its result is sparse");
  if (index != 1 || !ops::Has(op, ops::kGivesPositions)) RETURN_IF_ERROR(CheckUntracked(meta));
  RETURN_IF_ERROR(CheckRank(op, meta));
  const bool is_dense = !meta.strides || *meta.strides == sir::ContiguousStrides(meta.shape);
  const bool has_plain_storage =
      ops::IsViewOp(op) ? result.aliases.size() == 1 : result.aliases.empty() && is_dense;
  if (!result.is_new || has_plain_storage) return absl::OkStatus();
  return ops::Refuse("its result has a storage that only Paddle can make");
}

bool IsEmptyPart(const sir::Op& op, const sir::TensorMeta& meta) {
  return ops::Has(op, ops::kSkipsEmpty) && CountOf(meta.shape) == 0 && meta.stop_gradient;
}

absl::Status RequireNumbersToFit(const sir::Graph& graph, const sir::Op& op, Builder& builder) {
  const auto is_int32 = [](const sir::Operand& operand) {
    return operand.meta && operand.meta->dtype == DType::kInt32;
  };
  const DType dtype = op.results[0].meta.dtype;
  const bool meets_int32 =
      dtype == DType::kInt32 || std::ranges::any_of(op.form.operands, is_int32);
  if (!meets_int32 && !sir::IsInteger(dtype) && dtype != DType::kBool) return absl::OkStatus();
  const int64_t limit = int64_t{1} << (meets_int32 ? 31 : 53);
  const auto fits = [&](const sir::Operand& operand) {
    const std::optional<Scalar> number = ops::ScalarOf(graph, operand);
    if (!number) return true;
    if (number->kind == Scalar::Kind::kInteger) {
      return builder.RequireAtLeast(number->integer, -limit) &&
             builder.RequireAtLeast(limit - 1, number->integer);
    }
    return !sir::IsInteger(dtype) ||
           std::abs(number->value().value_or(0)) < static_cast<double>(limit);
  };
  if (std::ranges::all_of(op.form.operands, fits)) return absl::OkStatus();
  return ops::Refuse("a number is too large for its integers");
}

}  // namespace sotd::compiler
