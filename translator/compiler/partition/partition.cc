// The partition is greedy. `Usage` first finds out which ops can be compiled, and how long each
// value is used and written. A `Run` then takes in ops in their order until it meets one that
// cannot be compiled and needs a result of the region. That op starts the next segment.
//
// An op that is not compiled is *replayed*: Paddle's own kernel runs it. A value *escapes* from a
// region if a replayed op, a later segment or the caller uses it.

#include "translator/compiler/partition/partition.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "translator/compiler/partition/boundaries.h"
#include "translator/compiler/partition/outside.h"
#include "translator/compiler/partition/usage.h"
#include "translator/ops/saves.h"
#include "translator/ops/state/tape.h"
#include "translator/ops/traits.h"

namespace sotd::compiler {
namespace {

using sir::ValueId;

// Calling a region costs about as much as this many of Paddle's smallest ops.
constexpr int64_t kRegionCost = 2;
constexpr int64_t kBackwardCost = 2;
// An op on this many elements costs Paddle as much again as the call.
constexpr int64_t kElementsPerCall = 2048;
constexpr int64_t kOperandsPerCall = 3;  // So does one with this many tensors.

// A segment that grows op by op.
class Run {
 public:
  Run(const sir::Graph& graph, const Usage& usage, size_t start, bool expects_derivatives)
      : graph_(graph), usage_(usage), end_(start), outside_(usage) {
    segment_.begin = start;
    segment_.has_derivatives = expects_derivatives;
  }

  size_t end() const { return end_; }
  // Whether the segment may end here.
  bool CanEnd() const { return end_ >= earliest_end_; }

  // Takes in the next op, unless it must wait for the region's results.
  bool Extend() {
    if (end_ == graph_.ops.size()) return false;
    const sir::Op& op = graph_.ops[end_];
    const std::vector<ValueId> used = TensorsUsedBy(graph_, op);
    const auto waits = [&](ValueId value) {
      return IsComputed(value) || outside_.IsWritten(value);
    };
    const bool can_join = usage_.verdict(end_).ok() && CanJoinRegion(op, used);
    // A segment's sizes are known when it begins. Those of its first op can be counted ahead.
    if (!op.learned.empty() && !(can_join && end_ == segment_.begin)) return false;
    if (can_join) {
      AddToRegion(op, used);
    } else if (ops::IsFunction(op) && std::ranges::none_of(used, waits)) {
      segment_.before.push_back(end_);
      needed_outside_.insert(used.begin(), used.end());
      for (const ValueId value : used) {
        Hold(value);
        if (made_.contains(value)) outside_.NoteSecondName(value);
      }
    } else if (!ops::Is(op, ops::Kind::kSetGradEnabled)) {
      return false;
    }
    ++end_;
    return true;
  }

  Segment Finish() && {
    // An escaping value with memory of its own becomes an output. An escaping view is made by
    // Paddle, so that it aliases its base as in eager mode; the base then escapes too. Going from
    // the last value to the first visits each view before its base.
    needed_outside_.merge(placed_gradients_);
    for (auto entry = made_.rbegin(); entry != made_.rend(); ++entry) {
      const auto& [value, origin] = *entry;
      flow_.last_ops[value] = origin.op;
      if (origin.base != value) flow_.views.insert(value);
      if (usage_.end_of_use(value) <= end_ && !needed_outside_.contains(value)) continue;
      const sir::Op& op = graph_.ops[origin.op];
      const bool is_seen = origin.base != value || usage_.end_of_use(value) > end_;
      if (is_seen && origin.has_gradient && IsComputed(value)) {
        flow_.leaving.insert({value, origin.base});
      }
      if (origin.base == value) {
        segment_.outputs.insert(segment_.outputs.begin(), value);
        continue;
      }
      for (const ValueId used : TensorsUsedBy(graph_, op)) needed_outside_.insert(used);
      if (IsComputed(value)) {
        segment_.after.push_back(origin.op);
      } else {
        // The region takes an escaping view of its input as an input, so that hooks on it fire.
        segment_.before.push_back(origin.op);
        std::erase(segment_.region, origin.op);
      }
    }
    for (std::vector<size_t>* ops : {&segment_.before, &segment_.after}) {
      std::ranges::sort(*ops);
      ops->erase(std::unique(ops->begin(), ops->end()), ops->end());
    }
    segment_.unneeded_count =
        std::erase_if(segment_.before, [&](size_t index) { return IsUnneeded(graph_.ops[index]); });
    segment_.boundaries = FindBoundaries(graph_, segment_, std::move(flow_));
    std::vector<ValueId> arguments = segment_.outputs;
    for (const size_t index : segment_.region) {
      std::ranges::copy(TensorsUsedBy(graph_, graph_.ops[index]), std::back_inserter(arguments));
    }
    for (const ValueId value : arguments) {
      if (usage_.end_of_writes(value) <= end_ && !outside_.IsWritten(value))
        segment_.unreachable.insert(value);
    }
    return std::move(segment_);
  }

 private:
  // What is known of a value that an op of the region makes.
  struct Origin {
    size_t op = 0;             // The last that made or wrote it.
    ValueId base = 0;          // The start of its chain of views, or itself if it is no view.
    bool is_computed = false;  // False for a mere view of the region's inputs.
    bool has_gradient = false;
    size_t end_of_views = 0;  // One past the last use of a view of it.
    // Autograd or a replayed op holds it or a view of it, so a write in place would be noticed.
    bool is_held = false;
  };

  // Visits the value, then what it is a view of, and so on, as long as the region made them.
  template <typename Visitor>
  void ForEachViewed(ValueId value, Visitor visit) {
    for (auto entry = made_.find(value); entry != made_.end();) {
      visit(entry->second);
      if (entry->second.base == entry->first) break;
      entry = made_.find(graph_.ops[entry->second.op].results[0].aliases[0]);
    }
  }

  void Hold(ValueId value) {
    ForEachViewed(value, [](Origin& origin) { origin.is_held = true; });
  }

  bool IsComputed(ValueId value) const {
    const auto origin = made_.find(value);
    return origin != made_.end() && origin->second.is_computed;
  }

  ValueId BaseOf(ValueId value) const {
    const auto origin = made_.find(value);
    return origin == made_.end() ? value : origin->second.base;
  }

  // Whether the op can be dropped: it makes only empty tensors, and only for the region, which
  // never reads an empty tensor.
  bool IsUnneeded(const sir::Op& op) const {
    return !op.is_random && !op.can_raise &&
           std::ranges::all_of(op.results, [&](const sir::Result& result) {
             return CountOf(result.meta.shape) == 0 && usage_.end_of_use(result.value) <= end_ &&
                    !needed_outside_.contains(result.value);
           });
  }

  bool CanJoinRegion(const sir::Op& op, const std::vector<ValueId>& used) const {
    const auto can_read = [&](ValueId value) { return outside_.CanRead(BaseOf(value)); };
    const auto can_write = [&](ValueId target) {
      if (usage_.places_rows(end_) && (made_.contains(target) || outside_.IsWritten(target)))
        return false;
      return made_.contains(target) ? CanOverwrite(op, target) : CanWriteOutside(target, used);
    };
    return std::ranges::all_of(used, can_read) && std::ranges::all_of(op.writes, can_write) &&
           std::ranges::all_of(op.tape, [&](size_t index) { return CanDifferentiate(index); }) &&
           (usage_.end_of_tape(end_) <= graph_.ops.size() || !ReadsUpdate(op, used));
  }

  // Whether a write can be compiled as if it made a new value. The region has made the target, and
  // nothing may hold it or a view of it that would show the write.
  bool CanOverwrite(const sir::Op& op, ValueId target) const {
    const Origin& origin = made_.at(target);
    if (origin.is_held || origin.end_of_views > end_) return false;
    if (ops::Is(op, ops::Kind::kContiguous)) return true;
    // A gradient that is cleared is never stored.
    if (ops::Is(op, ops::Kind::kClearGradient) && usage_.end_of_storage_use(target) > end_ + 1)
      return false;
    return origin.base == target && (ops::IsRecorded(op) ? op.form.in_place : !origin.has_gradient);
  }

  bool CanWriteOutside(ValueId target, const std::vector<ValueId>& used) const {
    const auto shares = [&](ValueId v) { return usage_.StorageOf(v) == usage_.StorageOf(target); };
    return usage_.can_write_outside(end_).ok() && outside_.CanWrite(target, end_) &&
           std::ranges::count_if(used, shares) == 1;
  }

  // Whether a backward here can pass through an op of its tape. A view of an input must not escape,
  // since Paddle would then make it.
  bool CanDifferentiate(size_t index) const {
    if (!std::ranges::binary_search(segment_.region, index)) return false;
    const ValueId result = graph_.ops[index].results[0].value;
    return IsComputed(result) ||
           (usage_.end_of_use(result) <= end_ + 1 && !needed_outside_.contains(result));
  }

  // An autograd node cannot have such an op, since its recomputation would not repeat the write.
  bool ReadsUpdate(const sir::Op& op, const std::vector<ValueId>& used) const {
    return std::ranges::any_of(used, [&](ValueId value) {
      return updated_.contains(value) && (!ops::IsRecorded(op) || op.form.in_place ||
                                          std::ranges::count(op.writes, value) == 0);
    });
  }

  void AddToRegion(const sir::Op& op, const std::vector<ValueId>& used) {
    segment_.region.push_back(end_);
    if (ops::NeedsDraw(op)) segment_.before.push_back(end_);
    const bool reads_update = ReadsUpdate(op, used);
    if (reads_update) earliest_end_ = std::max(earliest_end_, usage_.end_of_tape(end_));
    AddOperands(op, used);
    AddResults(op, used);
    for (const sir::Result& result : op.results) {
      if (reads_update && (result.is_new || op.form.in_place)) updated_.insert(result.value);
    }
    AddWrites(op);
    if (ops::Has(op, ops::kMovesGradients)) MoveGradients(op);
    if (ops::Is(op, ops::Kind::kGrad)) AddDerivative(op);
  }

  // The history of a gradient holds what its tape does, and passes gradients to what it reaches.
  void AddDerivative(const sir::Op& op) {
    segment_.has_derivatives = true;
    const size_t end_of_tape = usage_.end_of_tape(end_);
    if (end_of_tape == 0) return;
    for (const size_t index : ops::WithEarlierTapes(graph_.ops, op.tape)) {
      for (const ValueId value : TensorsUsedBy(graph_, graph_.ops[index])) {
        if (!made_.contains(BaseOf(value))) outside_.NoteRead(BaseOf(value), end_of_tape);
      }
    }
    std::vector<ValueId>& operands = flow_.operands[end_] = {};
    for (const sir::Result& result : op.results) {
      for (const ValueId value : result.reaches) {
        if (IsComputed(value)) operands.push_back(BaseOf(value));
      }
    }
  }

  void AddOperands(const sir::Op& op, const std::vector<ValueId>& used) {
    const size_t end_of_tape = usage_.end_of_tape(end_);
    for (const ValueId value : used) {
      const bool is_written = std::ranges::count(op.writes, value) != 0;
      if (!made_.contains(BaseOf(value)))
        outside_.NoteRead(BaseOf(value), is_written ? 0 : end_of_tape);
      // If the view escapes, Paddle reads its index again after the region.
      if (ops::IsViewOp(op) && value != op.results[0].aliases[0]) {
        Hold(value);
        outside_.NoteSecondName(value);
      }
    }
    for (const sir::Operand& operand : op.form.operands) {
      if (end_of_tape == 0 || !operand.value || !operand.meta) continue;
      Hold(*operand.value);
      if (!operand.meta->stop_gradient && !ops::IsViewOp(op) && IsComputed(*operand.value)) {
        flow_.operands[end_].push_back(made_.at(*operand.value).base);
      }
    }
  }

  void AddResults(const sir::Op& op, const std::vector<ValueId>& used) {
    const bool is_computed = !ops::IsViewOp(op) || std::ranges::any_of(used, [&](ValueId value) {
      return IsComputed(value) || outside_.IsWritten(value);
    });
    const bool is_recorded = usage_.end_of_tape(end_) != 0;
    for (const sir::Result& result : op.results) {
      if (!result.is_new && !(op.form.in_place && made_.contains(result.value))) continue;
      ValueId base = result.value;
      if (ops::IsViewOp(op)) {
        base = op.results[0].aliases[0];
        ForEachViewed(base, [&](Origin& viewed) {
          viewed.end_of_views = std::max(viewed.end_of_views, usage_.end_of_use(result.value));
        });
        base = BaseOf(base);
        if (!made_.contains(base)) outside_.NoteView(base, result.value);
      }
      made_[result.value] = {.op = end_,
                             .base = base,
                             .is_computed = is_computed,
                             .has_gradient = is_recorded && !result.meta.stop_gradient,
                             .is_held = is_recorded && !ops::SavesOf(op).results.empty()};
    }
  }

  void AddWrites(const sir::Op& op) {
    for (const ValueId target : op.writes) {
      if (!made_.contains(target)) outside_.NoteWrite(target);
      if (usage_.places_rows(end_)) outside_.NoteLastUse(target);
      if (!made_.contains(target) || !op.form.in_place) updated_.insert(target);
    }
  }

  void MoveGradients(const sir::Op& op) {
    if (ops::Is(op, ops::Kind::kClearGradient) && placed_gradients_.erase(op.writes[0]) == 0)
      outside_.NoteLastUse(op.writes[0]);
    if (ops::FreesTape(op)) flow_.spent.insert(op.tape.begin(), op.tape.end());
    for (const sir::Result& result : op.results) {
      if (!result.is_new) continue;
      placed_gradients_.insert(result.value);
      updated_.insert(result.value);
    }
  }

  const sir::Graph& graph_;
  const Usage& usage_;
  size_t end_;
  Segment segment_;
  std::map<ValueId, Origin> made_;
  std::set<ValueId> needed_outside_;  // By the replay steps of this segment.
  GradientFlow flow_;
  OutsideMemory outside_;
  // What a backward, or a write that autograd does not record, has made; and all that follows.
  std::set<ValueId> updated_;
  size_t earliest_end_ = 0;             // By then, backwards have freed the ops that read those.
  std::set<ValueId> placed_gradients_;  // The gradients that it has made, and not cleared.
};

// Where the run should end. Views at its end are left to the next region, in which they are only
// index arithmetic; here they would escape, and each would cost a call of Paddle.
size_t FarthestEnd(const sir::Graph& graph, Run run) {
  size_t best = run.end();
  while (run.Extend()) {
    if (run.CanEnd() && !ops::IsViewOp(graph.ops[run.end() - 1])) best = run.end();
  }
  return best;
}

bool HasEffect(const sir::Graph& graph, const Segment& segment) {
  return !segment.outputs.empty() || std::ranges::any_of(segment.region, [&](size_t index) {
    return !graph.ops[index].writes.empty() || ops::Has(graph.ops[index], ops::kMovesGradients);
  });
}

// Whether nobody could tell that the region has not run. Such ops work out sizes that are known.
bool IsDead(const sir::Graph& graph, const Segment& segment) {
  return !HasEffect(graph, segment) && std::ranges::none_of(segment.region, [&](size_t index) {
    return graph.ops[index].can_fail() || graph.ops[index].is_random;
  });
}

// Weighs the cost of calling the region against that of its ops in Paddle. The unit is one call of
// a small op.
bool IsWorthCompiling(const sir::Graph& graph, const Segment& segment, bool even_if_small) {
  int64_t cost_in_paddle = 0;
  for (const size_t index : segment.region) {
    const sir::Op& op = graph.ops[index];
    if (std::ranges::binary_search(segment.after, index) ||
        (!op.results[0].is_new && op.writes.empty()))
      continue;
    const int64_t elements = Typical(CountOf(op.results[0].meta.shape));
    cost_in_paddle += 1 + (ops::IsViewOp(op) ? 0 : elements / kElementsPerCall) +
                      std::ssize(TensorsUsedBy(graph, op)) / kOperandsPerCall;
    even_if_small |= ops::Has(op, ops::kComposite) || ops::Is(op, ops::Kind::kBackward);
  }
  const int64_t cost = kRegionCost + kBackwardCost * std::ssize(segment.boundaries);
  return HasEffect(graph, segment) && (even_if_small || cost_in_paddle > cost);
}

// Says why of each op that the segment replays.
void AddRefusals(const sir::Graph& graph, const Usage& usage, bool is_too_small, Segment& segment) {
  const auto why = [&](size_t index) -> std::string {
    const sir::Op& op = graph.ops[index];
    if (!usage.verdict(index).ok()) return std::string(usage.verdict(index).message());
    if (ops::IsViewOp(op) && !segment.region.empty())
      return "it is a view that leaves compiled code";
    if (is_too_small) return "too little around it can be compiled";
    if (ops::RunsTape(op)) return "its tape is not all in one region";
    if (!op.writes.empty() && !usage.can_write_outside(index).ok())
      return std::string(usage.can_write_outside(index).message());
    if (!op.writes.empty()) return "it writes in place, to a tensor that other code can see";
    return "too little around it can be compiled";
  };
  for (const size_t index : segment.after) segment.refusals[index] = why(index);
  for (const size_t index : segment.before) {
    if (!std::ranges::binary_search(segment.region, index)) segment.refusals[index] = why(index);
  }
}

}  // namespace

std::vector<Segment> Partition(const sir::Graph& graph, const Target& target,
                               const PartitionOptions& options) {
  const Usage usage(graph, target, options.expects_derivatives);
  std::vector<Segment> segments;
  for (size_t start = 0; start < graph.ops.size();) {
    Run run(graph, usage, start, options.expects_derivatives);
    const size_t end = FarthestEnd(graph, run);
    while (run.end() < end) run.Extend();
    Segment segment = std::move(run).Finish();
    const bool is_worth_it = IsWorthCompiling(graph, segment, options.even_if_small);
    if (!segment.region.empty() && IsDead(graph, segment)) {
      segment.unneeded_count += std::exchange(segment.region, {}).size();
    } else if (!is_worth_it) {
      segment = {.before = std::vector<size_t>(std::max<size_t>(end - start, 1))};
      std::iota(segment.before.begin(), segment.before.end(), start);
    }
    AddRefusals(graph, usage, /*is_too_small=*/!is_worth_it && end > start, segment);
    segment.begin = start;
    segment.end = start = std::max(end, start + 1);
    segments.push_back(std::move(segment));
  }
  return segments;
}

std::string Dump(const std::vector<Segment>& segments) {
  std::string text;
  const auto line = [&](const char* title, const std::vector<size_t>& ops) {
    if (!ops.empty()) absl::StrAppend(&text, title, absl::StrJoin(ops, " "), "\n");
  };
  for (const Segment& segment : segments) {
    line("replay ", segment.before);
    line("region ", segment.region);
    line("replay ", segment.after);
    std::vector<size_t> boundaries;
    for (const Boundary& boundary : segment.boundaries) boundaries.push_back(boundary.op);
    line("boundaries ", boundaries);
  }
  return text;
}

}  // namespace sotd::compiler
