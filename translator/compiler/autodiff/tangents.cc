#include "translator/compiler/autodiff/tangents.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "translator/compiler/autodiff/rules.h"
#include "translator/compiler/ir/simplify.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

Size WidthOf(Term x) { return CountOf({x.shape().begin() + 1, x.shape().end()}); }

Shape WithRows(Shape shape, const Size& rows) {
  shape[0] = rows;
  return shape;
}

// The gradient rule of a marker or a pointwise node.
Term Ruled(Term y, size_t index, Term dy) {
  return y.Is(Primitive::kWithGradient) ? y.builder->RuleOf(y.node())(dy)
                                        : std::get<Term>(RuleOf(y.node().primitive)(y, index, dy));
}

// What a gradient passes through in that rule.
std::vector<Primitive> StepsOfRule(Term y, size_t index) {
  Builder& builder = *y.builder;
  const NodeId probe = builder.Cut(y).id;
  Ruled(y, index, {&builder, probe});
  std::set<NodeId> probed = {probe};
  std::vector<Primitive> steps;
  for (NodeId id = probe + 1; id < builder.size(); ++id) {
    const Node& node = builder.node(id);
    if (std::ranges::none_of(node.operands, [&](NodeId x) { return probed.contains(x); })) continue;
    steps.push_back(node.primitive);
    probed.insert(id);
  }
  return steps;
}

// A pointwise rule is its own transpose, so it serves forward mode too.
bool HasForwardRule(Term y, size_t index) {
  const std::vector<Primitive> steps = StepsOfRule(y, index);
  if (std::ranges::any_of(steps, IsChoice)) return false;
  return !y.Is(Primitive::kWithGradient) ||
         (y.shape() == y.operand(1).shape() && std::ranges::all_of(steps, IsPointwise));
}

bool HasFiniteSlope(Term y, Term dx, Term dy) {
  using enum Primitive;
  return dy.id == dx.id ||
         std::ranges::count(std::array{kSubtract, kSin, kCos, kTanh, kSigmoid, kToFloat},
                            y.node().primitive) != 0;
}

bool Scales(Term y, size_t index) {
  return y.Is(Primitive::kMultiply) || (y.Is(Primitive::kDivide) && index == 0);
}

}  // namespace

bool PassesTangents(Term y, size_t index) {
  const Node& node = y.node();
  if (y.rank() == 0 || y.shape()[0] != y.operand(index).shape()[0]) return false;
  switch (node.primitive) {
    case Primitive::kWithGradient:
      return HasForwardRule(y, index);
    case Primitive::kTranspose:
      return node.as<Permutation>().axes[0] == 0;
    case Primitive::kSlice:
      return node.as<SliceRange>().axis != 0;
    case Primitive::kConcat:
      return node.as<Axis>().axis != 0;
    case Primitive::kMatMul:
      return index == 0 && y.rank() == 2;
    case Primitive::kStopGradient:
    case Primitive::kBroadcast:
    case Primitive::kReshape:
    case Primitive::kSum:
      return true;
    default:
      return IsPointwise(node.primitive) && RuleOf(node.primitive) != nullptr &&
             HasForwardRule(y, index);
  }
}

Tangents::Tangents(const std::vector<NodeId>& sources, const std::vector<Term>& roots,
                   Passes passes)
    : passes_(std::move(passes)) {
  Builder& builder = *roots.at(0).builder;
  for (const NodeId source : std::set(sources.begin(), sources.end())) {
    if (!AddDirections({&builder, source})) return;
  }
  std::set<NodeId, std::greater<>> tape;
  for (const Term root : roots) tape.insert(root.id);
  for (const NodeId id : tape) {  // Operands come earlier, so it meets those that it adds.
    for (size_t i = 0; i < builder.node(id).operands.size(); ++i) {
      if (passes_({&builder, id}, i)) tape.insert(builder.node(id).operands[i]);
    }
  }
  for (const NodeId id : tape | std::views::reverse) {
    const Term y = {&builder, id};
    const Precision precision(builder, y.dtype());
    bool is_covered = true;
    for (size_t i = 0; i < y.node().operands.size(); ++i) {
      if (!passes_(y, i)) continue;
      is_covered &= covered_.contains(y.operand(i).id) && PassesTangents(y, i);
    }
    for (Direction& direction : directions_) is_covered = is_covered && Advance(y, direction);
    if (is_covered) covered_.insert(id);
  }
}

bool Tangents::Accepts(NodeId id) const {
  return covered_.contains(id) && std::ranges::all_of(directions_, [&](const Direction& direction) {
           const auto found = direction.tangents.find(id);
           return found == direction.tangents.end() || found->second.gaps == Gaps::kNone;
         });
}

bool Tangents::AddDirections(Term source) {
  if (source.rank() == 0 || !WidthOf(source).is_constant()) return false;
  const int64_t width = WidthOf(source).hint();
  if (width > kMostCoordinates) return false;
  for (int64_t column = 0; column < width; ++column) {
    std::vector<Term> row;
    row.reserve(width);
    for (int64_t i = 0; i < width; ++i)
      row.push_back(source.builder->Constant(Scalar::Real(i == column), source.dtype(), {1, 1}));
    const Tangent unit = {Reshape(Concat(row, 1), WithRows(source.shape(), 1)),
                          width > 1 ? Gaps::kColumns : Gaps::kNone};
    directions_.push_back({source, {{source.id, unit}}});
  }
  return true;
}

// Gives the node its tangent, unless that is zero. False if it cannot.
bool Tangents::Advance(Term y, Direction& direction) const {
  std::optional<Tangent> total;
  for (size_t i = 0; i < y.node().operands.size(); ++i) {
    const auto dx = direction.tangents.find(y.operand(i).id);
    if (dx == direction.tangents.end() || !passes_(y, i)) continue;
    if (y.Is(Primitive::kConcat)) {
      total = Joined(y, direction);
      break;
    }
    const std::optional<Tangent> dy = Pushed(y, i, dx->second);
    if (!dy) return false;
    if (IsNumber(dy->term, 0)) continue;
    total = total ? Tangent{total->term + dy->term, std::min(total->gaps, dy->gaps)} : dy;
  }
  if (total) direction.tangents[y.id] = *total;
  return true;
}

Tangents::Tangent Tangents::Joined(Term y, const Direction& direction) const {
  std::vector<Term> parts;
  Gaps gaps = Gaps::kNone;
  Size rows = 1;
  for (size_t i = 0; i < y.node().operands.size(); ++i) {
    const auto found = direction.tangents.find(y.operand(i).id);
    const Tangent part = found != direction.tangents.end() && passes_(y, i)
                             ? found->second
                             : Tangent{ZerosAlong(y.operand(i), 0, 1), Gaps::kColumns};
    parts.push_back(part.term);
    gaps = std::max(gaps, part.gaps);
    if (part.term.shape()[0] != 1) rows = y.shape()[0];
  }
  for (Term& part : parts) part = Broadcast(part, WithRows(part.shape(), rows));
  return {Concat(parts, y.node().as<Axis>().axis), gaps};
}

std::optional<Tangents::Tangent> Tangents::Pushed(Term y, size_t index, Tangent dx) {
  const Node& node = y.node();
  const Term t = dx.term;
  const Gaps mixed = dx.gaps == Gaps::kColumns && t.rank() == 2 ? Gaps::kNone : dx.gaps;
  if (y.Is(Primitive::kStopGradient)) return dx;
  if (y.Is(Primitive::kMatMul)) return Tangent{MatMul(t, y.operand(1)), mixed};
  if (y.Is(Primitive::kSum)) return Tangent{Sum(t, node.as<ReducedAxes>().axes), dx.gaps};
  if (IsView(node.primitive)) {
    Node view = node;
    view.operands = {t.id};
    view.shape[0] = t.shape()[0];
    const Term part = PartOfConcat(y.builder->Add(std::move(view)));
    const bool may_be_gap = y.Is(Primitive::kSlice) && dx.gaps != Gaps::kNone;
    if (may_be_gap) dx.gaps = IsNumber(part, 1) ? Gaps::kNone : Gaps::kAnywhere;
    return Tangent{part, dx.gaps};
  }
  Term dy = Ruled(y, index, t);
  if (dx.gaps != Gaps::kNone && !HasFiniteSlope(y, t, dy)) {
    if (!Scales(y, index)) return std::nullopt;
    dy = IfEqual(t, 0.0, 0.0, dy);  // The factor may be infinite.
  }
  const bool has_rows = dy.rank() == y.rank() && dy.shape()[0] != 1;
  return Tangent{Broadcast(Converted(dy, y.dtype()), has_rows ? y.shape() : WithRows(y.shape(), 1)),
                 dx.gaps};
}

void Tangents::Receive(Term y, Term dy) {
  for (Direction& direction : directions_) {
    const auto found = direction.tangents.find(y.id);
    if (found == direction.tangents.end()) continue;
    const Term rows = Sum(dy * found->second.term, AxesBetween(1, y.rank()));
    const Term column = Converted(Reshape(rows, {y.shape()[0], 1}), direction.source.dtype());
    direction.gradient = direction.gradient ? *direction.gradient + column : column;
  }
}

std::map<NodeId, Term> Tangents::Gradients() const {
  std::map<NodeId, std::vector<Term>> columns;
  std::map<NodeId, Term> gradients;
  for (const auto& [source, tangents, gradient] : directions_) {
    const Term zeros =
        source.builder->Constant(Scalar::Real(0), source.dtype(), {source.shape()[0], 1});
    columns[source.id].push_back(gradient.value_or(zeros));
    if (gradient) gradients[source.id] = source;
  }
  for (auto& [id, gradient] : gradients)
    gradient = Reshape(Concat(columns[id], 1), gradient.shape());
  return gradients;
}

}  // namespace sotd::compiler
