#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "translator/simulator/facts/history.h"
#include "translator/simulator/facts/knowledge.h"

namespace sotd::v1 {
class Guards;
}

namespace sotd::simulator {

using Operands = absl::InlinedVector<Fact, 4>;

// The one way in which a simulation learns about the worker. Whatever it tells becomes a guard.
class Facts {
 public:
  Facts(Knowledge& knowledge, const History& history)
      : knowledge_(&knowledge), history_(&history) {}

  // Guards that the read finds something, or that it finds nothing.
  std::optional<Fact> Follow(Read read, const Operands& operands, const Constant& key = {});
  // Adds the read to the guards without asking the worker, so the fact has no handle. Only for a
  // read that cannot fail, and whose result is just passed on to the script.
  Fact FollowUnasked(Read read, const Operands& operands, const Constant& key = {});
  Fact Literal(const Constant& constant);

  // Returns the value of a constant, and guards that every call has that same value.
  const Constant& Specialize(Fact fact);
  // Follows a read that always gives a bool, and specializes on the answer.
  bool Holds(Read read, const Operands& operands);
  // Guards that both are one object.
  void RequireSame(Fact fact, Fact earlier);

  // Tells later translations that this number varies.
  void NoteSymbol(Fact fact) { nodes_[fact.node].is_symbol = true; }

  bool IsResultOf(Fact fact, std::string_view callee) const;

  const History& history() const { return *history_; }
  // The path of the fact, or of an item within it. It guards nothing.
  Path PathOf(Fact fact, std::initializer_list<int> items = {}) const;

  // What is read through this is not guarded. Use it only to choose which guard to make, or for
  // what cannot change.
  Knowledge& unguarded() const { return *knowledge_; }

  // Lifts the limit on facts, for the few that a report needs.
  void LiftLimit() { is_limited_ = false; }
  void ToProto(v1::Guards* guards) const;

 private:
  struct Node {
    Read read;
    Handles operands;
    Handle key;
    Path path;
    std::optional<Handle> found;
    bool is_specialized = false;
    bool is_symbol = false;
    std::optional<uint32_t> same_as;
  };

  uint32_t NodeFor(Read read, const Operands& operands, const Constant& key);

  Knowledge* knowledge_;
  const History* history_;
  bool is_limited_ = true;
  std::vector<Node> nodes_;
  absl::flat_hash_map<Handles, uint32_t> node_numbers_;
};

}  // namespace sotd::simulator
