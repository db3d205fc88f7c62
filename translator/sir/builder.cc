#include "translator/sir/builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "translator/sir/analysis/context.h"
#include "translator/sir/inference/inferred.h"

namespace sotd::sir {
namespace {

constexpr int kDeepestArgument = 8;
// To copy more than these in every call costs more than a break does.
constexpr int64_t kMostSavedElements = int64_t{1} << 18;

Argument Unpacked(Argument::Kind kind, const std::vector<Constant>& items) {
  Argument argument{.kind = kind};
  for (const Constant& item : items) argument.items.push_back(Argument::Of(item));
  return argument;
}

}  // namespace

Builder::Builder(const OpSet& ops, bool grad_enabled, Inference& inference)
    : op_set_(&ops),
      inference_(&inference),
      grad_enabled_at_entry_(grad_enabled),
      grad_enabled_(grad_enabled) {}

ValueId Builder::AddTensorInput(TensorMeta meta, bool is_frozen) {
  Value value{.meta = meta, .is_frozen = is_frozen};
  return Add(std::move(value), {.meta = std::move(meta), .is_input = true, .is_outside = true});
}

ValueId Builder::AddScalarInput(Constant hint) {
  const ScalarType type = hint.Is<bool>()      ? ScalarType::kBool
                          : hint.Is<int64_t>() ? ScalarType::kInt
                                               : ScalarType::kFloat;
  return Add({.scalar_type = type}, {.hint = std::move(hint), .is_input = true});
}

ValueId Builder::Add(Value value, State state, const std::vector<ValueId>& bases) {
  const auto id = static_cast<ValueId>(values_.size());
  state.next_twin = state.next_sharer = id;
  aliases_.AddValue(bases);
  values_.push_back(std::move(value));
  states_.push_back(std::move(state));
  return id;
}

absl::StatusOr<Argument> Builder::Call(std::string_view callee, std::vector<Argument> arguments,
                                       std::vector<std::string> keywords) {
  return Call(Op{std::string(callee), std::move(arguments), std::move(keywords)});
}

absl::StatusOr<Argument> Builder::Call(Op call, std::vector<ValueId>* lacking) {
  if (call.keywords.size() > call.arguments.size()) {
    return absl::InvalidArgumentError("too many keywords");
  }
  for (Argument& argument : call.arguments) RETURN_IF_ERROR(Normalize(argument, 0));
  if (amp_ != applied_amp_ && (amp_.is_on() || applied_amp_.is_on())) RETURN_IF_ERROR(ApplyAmp());
  return Record(std::move(call), lacking);
}

absl::StatusOr<Argument> Builder::Record(Op op, std::vector<ValueId>* lacking) {
  op.grad_enabled = grad_enabled_;
  std::optional<Context> call;
  const size_t first_assumption = assumptions_.items().size();
  absl::Status status = Analyze(call, std::move(op), lacking);
  if (HasLearnedSizes(call->op())) {
    call->op().has_learned_sizes = true;
    if (status.ok()) status = LocateLearned(call->op());
    // The rule may have refused only because of the size that it took for granted.
    if (status.code() == kWouldRaise) status = DependsOnData("a size that depends on data");
    status.Update(CheckLearned(first_assumption));
  }
  if (status.ok() && call->op().can_fail()) status = CheckUndo(call->op());
  if (!status.ok()) {
    return absl::Status(status.code(), absl::StrCat(call->op().callee, ": ", status.message()));
  }
  Commit(*call);
  return ops_.back().result;
}

// For an op that can raise. A plan must then be able to undo the writes before it. One with a form
// may share their region, which spares it the copies.
absl::Status Builder::CheckUndo(const Op& op) const {
  if (is_irreversible_)
    return NotSupported("an op that can raise, after a write that cannot be undone");
  if (SavesFarMoreThanItWrites(op))
    return NotSupported("a write to a small part of a large tensor, which can raise");
  const bool may_join = op.form.exists() && !op.has_learned_sizes && are_writes_compilable_;
  if (may_join || written_elements_ <= kMostSavedElements) return absl::OkStatus();
  return NotSupported("an op that can raise, after writes that would cost much to undo");
}

// Nothing tells how much an inferred op writes.
bool Builder::SavesFarMoreThanItWrites(const Op& op) const {
  if (op.subscript || !(op.written_count || op.is_inferred)) return false;
  const int64_t most =
      std::max(kMostSavedElements, kMostCopiedPerWritten * op.written_count.value_or(0).hint());
  return std::ranges::any_of(op.writes, [&](ValueId written) {
    return std::ranges::any_of(aliases_.OwnersOf(written), [&](ValueId owner) {
      return states_[owner].is_input && ElementCount(meta(owner).shape).hint() > most;
    });
  });
}

// Inference takes over where there is no rule, or the rule does not know the call.
absl::Status Builder::Analyze(std::optional<Context>& call, Op op, std::vector<ValueId>* lacking) {
  bool is_sparse = false;
  for (const Argument& argument : op.arguments) {
    argument.ForEachValue([&](ValueId id) { is_sparse |= meta(id).is_sparse(); });
  }
  const Leaf* leaf = op_set_->Find(op.callee, is_sparse);
  if (is_sparse) {
    call.emplace(*this, assumptions_, *inference_, std::move(op));
    return leaf != nullptr ? call->Run(*leaf) : NotSupported("a sparse tensor");
  }
  if (leaf == nullptr) return Infer(call.emplace(*this, assumptions_, *inference_, std::move(op)));
  call.emplace(*this, assumptions_, *inference_, op).lacking_ = lacking;
  absl::Status status = call->Run(*leaf);
  const bool is_stuck = status.code() == kNotSupported ||
                        (status.code() == kLacksElements && call->does_without_elements());
  if (!is_stuck || OpName(op.callee).empty() || op.callee.ends_with('_')) return status;
  const absl::Status inferred =
      Infer(call.emplace(*this, assumptions_, *inference_, std::move(op)));
  return inferred.code() == kNotSupported || inferred.code() == kDependsOnData ? status : inferred;
}

absl::Status Builder::ApplyAmp() {
  Argument state = Argument::Of(amp_.ToConstant());
  RETURN_IF_ERROR(Normalize(state, 0));
  return Record({std::string(kSetAmp), {std::move(state)}}).status();
}

absl::Status Builder::Hint(Size& size) const {
  bool are_defined = true;
  size = size.Substitute([&](const Size& symbol) {
    const ValueId id = symbol.symbol();
    const bool is_scalar = id < states_.size() && (states_[id].is_input || values_[id].is_learned);
    const int64_t* hint = is_scalar ? states_[id].hint.As<int64_t>() : nullptr;
    are_defined &= hint != nullptr;
    return Size::Symbol(id, hint != nullptr ? *hint : 0);
  });
  if (!are_defined) return absl::InvalidArgumentError("a symbol that is no int input");
  size = assumptions_.Simplify(size);
  return size.is_exact() ? absl::OkStatus() : NotSupported("so involved a size");
}

absl::Status Builder::Hint(TensorMeta& meta) const {
  absl::Status status;
  meta.MapSizes([&](Size size) {
    status.Update(Hint(size));
    return size;
  });
  RETURN_IF_ERROR(status);
  return IsPossible(meta.shape) ? status : NotSupported("a tensor of an impossible shape");
}

std::set<ValueId> Builder::TwinsOf(ValueId value) const {
  std::set<ValueId> twins;
  while (twins.insert(value).second) value = states_[value].next_twin;
  return twins;
}

bool Builder::IsOwnLeaf(ValueId value) const {
  return !states_[value].is_outside && states_[value].is_leaf && *TwinsOf(value).begin() == value;
}

std::optional<Shape> Builder::contents(ValueId value) const {
  return IsFloat(meta(value).dtype) ? std::nullopt : states_[value].contents;
}

// Leaves one spelling of each argument, so that rules see only that one, and digests agree.
absl::Status Builder::Normalize(Argument& argument, int depth) const {
  if (depth > kDeepestArgument) return NotSupported("a deeply nested argument");
  if (argument.is_value()) {
    if (argument.value >= values_.size() || values_[argument.value].is_learned)
      return absl::InvalidArgumentError("an undefined value");
    const State& state = states_[argument.value];
    if (state.is_specialized) argument = Argument::Of(state.hint);
  } else if (argument.kind == Argument::Kind::kSize) {
    RETURN_IF_ERROR(Hint(argument.size));
    argument = Argument::Of(argument.size);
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
  std::vector<Shape> contents = op_set_->Fold(call);
  NoteKnownArguments(call.op_);
  call.op_.autograd_states = op_set_->AutogradStatesAfter(call.op_);
  const Op& op = ops_.emplace_back(std::move(call.op_));
  for (const LearnedSize& size : op.learned) {
    Add({.is_learned = true}, {.hint = Constant::Int(Context::LearnedSymbol(size.symbol).hint())});
    has_learned_ = true;
  }
  for (const Result& result : op.results) {
    const bool gains_node = !result.meta.stop_gradient && call.needs_gradient_;
    if (result.is_new) {
      Add({.meta = result.meta}, {.meta = result.meta, .is_leaf = !gains_node}, result.aliases);
      continue;
    }
    states_[result.value].meta = result.meta;
    for (ValueId sharer = states_[result.value].next_sharer; sharer != result.value;
         sharer = states_[sharer].next_sharer) {
      states_[sharer].meta.strides = result.meta.strides;
    }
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
  if (call.sharer_of_) {
    std::swap(states_.back().next_sharer, states_[*call.sharer_of_].next_sharer);
  }
  is_irreversible_ |= op.is_irreversible;
  CountWrites(op);
  for (const ValueId scalar : call.specialized_) {
    if (!std::exchange(states_[scalar].is_specialized, true)) specialized_.push_back(scalar);
  }
  TrackContents(op, std::move(contents), call.fill_);
  TrackBareness(op);
  grad_enabled_ = call.new_grad_enabled_.value_or(grad_enabled_);
  if (call.new_amp_) amp_ = applied_amp_ = *std::move(call.new_amp_);
}

void Builder::CountWrites(const Op& op) {
  are_writes_compilable_ &= !SavesFarMoreThanItWrites(op);
  for (const ValueId written : op.writes) {
    for (const ValueId owner : aliases_.OwnersOf(written)) {
      State& state = states_[owner];
      if (!state.is_input || state.is_saved) continue;
      state.is_saved = !op.subscript;
      // What a mask selects is unknown, and saving it costs no more than the write.
      const Size count =
          op.subscript ? op.written_count.value_or(0) : ElementCount(state.meta.shape);
      written_elements_ += std::min(count.hint(), kMostSavedElements + 1);
      const DType dtype = state.meta.dtype;
      are_writes_compilable_ &=
          state.meta.place == "cpu" &&
          (dtype == DType::kFloat32 || dtype == DType::kFloat64 || IsDiscrete(dtype));
    }
  }
}

void Builder::NoteKnownArguments(Op& op) const {
  const auto note = [&](ValueId value) {
    const State& state = states_[value];
    if (state.contents) {
      Argument& list = op.known[value] = Argument::List({});
      for (const Size& size : *state.contents) list.items.push_back(Argument::Of(size));
    } else if (values_[value].meta && state.hint.Is<double>()) {
      op.known[value] = Argument::Of(state.hint);
    }
  };
  for (const Argument& argument : op.arguments) argument.ForEachValue(note);
}

void Builder::TrackContents(const Op& op, std::vector<Shape> contents, const Constant& fill) {
  for (const ValueId written : op.writes) {
    if (!states_[written].is_followed) continue;
    for (const ValueId sharer : aliases_.SharersOf(written)) {
      states_[sharer].hint = {};
      states_[sharer].contents.reset();
    }
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const Result& result = op.results[i];
    State& state = states_[result.value];
    for (const ValueId base : result.aliases) state.is_followed |= states_[base].is_followed;
    if (result.is_new && result.aliases.empty() && (!contents.empty() || fill.Is<double>())) {
      state.is_followed = true;
      state.hint = fill;
    }
    // Any other may share storage with an input, and so with tensors whose writes are not seen.
    if (contents.empty() || !state.is_followed) continue;
    state.contents = std::move(contents[i]);
    state.is_optional |= result.is_new;
  }
}

void Builder::TrackBareness(const Op& op) {
  for (const auto& [value, state] : op.autograd_states) {
    if (!std::exchange(states_[value].is_bare, state == AutogradState::kBare)) continue;
    for (const Result& result : op.results) {
      if (result.is_new) states_[result.value].is_optional = false;
    }
  }
}

void Builder::MoveInto(Graph& graph) && {
  graph.values = std::move(values_);
  graph.ops = std::move(ops_);
  graph.assumptions = std::move(assumptions_);
}

}  // namespace sotd::sir
