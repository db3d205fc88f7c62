#include "translator/sir/builder.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/sir/context.h"
#include "translator/sir/inferred.h"

namespace sotd::sir {
namespace {

constexpr int kDeepestArgument = 8;

// Gives the values of a builder their numbers in the graph.
class Renumbering {
 public:
  explicit Renumbering(size_t count) : numbers_(count, kNone) {}

  void Assign(ValueId id) {
    if (numbers_[id] != kNone) return;
    numbers_[id] = order_.size();
    order_.push_back(id);
  }
  const std::vector<ValueId>& order() const { return order_; }

  void Apply(ValueId& id) const { id = numbers_[id]; }
  void Apply(Argument& argument) const {
    if (argument.is_value()) Apply(argument.value);
    Apply(argument.items);
  }
  void Apply(Operand& operand) const {
    if (operand.value) Apply(*operand.value);
  }
  void Apply(Result& result) const {
    Apply(result.value);
    Apply(result.aliases);
  }
  void Apply(Op& op) const {
    Apply(op.arguments);
    Apply(op.result);
    Apply(op.form.operands);
    Apply(op.results);
    Apply(op.writes);
  }
  template <typename T>
  void Apply(std::vector<T>& items) const {
    for (T& item : items) Apply(item);
  }

 private:
  static constexpr ValueId kNone = std::numeric_limits<ValueId>::max();

  std::vector<ValueId> numbers_;
  std::vector<ValueId> order_;
};

Argument Unpacked(Argument::Kind kind, const std::vector<Constant>& items) {
  Argument argument{.kind = kind};
  for (const Constant& item : items) argument.items.push_back(Argument::Of(item));
  return argument;
}

}  // namespace

bool IsLeaf(std::string_view callee) {
  return !OpName(callee).empty() || (callee != "setattr" && FindLeaf(callee) != nullptr);
}

Builder::Builder(bool grad_enabled, Inference& inference)
    : inference_(&inference), grad_enabled_at_entry_(grad_enabled), grad_enabled_(grad_enabled) {}

ValueId Builder::AddTensorInput(TensorMeta meta) {
  Value value{.meta = meta};
  return Add(std::move(value), {.meta = std::move(meta), .is_input = true, .is_outside = true});
}

ValueId Builder::AddScalarInput(Constant hint) {
  const ScalarType type = hint.Is<bool>()      ? ScalarType::kBool
                          : hint.Is<int64_t>() ? ScalarType::kInt
                                               : ScalarType::kFloat;
  return Add({.scalar_type = type}, {.hint = std::move(hint), .is_input = true});
}

ValueId Builder::Add(Value value, State state) {
  const auto id = static_cast<ValueId>(values_.size());
  state.next_twin = id;
  values_.push_back(std::move(value));
  states_.push_back(std::move(state));
  return id;
}

absl::StatusOr<Argument> Builder::Call(std::string_view callee, std::vector<Argument> arguments,
                                       std::vector<std::string> keywords) {
  if (keywords.size() > arguments.size()) return absl::InvalidArgumentError("too many keywords");
  for (Argument& argument : arguments) RETURN_IF_ERROR(Normalize(argument, 0));
  Context call(*this, {.callee = std::string(callee),
                       .arguments = std::move(arguments),
                       .keywords = std::move(keywords),
                       .grad_enabled = grad_enabled_});
  const Leaf* leaf = FindLeaf(callee);
  const absl::Status status = leaf != nullptr ? call.Run(*leaf) : Infer(call, *inference_);
  if (!status.ok()) {
    return absl::Status(status.code(), absl::StrCat(call.op().callee, ": ", status.message()));
  }
  Commit(call);
  return ops_.back().result;
}

// Leaves one spelling of each argument, so that rules see only that one, and digests agree.
absl::Status Builder::Normalize(Argument& argument, int depth) const {
  if (depth > kDeepestArgument) return NotSupported("a deeply nested argument");
  if (argument.is_value()) {
    if (argument.value >= values_.size()) return absl::InvalidArgumentError("an undefined value");
    const State& state = states_[argument.value];
    if (state.is_pinned) argument = Argument::Of(state.hint);
  } else if (const auto* tuple = argument.constant.As<Constant::Tuple>()) {
    argument = Unpacked(Argument::Kind::kTuple, tuple->items);
  } else if (const auto* slice = argument.constant.As<Constant::Slice>()) {
    argument = Unpacked(Argument::Kind::kSlice, slice->items);
  } else if (argument.constant.Is<Constant::NestedCode>() ||
             argument.constant.Is<Constant::Original>()) {
    return NotSupported("code as an argument");
  }
  if (argument.kind == Argument::Kind::kSlice && argument.items.size() != 3) {
    return absl::InvalidArgumentError("a slice without three bounds");
  }
  for (Argument& item : argument.items) RETURN_IF_ERROR(Normalize(item, depth + 1));
  return absl::OkStatus();
}

void Builder::Commit(Context& call) {
  const Op& op = ops_.emplace_back(std::move(call.op_));
  for (const Result& result : op.results) {
    const bool gains_node = !result.meta.stop_gradient && (result.is_new || call.needs_gradient_);
    if (result.is_new) {
      Add({.meta = result.meta}, {.meta = result.meta,
                                  .hint = call.fill_,
                                  .defined_at = ops_.size(),
                                  .is_leaf = !gains_node});
      continue;
    }
    states_[result.value].meta = result.meta;
    ValueId twin = result.value;
    do {
      states_[twin].meta.stop_gradient = result.meta.stop_gradient;
      if (gains_node) states_[twin].is_leaf = false;
      twin = states_[twin].next_twin;
    } while (twin != result.value);
  }
  if (call.twin_of_) {
    State& original = states_[*call.twin_of_];
    states_.back().is_outside = original.is_outside;
    states_.back().is_leaf = original.is_leaf;
    std::swap(states_.back().next_twin, original.next_twin);
  }
  for (const ValueId pin : call.pins_) {
    if (!std::exchange(states_[pin].is_pinned, true)) pinned_.push_back(pin);
  }
  assumptions_.Append(call.assumptions_);
  if (!op.writes.empty()) last_write_at_ = ops_.size();
  if (op.form.name == "set_grad_enabled") grad_enabled_ = op.form.Get<bool>("value");
}

Builder::Finished Builder::Finish(const std::vector<ValueId>& outputs) const {
  Renumbering numbers(values_.size());
  const auto use = [&](ValueId id) {
    if (states_[id].is_input) numbers.Assign(id);
  };
  for (const Op& op : ops_) {
    for (const Argument& argument : op.arguments) argument.ForEachValue(use);
  }
  for (const ValueId output : outputs) use(output);

  Finished finished{.graph = {.grad_enabled = grad_enabled_at_entry_,

                              .input_count = static_cast<uint32_t>(numbers.order().size()),
                              .ops = ops_,
                              .outputs = outputs},
                    .inputs = numbers.order()};
  for (ValueId id = 0; id < values_.size(); ++id) {
    if (!states_[id].is_input) numbers.Assign(id);
  }
  for (const ValueId id : numbers.order()) finished.graph.values.push_back(values_[id]);
  numbers.Apply(finished.graph.ops);
  numbers.Apply(finished.graph.outputs);
  return finished;
}

}  // namespace sotd::sir
