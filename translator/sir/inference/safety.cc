#include "translator/sir/inference/safety.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "translator/sir/analysis/context.h"

namespace sotd::sir {
namespace {

// Kernels trust the ints in operands with such names to fit the rest, so none are made up.
constexpr absl::string_view kWordsOfExtents[] = {"len", "num", "count", "offset", "ptr", "pivots"};

struct NamedOperand {
  std::string parameter;
  uint32_t tensor;  // Among the request's.
};

std::vector<NamedOperand> NamedOperands(const v1::Declaration& op, const v1::LeafCall& call) {
  std::vector<NamedOperand> operands;
  const int positional = call.arguments_size() - call.keywords_size();
  for (int i = 0; i < call.arguments_size(); ++i) {
    if (i < positional && i >= op.parameters_size()) continue;
    const std::string& name = i < positional ? op.parameters(i) : call.keywords(i - positional);
    const auto note = [&](const v1::Argument& item) {
      if (item.kind_case() == v1::Argument::kValue) operands.push_back({name, item.value()});
    };
    note(call.arguments(i));
    std::ranges::for_each(call.arguments(i).list().items(), note);
    std::ranges::for_each(call.arguments(i).tuple().items(), note);
  }
  return operands;
}

bool HoldsExtents(const NamedOperand& operand, const v1::InferenceRequest& request) {
  const auto is_in_name = [&](absl::string_view word) {
    return absl::StrContains(operand.parameter, word);
  };
  return absl::StrContains(request.tensors(static_cast<int>(operand.tensor)).dtype(), "int") &&
         std::ranges::any_of(kWordsOfExtents, is_in_name);
}

}  // namespace

absl::Status CheckInferable(const v1::Declaration& op) {
  if (!op.is_declared() || op.name().starts_with("sparse_")) {
    return NotSupported("an op that is not for dense tensors in eager mode");
  }
  if (std::ranges::count(op.parameters(), "ring_id") > 0) {
    return NotSupported("a collective, which must not run twice");
  }
  if (absl::StrContains(op.name(), "check_model") || op.name() == "check_numerics") {
    return NotSupported("an op that reports on the process");
  }
  if (!op.has_static_form()) return NotSupported("an op that only eager mode has");
  return absl::OkStatus();
}

absl::StatusOr<v1::InferenceRequest::Method> SafeMethod(const v1::Declaration& op,
                                                        const v1::InferenceRequest& request,
                                                        bool is_under_amp) {
  const auto is_unsafe = [&](const NamedOperand& each) { return HoldsExtents(each, request); };
  if (std::ranges::none_of(NamedOperands(op, request.call()), is_unsafe)) {
    return v1::InferenceRequest::TRIAL_AND_STATIC;
  }
  // Static inference knows nothing of writes in place, or of the casts of mixed precision.
  if (op.name().ends_with('_') || is_under_amp) {
    return NotSupported("an op that cannot be tried on made-up data");
  }
  return v1::InferenceRequest::STATIC;
}

std::vector<uint32_t> UpdatedTensors(const v1::Declaration& op,
                                     const v1::InferenceRequest& request) {
  std::vector<uint32_t> updated;
  for (const NamedOperand& operand : NamedOperands(op, request.call())) {
    // Paddle names a result that updates an operand after that operand.
    if (std::ranges::count(op.results(), operand.parameter + "_out") > 0) {
      updated.push_back(operand.tensor);
    }
  }
  return updated;
}

}  // namespace sotd::sir
