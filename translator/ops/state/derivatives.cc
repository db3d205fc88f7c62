// `paddle.grad`. tape.h has the terms.
//
// Paddle's higher rules differ from op to op in which operands they reach, and in where they end.
// So the worker tries the call and its tape, and the op keeps the answer.

#include <algorithm>
#include <map>
#include <utility>

#include "sotd/v1/sir.pb.h"
#include "translator/ops/family.h"
#include "translator/ops/state/tape.h"

namespace sotd::ops {
namespace {

absl::Status MalformedAnswer() { return absl::InvalidArgumentError("a malformed inference"); }

// The calls of a trial, and its values: first those that are made up, and then the calls' results.
class Trial {
 public:
  explicit Trial(Context& call) : call_(call) {
    const std::vector<sir::Op>& earlier = call.builder().ops();
    for (const size_t index : WithEarlierTapes(earlier, call.op().tape))
      ops_.push_back(&earlier[index]);
    std::vector<sir::ValueId> results;
    for (const sir::Op* op : ops_) {
      MakeUpArguments(*op);
      op->result.ForEachValue([&](sir::ValueId value) {
        if (numbers_.try_emplace(value).second) results.push_back(value);
      });
    }
    MakeUpArguments(call.op());
    values_.insert(values_.end(), results.begin(), results.end());
    for (size_t number = 0; number < values_.size(); ++number) numbers_[values_[number]] = number;
  }

  const std::vector<sir::ValueId>& values() const { return values_; }

  v1::InferenceRequest Request() const {
    v1::InferenceRequest request;
    request.set_method(v1::InferenceRequest::DERIVATIVE);
    for (TensorMeta meta : metas_) {
      meta.strides.reset();
      meta.MapSizes(HintOf);
      meta.ToProto(request.add_tensors());
    }
    for (const sir::Op* op : ops_) Write(*op, *request.add_tape());
    Write(call_.op(), *request.mutable_call());
    return request;
  }

 private:
  static Size HintOf(const Size& size) { return size.hint(); }

  void MakeUpArguments(const sir::Op& op) {
    for (const Argument& argument : op.arguments) {
      argument.ForEachValue([&](sir::ValueId value) {
        if (!call_.builder().is_tensor(value) || !numbers_.try_emplace(value).second) return;
        const auto operand = std::ranges::find(op.form.operands, value, &Operand::value);
        const TensorMeta& now = call_.builder().meta(value);
        values_.push_back(value);
        metas_.push_back(operand == op.form.operands.end() ? now : operand->meta.value_or(now));
      });
    }
  }

  Argument Localized(Argument argument) const {
    if (call_.IsTensor(argument)) {
      argument.value = numbers_.at(argument.value);
    } else if (argument.is_value()) {
      argument = Argument::Of(call_.HintOf(argument.value));
    }
    for (Argument& item : argument.items) item = Localized(std::move(item));
    argument.MapSizes(HintOf);
    return argument;
  }

  void Write(const sir::Op& op, v1::LeafCall& call) const {
    call.set_callee(op.callee);
    call.mutable_keywords()->Add(op.keywords.begin(), op.keywords.end());
    for (const Argument& argument : op.arguments) Localized(argument).ToProto(call.add_arguments());
    Localized(op.result).ToProto(call.mutable_result());
  }

  Context& call_;
  std::vector<const sir::Op*> ops_;
  std::vector<sir::ValueId> values_;
  std::vector<TensorMeta> metas_;  // Of those that are made up.
  std::map<sir::ValueId, sir::ValueId> numbers_;
};

absl::Status CheckArguments(Context& call) {
  for (const std::string_view name : {"roots", "seeds", "targets", "stops"}) {
    const auto fits = [&](const Argument& item) {
      return call.IsTensor(item)
                 ? IsFloat(call.TensorOf(item).dtype) && !call.IsEmpty(call.TensorOf(item).shape)
                 : name == "seeds" && item.is_none();
    };
    const Argument& list = call.argument(name);
    if (!list.is_sequence() || !std::ranges::all_of(list.items, fits))
      return NotSupported("an empty tensor, or one that holds no floats");
  }
  const std::vector<Argument>& roots = call.argument("roots").items;
  const std::vector<Argument>& seeds = call.argument("seeds").items;
  if (roots.empty() || roots.size() != seeds.size()) return WouldRaise("a root without a seed");
  for (size_t i = 0; i < roots.size(); ++i) {
    if (seeds[i].is_none()) continue;
    const Tensor root = call.TensorOf(roots[i]);
    const Tensor seed = call.TensorOf(seeds[i]);
    if (seed.dtype != root.dtype || !call.Equal(seed.shape, root.shape))
      return NotSupported("a seed that is unlike its root");
  }
  return call.under_amp() ? NotSupported("mixed precision") : absl::OkStatus();
}

// Calls `visit` with each target that gets a gradient, and the index of that in the answer.
template <typename Visitor>
absl::Status ForEachGradient(Context& call, const sir::Answer& answer, Visitor visit) {
  const std::vector<Argument>& targets = call.argument("targets").items;
  if (answer.result.items.size() != targets.size() ||
      answer.reaches.size() != answer.tensors.size())
    return MalformedAnswer();
  for (size_t i = 0; i < targets.size(); ++i) {
    const Argument& item = answer.result.items[i];
    if (item.is_sequence()) return MalformedAnswer();
    if (item.is_value()) RETURN_IF_ERROR(visit(i, call.TensorOf(targets[i]), item.value));
  }
  return absl::OkStatus();
}

// Its sizes are those of the targets, so that it holds for all values of the symbols.
absl::StatusOr<sir::Answer> Ask(Context& call, const Trial& trial) {
  ASSIGN_OR_RETURN(const v1::InferenceResult reply, call.Ask(trial.Request()));
  ASSIGN_OR_RETURN(sir::Answer answer, sir::Answer::FromProto(reply));
  RETURN_IF_ERROR(ForEachGradient(call, answer, [&](size_t, const Tensor& target, size_t index) {
    TensorMeta& meta = answer.tensors[index];
    if (meta.dtype != target.dtype || sir::Hints(meta.shape) != sir::Hints(target.shape))
      return NotSupported("a gradient that is unlike its tensor");
    meta.shape = target.shape;
    if (meta.strides) meta.strides = sir::ContiguousStrides(meta.shape);
    return absl::OkStatus();
  }));
  return answer;
}

}  // namespace

// Gives the gradient of each target, or None.
Outcome GradRule(Context& call) {
  RETURN_IF_ERROR(CheckArguments(call));
  sir::Op& op = call.op();
  call.Describe({"roots", "seeds", "targets", "stops"},
                forms::Grad{.roots = std::ssize(call.argument("roots").items),
                            .targets = std::ssize(call.argument("targets").items),
                            .creates_graph = call.flag("creates_graph")});
  ASSIGN_OR_RETURN(op.tape, TapeOf(call.builder(), DerivativeOf(op)));
  op.differentiated.clear();
  op.can_raise = true;  // The engine checks versions.
  const Trial trial(call);
  if (!op.answer) {
    ASSIGN_OR_RETURN(op.answer, Ask(call, trial));
  }
  const sir::Answer& answer = *op.answer;
  std::vector<Argument> gradients(answer.result.items.size());
  RETURN_IF_ERROR(ForEachGradient(call, answer, [&](size_t i, const Tensor& target, size_t index) {
    const TensorMeta& tried = answer.tensors[index];
    TensorMeta meta = {target.dtype, target.shape, {}, tried.stop_gradient, target.place};
    if (tried.strides) meta.strides = sir::ContiguousStrides(meta.shape);
    if (!meta.stop_gradient) call.RecordGradient();
    gradients[i] = call.Define(std::move(meta), {});
    for (const uint32_t number : answer.reaches[index]) {
      if (number >= trial.values().size()) return MalformedAnswer();
      op.results.back().reaches.push_back(trial.values()[number]);
    }
    return absl::OkStatus();
  }));
  return Argument::List(std::move(gradients));
}

// It reaches beyond its operands, so a region sees to it itself.
Lowered LowerGrad(Site& /*site*/, const forms::Grad& /*form*/) { return Terms(); }

}  // namespace sotd::ops
