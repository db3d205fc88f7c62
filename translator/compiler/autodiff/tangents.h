#pragma once

// Forward mode, for derivatives by the coordinates of points. Such a network treats each row by
// itself, so one *tangent* for each coordinate gives the derivative of every value at every point.
// Higher orders and other outputs then share those tangents, where reverse mode doubles its work:
//
//   grad(tanh(x @ w), x), for x of one column    is the sum over each row of (1 - y * y) * w
//
// Reverse mode still takes the gradient from the roots to the first values that have tangents.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

inline constexpr int64_t kMostCoordinates = 4;  // The columns of one source.

// Whether forward mode serves for that operand. Each row of the node must depend on no other row of
// it. And its gradient must pass through no choice, which drops whatever comes from later ops, even
// NaN, as a product with a derivative of zero would not. It tries the rule, so it leaves dead
// nodes.
bool PassesTangents(Term y, size_t index);

class Tangents {
 public:
  // Whether a gradient passes from a node to that operand, and on to a source.
  using Passes = std::function<bool(Term y, size_t operand)>;

  // Of the nodes on the way from the sources to the roots.
  Tangents(const std::vector<NodeId>& sources, const std::vector<Term>& roots, Passes passes);

  // Whether the node's tangents can take its gradient to the sources.
  bool Accepts(NodeId id) const;
  void Receive(Term y, Term dy);
  // Of each source that was reached.
  std::map<NodeId, Term> Gradients() const;

 private:
  // Where a tangent may be zero whatever the data are. Reverse mode would never multiply those
  // zeros by an infinite slope, so forward mode must not either.
  enum class Gaps : uint8_t { kNone, kColumns, kAnywhere };

  struct Tangent {
    Term term;  // It may have one row for all.
    Gaps gaps = Gaps::kNone;
  };

  // One column of a source.
  struct Direction {
    Term source;
    std::map<NodeId, Tangent> tangents;  // Those that are zero are left out.
    std::optional<Term> gradient;
  };

  bool AddDirections(Term source);
  bool Advance(Term y, Direction& direction) const;
  Tangent Joined(Term y, const Direction& direction) const;
  static std::optional<Tangent> Pushed(Term y, size_t index, Tangent dx);

  Passes passes_;
  std::vector<Direction> directions_;
  std::set<NodeId> covered_;  // The nodes that have all their tangents.
};

}  // namespace sotd::compiler
