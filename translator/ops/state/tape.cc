#include "translator/ops/state/tape.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>

#include "base/status_macros.h"
#include "translator/ops/forms.h"
#include "translator/ops/traits.h"
#include "translator/sir/analysis/context.h"

namespace sotd::ops {
namespace {

bool MayRecordWrite(const sir::Op& op) {
  if (op.writes.empty()) return false;
  return op.form.exists() ? op.form.in_place && IsRecorded(op) : op.grad_enabled;
}

// Of an op that only inference knows, they may be any of its arguments.
std::vector<sir::ValueId> PossibleSourcesOf(const sir::Op& op, const sir::Result& result) {
  if (Is(op, Kind::kContiguous)) return op.writes;
  if (!op.is_inferred) return SourcesOf(op, result);
  std::vector<sir::ValueId> values;
  for (const sir::Argument& argument : op.arguments)
    argument.ForEachValue([&](sir::ValueId value) { values.push_back(value); });
  return values;
}

// The values from which a gradient could get to a target.
std::set<sir::ValueId> LeadingToTargets(const sir::Builder& builder, const Derivative& derivative) {
  std::set<sir::ValueId> leading(derivative.targets.begin(), derivative.targets.end());
  const auto leads = [&](sir::ValueId value) { return leading.contains(value); };
  for (const sir::Op& op : builder.ops()) {
    for (const sir::Result& result : op.results) {
      if (result.meta.stop_gradient || std::ranges::count(derivative.stops, result.value) != 0)
        continue;
      if (std::ranges::any_of(PossibleSourcesOf(op, result), leads)) leading.insert(result.value);
    }
  }
  return leading;
}

// Goes from a builder's last op to its first, as Paddle's engine would.
class TapeWalk {
 public:
  TapeWalk(const sir::Builder& builder, sir::ValueId root) : builder_(builder), waiting_{root} {}
  TapeWalk(const sir::Builder& builder, const Derivative& derivative)
      : builder_(builder),
        waiting_(derivative.roots.begin(), derivative.roots.end()),
        leading_(LeadingToTargets(builder, derivative)) {
    for (const std::vector<sir::ValueId>& ends : {derivative.targets, derivative.stops}) {
      for (const sir::ValueId end : ends) ends_.insert(StorageOf(end));
    }
  }

  absl::StatusOr<Tape> Run() && {
    Tape tape;
    for (size_t index = builder_.ops().size(); index-- > 0;) {
      const sir::Op& op = builder_.ops()[index];
      RETURN_IF_ERROR(NoteEffects(op));
      const std::optional<std::vector<sir::ValueId>> sources = TakeResults(op);
      if (!sources) continue;
      if (spent_.contains(index)) return sir::NotSupported("a second pass through a freed graph");
      RETURN_IF_ERROR(op.has_sparse_gradient ? HandBackRows(op, tape) : HandBack(op, *sources));
      tape.ops.push_back(index);
    }
    std::ranges::reverse(tape.ops);
    for (const auto& [leaf, rows] : tape.sparse_leaves) {
      if (!waiting_.insert(leaf).second)
        return sir::NotSupported("a gradient that is partly sparse");
    }
    waiting_.merge(own_leaves_);
    tape.leaves.assign(waiting_.begin(), waiting_.end());
    return tape;
  }

 private:
  sir::ValueId StorageOf(sir::ValueId value) const { return builder_.aliases().ClassOf(value); }

  absl::Status NoteEffects(const sir::Op& op) {
    if (FreesTape(op)) spent_.insert(op.tape.begin(), op.tape.end());
    if (ChangesStopGradient(op)) return NoteRetracking(op.results[0].value);
    if (!MayRecordWrite(op) || Is(op, Kind::kContiguous)) return absl::OkStatus();
    // The aliases of the target may or may not share its new history.
    const sir::ValueId target = op.writes[0];
    const auto is_alias = [&](sir::ValueId v) {
      return v != target && StorageOf(v) == StorageOf(target);
    };
    return std::ranges::any_of(waiting_, is_alias) || ends_.contains(StorageOf(target))
               ? sir::NotSupported("a history that is changed in place")
               : absl::OkStatus();
  }

  absl::Status NoteRetracking(sir::ValueId value) {
    const std::set<sir::ValueId> twins = builder_.TwinsOf(value);
    retracked_.insert(twins.begin(), twins.end());
    const bool is_end = builder_.is_input(value) || builder_.IsOwnLeaf(value);
    for (const sir::ValueId twin : twins) {
      if (waiting_.contains(twin) && (twin != value || !is_end))
        return sir::NotSupported("a history that is changed in place");
    }
    return absl::OkStatus();
  }

  // The values that the op hands gradients to. Nothing unless its node runs.
  std::optional<std::vector<sir::ValueId>> TakeResults(const sir::Op& op) {
    std::optional<std::vector<sir::ValueId>> sources;
    for (const sir::Result& result : op.results) {
      if ((!result.is_new && !MayRecordWrite(op)) || waiting_.erase(result.value) == 0) continue;
      if (builder_.IsOwnLeaf(result.value)) {
        own_leaves_.insert(result.value);
        continue;
      }
      if (!sources) sources.emplace();
      std::ranges::copy_if(
          PossibleSourcesOf(op, result), std::back_inserter(*sources),
          [&](sir::ValueId value) { return !leading_ || leading_->contains(value); });
    }
    if (leading_ && sources && sources->empty()) return std::nullopt;
    return sources;
  }

  absl::Status HandBack(const sir::Op& op, const std::vector<sir::ValueId>& sources) {
    if (!op.form.exists()) return sir::NotSupported("the gradient of " + op.callee);
    if (leading_ && (op.form.in_place || Is(op, Kind::kContiguous)))
      return sir::NotSupported("a history that is changed in place");
    if (Is(op, Kind::kContiguous)) {
      waiting_.insert(op.writes[0]);
      return absl::OkStatus();
    }
    if (!IsRecorded(op) || (sources.empty() && !Is(op, Kind::kGrad)))
      return sir::NotSupported("a leaf that the graph makes");
    const size_t last = op.form.operands.size() - 1;
    if (Has(op, kPairsGradients) && NeedsGradient(op, last - 1) != NeedsGradient(op, last))
      return sir::NotSupported("a norm that trains only one of its scale and bias");
    for (const sir::ValueId value : sources) {
      const sir::DType dtype = builder_.meta(value).dtype;
      if (Has(op, kTakesIndices) && sir::IsInteger(dtype)) continue;
      if (!sir::IsFloat(dtype)) return sir::NotSupported("a gradient that is no float");
      if (retracked_.contains(value))
        return sir::NotSupported("a stop_gradient that changes after its use");
      waiting_.insert(value);
    }
    return absl::OkStatus();
  }

  // For an embedding. Paddle merges the rows of two, so their number would depend on data.
  absl::Status HandBackRows(const sir::Op& op, Tape& tape) const {
    if (leading_) return sir::NotSupported("a sparse gradient");
    if (op.differentiated.size() != 1) return sir::NotSupported("a leaf that the graph makes");
    const sir::ValueId table = op.differentiated[0];
    sir::Shape indices = op.results[0].meta.shape;
    indices.pop_back();
    if (!builder_.is_input(table) || retracked_.contains(table) ||
        !tape.sparse_leaves.emplace(table, sir::ElementCount(indices)).second) {
      return sir::NotSupported("a sparse gradient that goes on, or is added to another");
    }
    return absl::OkStatus();
  }

  const sir::Builder& builder_;
  std::set<sir::ValueId> waiting_;    // They get a gradient, and their ops are still to visit.
  std::set<size_t> spent_;            // The ops whose nodes a later backward has freed.
  std::set<sir::ValueId> retracked_;  // A later op changes their stop_gradient.
  std::set<sir::ValueId> own_leaves_;
  // For a derivative: the values that lead to a target, and the storages of targets and stops.
  std::optional<std::set<sir::ValueId>> leading_;
  std::set<sir::ValueId> ends_;
};

}  // namespace

absl::StatusOr<Tape> TapeOf(const sir::Builder& builder, sir::ValueId root) {
  const sir::TensorMeta& meta = builder.meta(root);
  if (meta.stop_gradient || !sir::IsFloat(meta.dtype))
    return sir::NotSupported("a root without a gradient");
  return TapeWalk(builder, root).Run();
}

Derivative DerivativeOf(const sir::Op& grad) {
  const auto& form = grad.form.as<forms::Grad>();
  Derivative derivative;
  for (int64_t i = 0; i < std::ssize(grad.form.operands); ++i) {
    const sir::Operand& operand = grad.form.operands[i];
    if (i < form.roots) {
      derivative.roots.push_back(operand.id());
    } else if (i < 2 * form.roots) {
      derivative.seeds.push_back(operand.value);
    } else {
      (i < 2 * form.roots + form.targets ? derivative.targets : derivative.stops)
          .push_back(operand.id());
    }
  }
  return derivative;
}

absl::StatusOr<std::vector<size_t>> TapeOf(const sir::Builder& builder,
                                           const Derivative& derivative) {
  for (const std::vector<sir::ValueId>& ends : {derivative.targets, derivative.stops}) {
    for (const sir::ValueId end : ends) {
      if (*builder.TwinsOf(end).begin() != end) return sir::NotSupported("a twin as its input");
    }
  }
  ASSIGN_OR_RETURN(Tape tape, TapeWalk(builder, derivative).Run());
  return std::move(tape.ops);
}

std::set<sir::ValueId> InputsBehind(const sir::Builder& builder,
                                    const std::vector<sir::ValueId>& roots) {
  std::set<sir::ValueId> reached(roots.begin(), roots.end());
  for (const sir::Op& op : builder.ops() | std::views::reverse) {
    for (const sir::Result& result : op.results) {
      if (result.meta.stop_gradient || !reached.contains(result.value)) continue;
      for (const sir::ValueId source : PossibleSourcesOf(op, result)) reached.insert(source);
    }
  }
  std::erase_if(reached,
                [&](sir::ValueId v) { return !builder.is_input(v) || !builder.is_tensor(v); });
  return reached;
}

std::set<size_t> WithEarlierTapes(const std::vector<sir::Op>& ops,
                                  const std::vector<size_t>& tape) {
  std::set<size_t> all(tape.begin(), tape.end());
  for (size_t index = tape.empty() ? 0 : tape.back() + 1; index-- > 0;) {
    if (all.contains(index)) all.insert(ops[index].tape.begin(), ops[index].tape.end());
  }
  return all;
}

std::span<const sir::Operand> HoldersOf(const sir::Op& op) {
  const std::span operands(op.form.operands);
  return Is(op, Kind::kBackward) ? operands.subspan(2, op.results.size()) : operands.first(1);
}

}  // namespace sotd::ops
