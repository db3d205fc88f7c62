#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "translator/compiler/lowering/lower.h"
#include "translator/compiler/target.h"
#include "translator/sir/aliases.h"

namespace sotd::compiler {

std::vector<sir::ValueId> TensorsUsedBy(const sir::Graph& graph, const sir::Op& op);

// What is known before the graph is cut: which ops can be compiled, which values may alias, and how
// long each is used and written. The graph must outlive it.
class Usage {
 public:
  Usage(const sir::Graph& graph, const Target& target, bool expects_derivatives);

  // Fine if the op can be compiled. Otherwise it says why not.
  const absl::Status& verdict(size_t index) const { return verdicts_[index]; }
  // One past the index of its last user. The caller comes after all ops.
  size_t end_of_use(sir::ValueId value) const { return end_of_use_[value]; }
  // The same for any value that may share its memory.
  size_t end_of_storage_use(sir::ValueId value) const {
    return end_of_storage_use_[StorageOf(value)];
  }
  // One past the index of the last op that may write to its memory. So may the caller, if the
  // value is an input or an output of the graph.
  size_t end_of_writes(sir::ValueId value) const { return end_of_writes_[StorageOf(value)]; }
  // One past the index of the last op that may run the op's autograd node. The caller comes after
  // all ops. It is zero if the op has no node, or none that anything can reach.
  size_t end_of_tape(size_t index) const { return end_of_tape_[index]; }
  // Fine if a region can make the op's writes in memory that is not its own.
  const absl::Status& can_write_outside(size_t index) const { return outside_verdicts_[index]; }
  // Whether its writes reach only some rows. The region then has no value for the whole target.
  bool places_rows(size_t index) const { return placing_rows_.contains(index); }
  // Equal for values that the graph may have made views of one another.
  sir::ValueId StorageOf(sir::ValueId value) const { return aliases_.ClassOf(value); }

 private:
  void FindEndsOfTapes();
  bool MayHandHistoryOut(const sir::Op& op) const;
  absl::Status Judge(size_t index, const DryRun& dry_run, const Target& target,
                     const std::set<sir::ValueId>& outputs) const;
  absl::Status JudgeOutsideWrites(const sir::Op& op, const DryRun& dry_run) const;
  bool WouldMissAWrite(size_t index) const;

  const sir::Graph& graph_;
  sir::Aliases aliases_;
  std::vector<size_t> end_of_use_;
  std::vector<size_t> end_of_writes_;  // By storage.
  std::vector<size_t> end_of_storage_use_;
  std::vector<size_t> end_of_tape_;
  std::set<size_t> placing_rows_;
  bool are_spans_known_ = true;
  std::vector<absl::Status> verdicts_;
  std::vector<absl::Status> outside_verdicts_;
};

}  // namespace sotd::compiler
