#include "translator/ops/state/tape.h"

#include <algorithm>
#include <set>

#include "base/status_macros.h"
#include "translator/ops/traits.h"
#include "translator/sir/analysis/context.h"

namespace sotd::ops {
namespace {

bool MayRecordWrite(const sir::Op& op) {
  if (op.writes.empty()) return false;
  return op.form.exists() ? op.form.in_place && IsRecorded(op) : op.grad_enabled;
}

// Goes from a builder's last op to its first, as Paddle's engine would.
class TapeWalk {
 public:
  TapeWalk(const sir::Builder& builder, sir::ValueId root) : builder_(builder), waiting_{root} {}

  absl::StatusOr<Tape> Run() && {
    Tape tape;
    for (size_t index = builder_.ops().size(); index-- > 0;) {
      const sir::Op& op = builder_.ops()[index];
      RETURN_IF_ERROR(NoteEffects(op));
      if (!TakeResults(op)) continue;
      if (spent_.contains(index)) return sir::NotSupported("a second pass through a freed graph");
      RETURN_IF_ERROR(op.has_sparse_gradient ? HandBackRows(op, tape) : HandBack(op));
      tape.ops.push_back(index);
    }
    std::ranges::reverse(tape.ops);
    for (const auto& [leaf, rows] : tape.sparse_leaves) {
      if (!waiting_.insert(leaf).second)
        return sir::NotSupported("a gradient that is partly sparse");
    }
    tape.leaves.assign(waiting_.begin(), waiting_.end());
    return tape;
  }

 private:
  sir::ValueId StorageOf(sir::ValueId value) const { return builder_.aliases().ClassOf(value); }

  absl::Status NoteEffects(const sir::Op& op) {
    if (FreesTape(op)) spent_.insert(op.tape.begin(), op.tape.end());
    if (ChangesStopGradient(op)) {
      const sir::ValueId value = op.results[0].value;
      retracked_.insert(StorageOf(value));
      return RefuseIfWaiting(value, /*allows_itself=*/builder_.is_input(value));
    }
    if (!MayRecordWrite(op) || Is(op, Kind::kContiguous)) return absl::OkStatus();
    return RefuseIfWaiting(op.writes[0], /*allows_itself=*/true);
  }

  // For an op that changes the history of a value, which its aliases may or may not share.
  absl::Status RefuseIfWaiting(sir::ValueId value, bool allows_itself) const {
    const bool is_affected = std::ranges::any_of(waiting_, [&](sir::ValueId other) {
      return other == value ? !allows_itself : StorageOf(other) == StorageOf(value);
    });
    return is_affected ? sir::NotSupported("a history that is changed in place") : absl::OkStatus();
  }

  // Whether a gradient waits for the op.
  bool TakeResults(const sir::Op& op) {
    bool is_reached = false;
    for (const sir::Result& result : op.results) {
      if (result.is_new || MayRecordWrite(op)) is_reached |= waiting_.erase(result.value) != 0;
    }
    return is_reached;
  }

  absl::Status HandBack(const sir::Op& op) {
    if (!op.form.exists()) return sir::NotSupported("the gradient of " + op.callee);
    if (Is(op, Kind::kContiguous)) {
      waiting_.insert(op.writes[0]);
      return absl::OkStatus();
    }
    if (!IsRecorded(op) || op.differentiated.empty())
      return sir::NotSupported("a leaf that the graph makes");
    const size_t last = op.form.operands.size() - 1;
    if (Has(op, kPairsGradients) && NeedsGradient(op, last - 1) != NeedsGradient(op, last))
      return sir::NotSupported("a norm that trains only one of its scale and bias");
    for (const sir::ValueId value : op.differentiated) {
      const sir::DType dtype = builder_.meta(value).dtype;
      if (Has(op, kTakesIndices) && sir::IsInteger(dtype)) continue;
      if (!sir::IsFloat(dtype)) return sir::NotSupported("a gradient that is no float");
      if (retracked_.contains(StorageOf(value)))
        return sir::NotSupported("a stop_gradient that changes after its use");
      waiting_.insert(value);
    }
    return absl::OkStatus();
  }

  // For an embedding. Paddle merges the rows of two, so their number would depend on data.
  absl::Status HandBackRows(const sir::Op& op, Tape& tape) const {
    if (op.differentiated.size() != 1) return sir::NotSupported("a leaf that the graph makes");
    const sir::ValueId table = op.differentiated[0];
    sir::Shape indices = op.results[0].meta.shape;
    indices.pop_back();
    if (!builder_.is_input(table) || retracked_.contains(StorageOf(table)) ||
        !tape.sparse_leaves.emplace(table, sir::ElementCount(indices)).second) {
      return sir::NotSupported("a sparse gradient that goes on, or is added to another");
    }
    return absl::OkStatus();
  }

  const sir::Builder& builder_;
  std::set<sir::ValueId> waiting_;    // They get a gradient, and their ops are still to visit.
  std::set<size_t> spent_;            // The ops whose nodes a later backward has freed.
  std::set<sir::ValueId> retracked_;  // The storages whose stop_gradient a later op changes.
};

}  // namespace

absl::StatusOr<Tape> TapeOf(const sir::Builder& builder, sir::ValueId root) {
  const sir::TensorMeta& meta = builder.meta(root);
  if (meta.stop_gradient || !sir::IsFloat(meta.dtype))
    return sir::NotSupported("a root without a gradient");
  return TapeWalk(builder, root).Run();
}

std::span<const sir::Operand> HoldersOf(const sir::Op& op) {
  const std::span operands(op.form.operands);
  return Is(op, Kind::kBackward) ? operands.subspan(2, op.results.size()) : operands.first(1);
}

}  // namespace sotd::ops
