#include "translator/sir/inference/inferred.h"

#include <algorithm>
#include <set>

#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/analysis/context.h"
#include "translator/sir/inference/probing.h"
#include "translator/sir/inference/safety.h"

namespace sotd::sir {
namespace {

// The distinct tensors among a call's arguments, in the order that requests and answers use.
std::vector<Tensor> TensorsOf(Context& call) {
  std::vector<Tensor> tensors;
  for (const Argument& argument : call.op().arguments) {
    argument.ForEachValue([&](ValueId id) {
      const bool is_new = std::ranges::find(tensors, id, &Tensor::id) == tensors.end();
      if (is_new && call.IsTensor(Argument::Value(id))) {
        tensors.push_back(call.TensorOf(Argument::Value(id)));
      }
    });
  }
  return tensors;
}

// A copy whose tensors are indices into `tensors`, and whose scalar inputs are their hints.
Argument Localized(const Context& call, Argument argument, const std::vector<Tensor>& tensors) {
  if (call.IsTensor(argument)) {
    argument.value = std::ranges::find(tensors, argument.value, &Tensor::id) - tensors.begin();
  } else if (argument.is_value()) {
    argument = Argument::Of(call.HintOf(argument.value));
  }
  for (Argument& item : argument.items) item = Localized(call, std::move(item), tensors);
  return argument;
}

v1::InferenceRequest RequestAt(Context& call, const std::vector<Tensor>& tensors,
                               const Probes::Point& point) {
  const auto value_of = [&](const Size& size) {
    const auto found = point.find(size);
    return Size(found == point.end() ? size.hint() : found->second);
  };
  v1::InferenceRequest request;
  v1::LeafCall& leaf_call = *request.mutable_call();
  leaf_call.set_callee(call.op().callee);
  for (const std::string& keyword : call.op().keywords) leaf_call.add_keywords(keyword);
  for (const Argument& argument : call.op().arguments) {
    Argument local = Localized(call, argument, tensors);
    local.MapSizes(value_of);
    local.ToProto(leaf_call.add_arguments());
  }
  for (Tensor tensor : tensors) {
    tensor.strides.reset();  // Inference has no use for them, and more requests are equal without.
    tensor.MapSizes(value_of);
    tensor.ToProto(request.add_tensors());
  }
  return request;
}

Shape SymbolicSizesOf(Context& call, const std::vector<Tensor>& tensors) {
  std::set<Size, Size::Order> sizes;
  const auto note = [&](const Size& size) {
    if (!size.is_constant()) sizes.insert(size);
    return size;
  };
  for (Argument& argument : call.op().arguments) argument.MapSizes(note);
  for (const Tensor& tensor : tensors) std::ranges::for_each(tensor.shape, note);
  return {sizes.begin(), sizes.end()};
}

absl::StatusOr<Answer> ConstantAnswer(const v1::InferenceResult& reply) {
  ASSIGN_OR_RETURN(Answer answer, Answer::FromProto(reply));
  for (TensorMeta& tensor : answer.tensors) {
    tensor.strides.reset();
    if (!AreConstants(tensor.shape)) return absl::InvalidArgumentError("a malformed inference");
  }
  return answer;
}

bool HasSameRanks(const v1::InferenceResult& a, const v1::InferenceResult& b) {
  return a.outcome() == b.outcome() &&
         std::ranges::equal(a.tensors(), b.tensors(), {}, &v1::TensorMeta::shape_size,
                            &v1::TensorMeta::shape_size);
}

absl::StatusOr<v1::Declaration> AskForDeclaration(Context& call) {
  v1::InferenceRequest request;
  request.set_method(v1::InferenceRequest::DECLARATION);
  request.mutable_call()->set_callee(call.op().callee);
  ASSIGN_OR_RETURN(const v1::InferenceResult reply, call.Ask(std::move(request)));
  return reply.declaration();
}

// The answer for all values of the call's symbolic sizes that it leaves unfixed.
absl::StatusOr<Answer> GeneralAnswer(Context& call, const std::vector<Tensor>& tensors) {
  ASSIGN_OR_RETURN(const v1::Declaration declaration, AskForDeclaration(call));
  RETURN_IF_ERROR(CheckInferable(declaration));
  const v1::InferenceRequest today = RequestAt(call, tensors, {});
  ASSIGN_OR_RETURN(const auto method, SafeMethod(declaration, today, call.under_amp()));

  Probes probes(SymbolicSizesOf(call, tensors), call.assumptions());
  v1::InferenceResult reply;
  std::vector<bool> is_valid;
  do {
    const std::vector<Probes::Point> points = probes.Points();
    v1::InferenceRequest request = RequestAt(call, tensors, points[0]);
    request.set_method(method);
    for (size_t i = 1; i < points.size(); ++i) {
      *request.add_variations() = RequestAt(call, tensors, points[i]);
    }
    ASSIGN_OR_RETURN(reply, call.Ask(std::move(request)));
    RETURN_IF_ERROR(ConstantAnswer(reply).status());
    is_valid.assign(points.size(), false);
    is_valid[0] = true;
    for (int i = 0; i < reply.variations_size() && i + 1 < std::ssize(points); ++i) {
      is_valid[i + 1] = HasSameRanks(reply.variations(i), reply);
      // As where an axis of size 1 is dropped.
      const bool has_other_rank =
          reply.variations(i).outcome() == reply.outcome() && !is_valid[i + 1];
      for (const auto& [size, value] : points[i + 1]) {
        if (has_other_rank) call.Equal(size, value);
      }
    }
  } while (probes.Narrow(is_valid));

  ASSIGN_OR_RETURN(Answer answer, ConstantAnswer(reply));
  std::set<uint32_t> writes(answer.writes.begin(), answer.writes.end());
  for (const uint32_t tensor : UpdatedTensors(declaration, today)) writes.insert(tensor);
  answer.writes.assign(writes.begin(), writes.end());
  for (int tensor = 0; tensor < reply.tensors_size(); ++tensor) {
    for (int axis = 0; axis < answer.tensors[tensor].rank(); ++axis) {
      std::vector<std::optional<int64_t>> seen = {reply.tensors(tensor).shape(axis)};
      for (int i = 1; i < std::ssize(is_valid); ++i) {
        seen.emplace_back();
        if (is_valid[i]) seen.back() = reply.variations(i - 1).tensors(tensor).shape(axis);
      }
      answer.tensors[tensor].shape[axis] = probes.Fit(seen);
    }
  }
  return answer;
}

// The answer's metas, with a learned size for each that depends on data.
absl::StatusOr<std::vector<TensorMeta>> MetasOfResults(Context& call, const Answer& answer) {
  std::vector<TensorMeta> metas = answer.tensors;
  for (size_t i = 0; i < answer.unknown_axes.size(); ++i) {
    for (const uint32_t axis : answer.unknown_axes[i]) {
      if (i >= metas.size() || axis >= metas[i].shape.size())
        return absl::InvalidArgumentError("a malformed inference");
      ASSIGN_OR_RETURN(metas[i].shape[axis], call.Learn());
    }
  }
  return metas;
}

// Replaces the answer's indices with values of the graph.
absl::Status DefineResults(Context& call, const std::vector<Tensor>& tensors,
                           const std::vector<TensorMeta>& metas, Argument& pattern) {
  for (Argument& item : pattern.items) RETURN_IF_ERROR(DefineResults(call, tensors, metas, item));
  if (!pattern.is_value()) return absl::OkStatus();
  const TensorMeta& meta = metas[pattern.value];
  const int returned = call.op().answer->returned[pattern.value];
  if (returned >= std::ssize(tensors)) return absl::InvalidArgumentError("a malformed inference");
  if (returned >= 0) {
    ASSIGN_OR_RETURN(pattern, call.Write(tensors[returned]));
    return absl::OkStatus();
  }
  std::vector<ValueId> aliases;
  aliases.reserve(tensors.size());
  for (const Tensor& tensor : tensors) aliases.push_back(tensor.id);
  pattern = call.Define(meta, std::move(aliases));
  return absl::OkStatus();
}

std::vector<Result*> NewResultsOf(Op& op) {
  std::vector<Result*> results;
  for (Result& result : op.results) {
    if (result.is_new) results.push_back(&result);
  }
  return results;
}

// Finds what the trial gave for the new values in a rule's result. It may leave out workspaces.
void MatchResults(const Argument& ours, const Argument& theirs, const Answer& trial,
                  std::map<ValueId, TensorMeta>& metas) {
  if (ours.is_value() && theirs.is_value()) metas[ours.value] = trial.tensors[theirs.value];
  for (size_t i = 0; i < ours.items.size() && i < theirs.items.size(); ++i) {
    MatchResults(ours.items[i], theirs.items[i], trial, metas);
  }
}

// The metas of the op's new results. Their sizes stay symbolic if the trial agrees with the rule.
absl::StatusOr<Answer> TriedAnswer(Context& call) {
  const std::vector<Tensor> tensors = TensorsOf(call);
  v1::InferenceRequest request = RequestAt(call, tensors, {});
  request.set_method(v1::InferenceRequest::TRIAL);
  ASSIGN_OR_RETURN(const v1::InferenceResult reply, call.Ask(std::move(request)));
  ASSIGN_OR_RETURN(const Answer trial, ConstantAnswer(reply));
  if (call.op().result.items.size() != trial.result.items.size()) {
    return NotSupported("another number of results than the rule gives");
  }
  std::map<ValueId, TensorMeta> metas;
  MatchResults(call.op().result, trial.result, trial, metas);

  Answer answer{.result = Argument::List({})};
  for (const Result* result : NewResultsOf(call.op())) {
    answer.result.items.push_back(Argument::Value(answer.tensors.size()));
    TensorMeta& meta = answer.tensors.emplace_back(result->meta);
    meta.strides.reset();
    const auto tried = metas.find(result->value);
    if (tried == metas.end()) continue;
    meta.dtype = tried->second.dtype;
    if (Hints(meta.shape) == Hints(tried->second.shape)) continue;
    meta.shape = tried->second.shape;
    for (const Size& size : SymbolicSizesOf(call, tensors)) call.Fix(size);
  }
  return answer;
}

}  // namespace

absl::Status Infer(Context& call) {
  Op& op = call.op();
  if (OpName(op.callee).empty()) return NotSupported("an op that Paddle has no inference for");

  for (Argument& argument : op.arguments) call.SpecializeScalars(argument);
  const std::vector<Tensor> tensors = TensorsOf(call);
  if (!op.answer) {
    ASSIGN_OR_RETURN(op.answer, GeneralAnswer(call, tensors));
  }
  if (!std::ranges::all_of(op.answer->tensors, &TensorMeta::stop_gradient)) call.RecordGradient();
  op.result = op.answer->result;
  ASSIGN_OR_RETURN(const std::vector<TensorMeta> metas, MetasOfResults(call, *op.answer));
  RETURN_IF_ERROR(DefineResults(call, tensors, metas, op.result));
  for (const uint32_t written : op.answer->writes) {
    if (written >= tensors.size()) return absl::InvalidArgumentError("a malformed inference");
    op.writes.push_back(tensors[written].id);
  }
  op.is_inferred = op.is_random = op.can_raise = true;
  return absl::OkStatus();
}

absl::Status Confirm(Context& call) {
  Op& op = call.op();
  if (!op.answer) {
    ASSIGN_OR_RETURN(op.answer, TriedAnswer(call));
  }
  const std::vector<Result*> results = NewResultsOf(op);
  if (results.size() != op.answer->tensors.size()) {
    return absl::InvalidArgumentError("a malformed inference");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    TensorMeta& meta = results[i]->meta;
    const TensorMeta& tried = op.answer->tensors[i];
    if (meta.dtype == tried.dtype && Hints(meta.shape) == Hints(tried.shape)) continue;
    meta = tried;
    results[i]->is_view = false;
  }
  op.can_raise = true;
  return absl::OkStatus();
}

}  // namespace sotd::sir
