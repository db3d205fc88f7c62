#include "translator/compiler/autodiff/gradient.h"

#include <algorithm>
#include <functional>
#include <numbers>
#include <utility>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

// Products shallower than this spend more time on their result than on arithmetic.
constexpr int64_t kShallowProduct = 64;

// The gradient of a part of a tensor.
struct Piece {
  Size start;
  Term gradient;
};

// What the users of one node hand back to it.
struct Contributions {
  std::vector<Term> whole;
  std::map<int64_t, std::vector<Piece>> pieces_by_axis;
};

Term ZerosAlong(Term like, int64_t axis, const Size& size) {
  Shape shape = like.shape();
  shape[axis] = size;
  return like.builder->Constant(0, shape);
}

// Puts `step - 1` zeros between neighbours.
Term Spread(Term x, int64_t axis, int64_t step) {
  if (step == 1) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + 1, 1);
  const Term column = Reshape(x, shape);
  shape = x.shape();
  shape[axis] = shape[axis] * step;
  const Term spread =
      Reshape(Concat({column, ZerosAlong(column, axis + 1, step - 1)}, axis + 1), shape);
  return Slice(spread, axis, 0, shape[axis] - step + 1);
}

// Lays pieces side by side, in as many tensors as their overlaps call for. A symbolic gap may be
// empty.
void JoinPieces(std::vector<Piece> pieces, int64_t axis, const Size& size,
                std::vector<Term>& whole) {
  std::stable_sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
    return Typical(a.start) < Typical(b.start);
  });
  while (!pieces.empty()) {
    std::vector<Term> parts;
    std::vector<Piece> overlapping;
    Size end = 0;
    for (const Piece& piece : pieces) {
      const Size gap = piece.start - end;
      if (!parts.empty() && !(gap.is_constant() && gap.hint() >= 0)) {
        overlapping.push_back(piece);
        continue;
      }
      if (gap != 0) parts.push_back(ZerosAlong(piece.gradient, axis, gap));
      parts.push_back(piece.gradient);
      end = piece.start + piece.gradient.shape()[axis];
    }
    if (end != size) parts.push_back(ZerosAlong(parts[0], axis, size - end));
    whole.push_back(Concat(parts, axis));
    pieces = std::move(overlapping);
  }
}

// A weight that a loop uses gets a shallow product from each turn. Their sum is one deep product.
void MergeShallowProducts(std::vector<Term>& summands) {
  std::vector<Term> lefts;
  std::vector<Term> rights;
  std::vector<Term> merged;
  for (const Term summand : summands) {
    if (summand.Is(Primitive::kMatMul) && summand.rank() == 2 &&
        Typical(summand.operand(1).shape()[0]) < kShallowProduct) {
      lefts.push_back(SwapLastAxes(summand.operand(0)));
      rights.push_back(summand.operand(1));
    } else {
      merged.push_back(summand);
    }
  }
  if (lefts.size() < 2) return;
  merged.push_back(MatMul(SwapLastAxes(Concat(lefts, 0)), Concat(rights, 0)));
  summands = std::move(merged);
}

Term Total(Contributions contributions, const Shape& shape) {
  std::vector<Term>& summands = contributions.whole;
  for (auto& [axis, pieces] : contributions.pieces_by_axis) {
    JoinPieces(std::move(pieces), axis, shape[axis], summands);
  }
  MergeShallowProducts(summands);
  Term total = summands[0];
  for (size_t i = 1; i < summands.size(); ++i) total = total + summands[i];
  return total;
}

// Whether a gradient passes from the node to its operand number `index`.
bool PassesGradient(const Node& node, size_t index) {
  if (node.primitive == Primitive::kWithGradient) return index == 1;
  if (node.type == Type::kInteger || node.primitive == Primitive::kToFloat) return false;
  if (node.primitive == Primitive::kGather || node.primitive == Primitive::kScatterAdd) {
    return index == 0;
  }
  return !IsChoice(node.primitive) || index >= 2;
}

Term PointwiseGradient(Term y, size_t index, Term dy) {
  const Term x = y.operand(index);
  switch (y.node().primitive) {
    case Primitive::kSubtract:
      return index == 0 ? dy : -dy;
    case Primitive::kMultiply:
      return dy * y.operand(1 - index);
    case Primitive::kDivide:
      return index == 0 ? dy / y.operand(1) : -dy * (y / x);
    case Primitive::kIfLess:
    case Primitive::kIfLessEqual:
    case Primitive::kIfEqual: {
      const Term zero = y.builder->Constant(0);
      return Pointwise(y.node().primitive, {y.operand(0), y.operand(1), index == 2 ? dy : zero,
                                            index == 2 ? zero : dy});
    }
    case Primitive::kAbs:
      return IfEqual(x, 0.0, 0.0, dy * (x / y));
    case Primitive::kRound:
      return y.builder->Constant(0, y.shape());
    case Primitive::kPower: {
      const Term base = y.operand(0);
      const Term exponent = y.operand(1);
      if (index == 0)
        return IfEqual(exponent, 0.0, 0.0, dy * exponent * Power(base, exponent - 1.0));
      const Term slope = dy * Log(base) * y;
      return IfEqual(base, 0.0, IfLessEqual(0.0, exponent, 0.0, slope), slope);
    }
    case Primitive::kSin:
      return dy * Cos(x);
    case Primitive::kCos:
      return -dy * Sin(x);
    case Primitive::kSqrt:
      return dy * 0.5 / y;
    case Primitive::kExp:
      return dy * y;
    case Primitive::kLog:
      return dy / x;
    case Primitive::kTanh:
      return dy * (1.0 - y * y);
    case Primitive::kErf:
      return dy * (Exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi));
    case Primitive::kSigmoid:
      return dy * y * (1.0 - y);
    default:  // Copies and sums.
      return dy;
  }
}

Term ConcatGradient(Term y, size_t index, Term dy) {
  const int64_t axis = y.node().axes[0];
  Size start = 0;
  for (size_t i = 0; i < index; ++i) start = start + y.operand(i).shape()[axis];
  return Slice(dy, axis, start, y.operand(index).shape()[axis]);
}

// The gradient of operand number `index` of `y`, which is no slice.
Term OperandGradient(Term y, size_t index, Term dy) {
  const Node& node = y.node();
  const Term x = y.operand(index);
  const auto windowed = [&](Primitive primitive, const std::vector<Term>& operands) {
    return Windowed(primitive, operands, node.window, x.shape());
  };
  switch (node.primitive) {
    case Primitive::kWithGradient:
      return Broadcast(y.builder->RuleOf(node)(dy), x.shape());
    case Primitive::kBroadcast:
      return Sum(dy, DifferingAxes(x.shape(), y.shape()));
    case Primitive::kTranspose:
      return Transpose(dy, Inverse(node.axes));
    case Primitive::kReshape:
      return Reshape(dy, x.shape());
    case Primitive::kSum:
      return Broadcast(dy, x.shape());
    case Primitive::kMax: {
      const Term is_max = IfEqual(x, y, 1.0, 0.0);
      return dy / Sum(is_max, node.axes) * is_max;
    }
    case Primitive::kConcat:
      return ConcatGradient(y, index, dy);
    case Primitive::kGather:
      return ScatterAdd(dy, y.operand(1), node.axes[0], x.shape()[node.axes[0]]);
    case Primitive::kScatterAdd:
      return Gather(dy, y.operand(1), node.axes[0]);
    case Primitive::kCumulativeSum:
      return Flip(CumulativeSum(Flip(dy, node.axes[0]), node.axes[0]), node.axes[0]);
    case Primitive::kMatMul:
      return index == 0 ? MatMul(dy, SwapLastAxes(y.operand(1)))
                        : MatMul(SwapLastAxes(y.operand(0)), dy);
    case Primitive::kConvolution:
      return index == 0 ? windowed(Primitive::kConvolutionImageGradient, {dy, y.operand(1)})
                        : windowed(Primitive::kConvolutionWeightGradient, {y.operand(0), dy});
    case Primitive::kConvolutionImageGradient:
      return index == 0 ? windowed(Primitive::kConvolution, {dy, y.operand(1)})
                        : windowed(Primitive::kConvolutionWeightGradient, {dy, y.operand(0)});
    case Primitive::kMaxPool:
      return windowed(Primitive::kMaxPoolGradient, {x, y, dy});
    case Primitive::kSumPool:
      return windowed(Primitive::kSumPoolGradient, {dy});
    default:
      return PointwiseGradient(y, index, dy);
  }
}

Piece SliceGradient(const Node& slice, Term dy) {
  const int64_t axis = slice.axes[0];
  if (slice.step > 0) return {slice.start, Spread(dy, axis, slice.step)};
  return {slice.start + (slice.shape[axis] - 1) * slice.step,
          Spread(Flip(dy, axis), axis, -slice.step)};
}

}  // namespace

Differentiator::Differentiator(const Builder& builder, const std::vector<NodeId>& sources)
    : is_source_(builder.size()) {
  for (const NodeId source : sources) is_source_[source] = true;
  leads_to_source_ = is_source_;
  for (NodeId id = 0; id < builder.size(); ++id) {
    const Node& node = builder.node(id);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (PassesGradient(node, i) && leads_to_source_[node.operands[i]])
        leads_to_source_[id] = true;
    }
  }
}

std::map<NodeId, Term> Differentiator::GradientsOf(Term output, Term output_gradient) const {
  std::map<NodeId, Term> gradients;
  std::map<NodeId, Contributions, std::greater<>> pending;
  pending[output.id].whole.push_back(output_gradient);
  while (!pending.empty()) {
    auto entry = pending.extract(pending.begin());
    const Term y = {output.builder, entry.key()};
    const Node& node = y.node();
    const Term dy = Total(std::move(entry.mapped()), node.shape);
    if (is_source_[y.id]) gradients[y.id] = dy;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!PassesGradient(node, i) || !leads_to_source_[node.operands[i]]) continue;
      Contributions& target = pending[node.operands[i]];
      if (node.primitive == Primitive::kSlice) {
        target.pieces_by_axis[node.axes[0]].push_back(SliceGradient(node, dy));
      } else {
        target.whole.push_back(OperandGradient(y, i, dy));
      }
    }
  }
  return gradients;
}

}  // namespace sotd::compiler
