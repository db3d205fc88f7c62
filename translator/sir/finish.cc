// The half of Builder that turns its calls into a canonical graph.

#include <algorithm>
#include <limits>

#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/builder.h"

namespace sotd::sir {
namespace {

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

  ValueId operator()(ValueId id) const { return numbers_[id]; }
  Size operator()(const Size& size) const {
    return size.Substitute(
        [&](const Size& symbol) { return Size::Symbol(numbers_[symbol.symbol()], symbol.hint()); });
  }
  Argument operator()(Argument argument) const {
    if (argument.is_value()) argument.value = numbers_[argument.value];
    argument.size = (*this)(argument.size);
    for (Argument& item : argument.items) item = (*this)(std::move(item));
    return argument;
  }

 private:
  static constexpr ValueId kNone = std::numeric_limits<ValueId>::max();

  std::vector<ValueId> numbers_;
  std::vector<ValueId> order_;
};

}  // namespace

// Calls that only work out sizes are not needed once the rules have read them.
std::vector<const Op*> Builder::NeededOps(const std::vector<ValueId>& outputs) const {
  std::vector<bool> is_used(values_.size());
  for (const ValueId output : outputs) is_used[output] = true;
  std::vector<const Op*> needed;
  for (auto op = ops_.rbegin(); op != ops_.rend(); ++op) {
    const auto is_idle = [&](const Result& result) {
      return result.is_new && !is_used[result.value] && states_[result.value].is_optional;
    };
    if (!op->results.empty() && std::ranges::all_of(op->results, is_idle)) continue;
    needed.push_back(&*op);
    for (const Argument& argument : op->arguments) {
      argument.ForEachValue([&](ValueId id) { is_used[id] = true; });
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

absl::StatusOr<Builder::Finished> Builder::Finish(const std::vector<ValueId>& outputs) {
  if (amp_ != applied_amp_) RETURN_IF_ERROR(ApplyAmp());
  const auto simplify = [&](const Size& size) { return assumptions_.Simplify(size); };
  Graph draft{.grad_enabled = grad_enabled_at_entry_, .copies_views = copies_views_};
  if (amp_at_entry_.is_on()) draft.amp = amp_at_entry_;
  const std::vector<const Op*> needed = NeededOps(outputs);
  for (const Op* op : needed) {
    Op& call = draft.ops.emplace_back(Op{op->callee, op->arguments, op->keywords, op->result});
    call.answer = op->answer;
    for (Argument& argument : call.arguments) argument.MapSizes(simplify);
  }

  Renumbering numbers(values_.size());
  const auto use_symbol = [&](const Size& symbol) {
    if (IsLearned(symbol)) return;
    values_[symbol.symbol()].hint = symbol.hint();
    numbers.Assign(symbol.symbol());
  };
  const auto use = [&](ValueId id) {
    if (!states_[id].is_input) return;
    if (is_tensor(id)) {
      values_[id].meta->MapSizes(simplify);
      values_[id].meta->ForEachSymbol(use_symbol);
    }
    numbers.Assign(id);
  };
  for (Op& op : draft.ops) {
    for (Argument& argument : op.arguments) {
      argument.ForEachValue(use);
      argument.MapSizes([&](const Size& size) {
        size.ForEachSymbol(use_symbol);
        return size;
      });
    }
  }
  for (const ValueId output : outputs) use(output);
  draft.requirements = Requirements();
  for (const Size& requirement : draft.requirements) requirement.ForEachSymbol(use_symbol);
  std::vector<ValueId> inputs = numbers.order();

  for (const Op* op : needed) {
    for (const LearnedSize& size : op->learned) numbers.Assign(size.symbol);
    op->result.ForEachValue([&](ValueId id) { numbers.Assign(id); });
  }
  for (Size& requirement : draft.requirements) requirement = numbers(requirement);
  for (Op& op : draft.ops) {
    for (Argument& argument : op.arguments) argument = numbers(std::move(argument));
    op.result = numbers(std::move(op.result));
    if (!op.answer) continue;
    for (TensorMeta& meta : op.answer->tensors) {
      meta.MapSizes([&](const Size& size) { return numbers(simplify(size)); });
    }
  }
  for (const ValueId output : outputs) draft.outputs.push_back(numbers(output));
  draft.input_count = inputs.size();
  for (const ValueId id : inputs) {
    Value& input = draft.values.emplace_back(values_[id]);
    if (input.meta) input.meta->MapSizes([&](const Size& size) { return numbers(size); });
    if (!input.hint) continue;
    input.least = assumptions_.RangeOf(Size::Symbol(id, *input.hint)).least;
  }

  // The rules run again on what is left, just as they will when the stored graph is loaded.
  v1::Graph stored;
  draft.ToProto(&stored);
  ASSIGN_OR_RETURN(Graph graph, Graph::FromProto(stored, *op_set_));
  const auto original = [&](const Size& symbol) {
    return Size::Symbol(inputs[symbol.symbol()], symbol.hint());
  };
  for (const Assumptions::Item& item : graph.assumptions.items()) {
    if (LatestLearned(item.left, graph.values) || LatestLearned(item.right, graph.values)) continue;
    assumptions_.Decide(item.left.Substitute(original), item.relation,
                        item.right.Substitute(original));
  }
  return Finished{std::move(graph), std::move(inputs)};
}

}  // namespace sotd::sir
