#include "translator/sir/inferred.h"

#include <algorithm>

#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/context.h"

namespace sotd::sir {
namespace {

// Parts of the names of ops that do more than return tensors, or that are not safe to try out.
constexpr std::string_view kUnsafeWords[] = {
    // They talk to other ranks, or move data between devices.
    "all_gather",
    "all_to_all",
    "allreduce",
    "barrier",
    "class_center",
    "dist_",
    "distributed",
    "dtensor",
    "global_",
    "margin_cross",
    "memcpy",
    "moe",
    "partial",
    "recv",
    "reduce",
    "send",
    "shard",
    "sync",
    // They write to an argument although no underscore says so.
    "add_to",
    "assign",
    "auc",
    "coalesce",
    "fused",
    "moving_average",
    "multihead",
    "quant",
    "resnet",
    "rnn",
    "set_",
    "share",
    "spectral_norm",
    // They belong to static programs, or have effects outside the graph.
    "ap_facade",
    "ap_variadic",
    "array",
    "builtin",
    "check",
    "data",
    "depend",
    "fetch",
    "file",
    "layout",
    "parameter",
    "print",
    "run_",
    "tensorrt",
    // Their kernels trust lengths and offsets in their arguments, or take other than dense tensors.
    "beam_search",
    "capacity",
    "crf",
    "ctc",
    "fusion",
    "graph",
    "gru",
    "lstm",
    "neighbors",
    "selected_rows",
    "sequence",
    "sparse",
    "tdm",
    "varlen",
};
constexpr std::string_view kUnsafeNames[] = {"", "broadcast", "nop", "set"};

// Asking about these would be futile. Worse, some take other arguments in static mode, where a call
// with eager's arguments crashes the worker.
constexpr std::string_view kShapedByData[] = {
    "bincount",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "multiclass_nms3",
    "masked_select",
    "nms",
    "nonzero",
    "unique",
    "unique_consecutive",
};

// Their forms with a trailing underscore write to the first argument, and return it.
constexpr std::string_view kWriteToFirst[] = {
    "cumprod",     "fill_diagonal", "index_add",      "index_put", "lerp",
    "masked_fill", "nan_to_num",    "put_along_axis", "scatter",
};

bool IsUnsafe(std::string_view name) {
  const auto occurs = [&](std::string_view word) { return name.find(word) != name.npos; };
  return std::ranges::count(kUnsafeNames, name) > 0 || name.starts_with("c_") ||
         name.starts_with('_') || std::ranges::any_of(kUnsafeWords, occurs);
}

// A copy whose values are indices into `tensors`, which gains those that it lacks.
Argument Localized(Argument argument, std::vector<ValueId>& tensors) {
  if (argument.is_value()) {
    const auto index = std::ranges::find(tensors, argument.value) - tensors.begin();
    if (index == std::ssize(tensors)) tensors.push_back(argument.value);
    argument.value = index;
  }
  for (Argument& item : argument.items) item = Localized(std::move(item), tensors);
  return argument;
}

v1::InferenceRequest RequestFor(Context& call, std::string_view name,
                                std::vector<ValueId>& tensors) {
  v1::InferenceRequest request;
  v1::LeafCall& leaf_call = *request.mutable_call();
  leaf_call.set_callee("ops." + std::string(name));
  for (const std::string& keyword : call.op().keywords) leaf_call.add_keywords(keyword);
  for (Argument& argument : call.op().arguments) {
    call.Pin(argument);
    Localized(argument, tensors).ToProto(leaf_call.add_arguments());
  }
  for (const ValueId id : tensors) {
    Tensor tensor = call.TensorOf(Argument::Value(id));
    for (Size& size : tensor.shape) size = call.Fix(size);
    tensor.strides.reset();  // Inference has no use for them, and more requests are equal without.
    tensor.ToProto(request.add_tensors());
  }
  return request;
}

absl::Status StatusOfAnswer(const v1::InferenceResult& answer) {
  switch (answer.outcome()) {
    case v1::InferenceResult::INFERRED:
      return absl::OkStatus();
    case v1::InferenceResult::WOULD_RAISE:
      return WouldRaise(answer.detail());
    case v1::InferenceResult::DEPENDS_ON_DATA:
      return DependsOnData(answer.detail());
    default:
      return NotSupported(answer.detail());
  }
}

// Replaces the answer's indices with new values of the graph.
absl::Status DefineResults(Context& call, const v1::InferenceResult& answer,
                           const std::vector<ValueId>& aliases, Argument& pattern) {
  for (Argument& item : pattern.items) RETURN_IF_ERROR(DefineResults(call, answer, aliases, item));
  if (pattern.is_sequence() || pattern.is_none()) return absl::OkStatus();
  const int index = static_cast<int>(call.op().results.size());
  if (!pattern.is_value() || std::cmp_not_equal(pattern.value, index) ||
      index >= answer.tensors_size()) {
    return absl::InvalidArgumentError("a malformed inference");
  }
  ASSIGN_OR_RETURN(TensorMeta meta, TensorMeta::FromProto(answer.tensors(index)));
  if (!AreConstants(meta.shape)) return absl::InvalidArgumentError("a malformed inference");
  if (call.IsEmpty(meta.shape)) return NotSupported("an empty tensor");
  if (!meta.stop_gradient) call.RecordGradient();
  pattern = call.Define(std::move(meta), aliases);
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(Context& call) {
  Op& op = call.op();
  std::string_view name = OpName(op.callee);
  const bool in_place = name.ends_with('_');
  if (in_place) name.remove_suffix(1);
  if (IsUnsafe(name) || (in_place && std::ranges::count(kWriteToFirst, name) == 0)) {
    return NotSupported("an op with effects that are not modelled");
  }

  if (std::ranges::count(kShapedByData, name) > 0) return DependsOnData("the shape of its result");

  std::vector<ValueId> tensors;
  ASSIGN_OR_RETURN(const v1::InferenceResult answer, call.Ask(RequestFor(call, name, tensors)));
  RETURN_IF_ERROR(StatusOfAnswer(answer));
  op.result = Argument::FromProto(answer.result());
  RETURN_IF_ERROR(DefineResults(call, answer, tensors, op.result));
  op.is_random = op.can_raise = true;
  if (in_place) {
    ASSIGN_OR_RETURN(op.result, call.WriteResultInPlace());
  }
  return absl::OkStatus();
}

}  // namespace sotd::sir
