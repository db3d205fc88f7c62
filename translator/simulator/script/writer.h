#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sotd/v1/resume.pb.h"
#include "translator/simulator/machine/machine.h"
#include "translator/simulator/script/script.h"

namespace sotd::simulator {

// Writes the script that makes the worker's objects match the machine's.
//
// Only what the worker can still reach is rebuilt. If an object cannot be rebuilt, the writer
// throws an Interrupt that moves the break to before its creation.
class ScriptWriter {
 public:
  explicit ScriptWriter(Machine& machine) : m_(&machine) {}

  // Applies the pending writes and effects. It comes first.
  void WriteEffects();

  Operand Rebuild(Value value);
  // As Rebuild, for a value on a frame's stack, where the user's code cannot inspect it.
  Operand RebuildPending(Value value);
  Operand Call(const std::string& callee, std::vector<Operand> arguments,
               std::vector<std::string> keywords = {});
  Operand List(std::vector<Operand> items);

  Script Finish(Operand result);
  const Values& graph_outputs() const { return graph_outputs_; }
  // The resume points for which the worker will need code.
  std::vector<v1::ResumePoint>& points() { return points_; }

 private:
  // A function gets its first fields when it is made, in this order.
  static constexpr auto kFunctionParts = std::to_array<std::string_view>(
      {"function.__code__", "function.__globals__", "function.__name__", "function.__defaults__",
       "function.__closure__"});

  static Operand Literal(Constant constant) { return {.constant = std::move(constant)}; }
  Operand Add(Statement statement);
  Operand FromFact(Fact fact);
  Operand Run(const DeferredCall& call);
  std::vector<Operand> RebuildAll(const Values& values);
  Operand Tuple(const Values& items);

  Operand OwnCopy(Value value, const Constant& constant, Operand shared);
  [[noreturn]] void RefuseLive(Value value);

  // In creation.cc.
  Operand Create(Value value);
  std::optional<DeferredCall> ConstructorOfRecord(Value value);
  Operand CreateInstance(Value value);
  std::optional<Operand> CreateSet(Value value, const SetHistory& history);
  Operand CreateComputed(Value value, const Computed& made);

  // In writes.cc.
  void FindAbandoned();
  // Writes an abandoned container after all, since the script uses it.
  void Reclaim(Handle handle);
  void WriteContents(Value value);
  void WriteItems(Value value, const Sequence& list);
  void WriteEntries(Value value, const Table& table);
  void WriteSetCalls(Value set, const SetHistory& history);
  void WriteFields(Value value);
  bool IsUnchanged(Value now, Value original);

  Machine* m_;
  Script script_;
  Values graph_outputs_;
  std::vector<v1::ResumePoint> points_;
  absl::flat_hash_map<uint32_t, int> fact_indices_;
  absl::flat_hash_map<Value, Operand> rebuilt_;
  absl::flat_hash_map<Handle, Value> abandoned_;
  absl::flat_hash_set<Value> being_created_;
  absl::flat_hash_set<Value> rebuilt_gradients_;
  absl::flat_hash_set<std::string> shared_numbers_;
  Values unfilled_cells_;
  int depth_ = 0;
  int unfinished_containers_ = 0;
};

}  // namespace sotd::simulator
