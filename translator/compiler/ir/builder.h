#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

class Builder;

// A node under construction. terms.h has the arithmetic on these.
struct Term {
  Builder* builder = nullptr;
  NodeId id = 0;

  const Node& node() const;
  const Shape& shape() const { return node().shape; }
  DType dtype() const { return node().dtype; }
  int64_t rank() const { return std::ssize(shape()); }
  Term operand(size_t index) const { return {builder, node().operands[index]}; }
  bool Is(Primitive primitive) const { return node().primitive == primitive; }
};

// From the gradient of a result to that of an operand.
using GradientRule = std::function<Term(Term gradient)>;

// Makes a graph. Nodes are simplified as they come, and equal ones are one.
class Builder {
 public:
  Builder() = default;
  // Terms point to their builder.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Term Add(Node node);
  Term Input(int64_t index, Shape shape, DType dtype = DType::kFloat32);
  // The least dtype of the floats that are made from now on. See Precision.
  DType precision() const { return precision_; }
  Term Constant(double value, Shape shape = {});
  Term Constant(Scalar scalar, DType dtype, Shape shape = {});
  Term Integer(const Size& value) { return Constant(Scalar::Integer(value), DType::kInt64); }
  // `value`, whose gradient goes to `source` alone, by `rule`.
  Term WithGradient(Term value, Term source, GradientRule rule);
  // `value`, as a node that is equal to no other and passes no gradient on.
  Term Cut(Term value);

  // The graph serves only calls in which these hold. False if there can be no such call.
  bool RequireAtLeast(const Size& size, const Size& least);
  bool RequireEqual(const Size& a, const Size& b);
  // The sizes that must not be negative.
  const std::set<Size, Size::Order>& conditions() const { return conditions_; }

  // The reference lasts as long as the builder.
  const Node& node(NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const GradientRule& RuleOf(const Node& with_gradient) const;

  // Drops the nodes that no output needs.
  Graph Finish(const std::vector<NodeId>& outputs) const;

 private:
  friend class Precision;

  DType precision_ = DType::kFloat32;
  std::deque<Node> nodes_;
  std::map<Node, NodeId> ids_;
  std::vector<GradientRule> rules_;
  std::set<Size, Size::Order> conditions_;
};

// While it lasts, the builder computes in float64 if `dtype` is that, and else in float32. So the
// text of a lowering or a rule serves both, and none of its numbers or masks is rounded too early.
class Precision {
 public:
  Precision(Builder& builder, DType dtype)
      : builder_(builder),
        before_(std::exchange(builder.precision_,
                              dtype == DType::kFloat64 ? dtype : DType::kFloat32)) {}
  Precision(const Precision&) = delete;
  Precision& operator=(const Precision&) = delete;
  ~Precision() { builder_.precision_ = before_; }

 private:
  Builder& builder_;
  DType before_;
};

// The graph without dead code and markers, simplified where those stood in the way.
// `rewrite` sees each node with its new operands and its old id, and may give a replacement.
using Rewriter = std::function<std::optional<Term>(Builder& builder, const Node& node, NodeId old)>;
Graph Simplified(const Graph& graph, Rewriter rewrite = nullptr);

}  // namespace sotd::compiler
