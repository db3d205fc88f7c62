#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "translator/sir/analysis/rule.h"
#include "translator/sir/analysis/signature.h"
#include "translator/sir/graph.h"

namespace sotd::sir {

// A native function that has a rule.
struct Leaf {
  Rule rule;
  Signature signature;
  bool in_place;
};

// The name of an `ops.*` or `eager_ops.*` callee without its owner. Empty for any other.
std::string_view OpName(std::string_view callee);

// The ops that a builder knows. SIR itself names none; translator/ops fills this from its table.
class OpSet {
 public:
  using Leaves = std::map<std::string, Leaf, std::less<>>;
  // Gives the elements of each of a call's results in row-major order, or else nothing.
  using Folder = std::vector<Shape> (*)(Context& call);
  // Gives an op's `autograd_states`.
  using StateRule = AutogradStates (*)(const Op& op);

  OpSet(Folder folder, StateRule state_rule) : folder_(folder), state_rule_(state_rule) {}

  void Add(const Rule& rule);

  const Leaves& leaves() const { return leaves_; }
  // Null if there is no rule for the callee, or for its calls with a sparse tensor.
  const Leaf* Find(std::string_view callee, bool is_sparse = false) const;
  // Whether calls of this native function belong to Builder::Call. False of "setattr", for which
  // only the caller knows whether the object is a tensor.
  bool IsLeaf(std::string_view callee) const;
  // Whether the argument at that position is a Parameter::Type::kWorkspace.
  bool IsWorkspace(std::string_view callee, size_t position) const;

  // Whether any leaf has a parameter of that name.
  bool HasParameter(std::string_view name) const { return parameters_.contains(name); }

  std::vector<Shape> Fold(Context& call) const { return folder_(call); }
  AutogradStates AutogradStatesAfter(const Op& op) const { return state_rule_(op); }

 private:
  Leaves leaves_;
  Leaves sparse_leaves_;
  std::set<std::string_view> parameters_;
  Folder folder_;
  StateRule state_rule_;
};

}  // namespace sotd::sir
