#include "translator/compiler/autodiff/rules.h"

#include <array>
#include <numbers>
#include <optional>
#include <vector>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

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

// One use of a rule: `x` is operand number `index` of `y`.
struct Edge {
  Term y;
  Term x;
  size_t index;
  Term dy;

  int64_t axis() const { return y.node().as<Axis>().axis; }
  Term InWindows(Primitive primitive, const std::vector<Term>& operands) const {
    return Windowed(primitive, operands, y.node().as<Window>(), x.shape());
  }
};

Term OfMarked(const Edge& e) {
  return Broadcast(e.y.builder->RuleOf(e.y.node())(e.dy), e.x.shape());
}

Term OfBroadcast(const Edge& e) { return Sum(e.dy, DifferingAxes(e.x.shape(), e.y.shape())); }
Term OfTranspose(const Edge& e) {
  return Transpose(e.dy, Inverse(e.y.node().as<Permutation>().axes));
}
Term OfReshape(const Edge& e) { return Reshape(e.dy, e.x.shape()); }

Piece OfSlice(const Edge& e) {
  const auto& [axis, start, step] = e.y.node().as<SliceRange>();
  if (step > 0) return {axis, start, Spread(e.dy, axis, step)};
  return {axis, start + (e.y.shape()[axis] - 1) * step, Spread(Flip(e.dy, axis), axis, -step)};
}

Term OfSummand(const Edge& e) { return e.dy; }
Term OfDifference(const Edge& e) { return e.index == 0 ? e.dy : -e.dy; }
Term OfFactor(const Edge& e) { return e.dy * e.y.operand(1 - e.index); }
Term OfQuotient(const Edge& e) {
  return e.index == 0 ? e.dy / e.y.operand(1) : -e.dy * (e.y / e.x);
}
Term OfAbs(const Edge& e) {
  const Term sign = StopGradient(IfEqual(e.x, 0.0, 0.0, e.x / e.y));
  return IfEqual(e.x, 0.0, 0.0, e.dy * sign);
}
Term OfStep(const Edge& e) { return e.y.builder->Constant(0, e.y.shape()); }
Term OfSin(const Edge& e) { return e.dy * Cos(e.x); }
Term OfCos(const Edge& e) { return -e.dy * Sin(e.x); }
Term OfSqrt(const Edge& e) { return e.dy * 0.5 / e.y; }
Term OfExp(const Edge& e) { return e.dy * e.y; }
Term OfLog(const Edge& e) { return e.dy / e.x; }
Term OfTanh(const Edge& e) { return e.dy * (1.0 - e.y * e.y); }
Term OfErf(const Edge& e) { return e.dy * (Exp(-(e.x * e.x)) * (2 * std::numbers::inv_sqrtpi)); }
Term OfSigmoid(const Edge& e) { return e.dy * e.y * (1.0 - e.y); }

Term OfChoice(const Edge& e) {
  const Term zero = e.y.builder->Constant(0);
  return Pointwise(e.y.node().primitive, {e.y.operand(0), e.y.operand(1),
                                          e.index == 2 ? e.dy : zero, e.index == 2 ? zero : e.dy});
}

Term OfPower(const Edge& e) {
  const Term base = e.y.operand(0);
  const Term exponent = e.y.operand(1);
  if (e.index == 0) {
    // A known exponent needs no choice at any order, which would rule out forward mode.
    const std::optional<double> known =
        exponent.Is(Primitive::kConstant) ? exponent.node().as<Scalar>().value() : std::nullopt;
    if (known && *known != 0)
      return e.dy * exponent * Power(base, e.y.builder->Constant(*known - 1));
    return IfEqual(exponent, 0.0, 0.0, e.dy * exponent * Power(base, exponent - 1.0));
  }
  const Term slope = e.dy * Log(base) * e.y;
  return IfEqual(base, 0.0, IfLessEqual(0.0, exponent, 0.0, slope), slope);
}

Term OfSum(const Edge& e) { return Broadcast(e.dy, e.x.shape()); }

Term OfPart(const Edge& e) {
  Size start = 0;
  for (size_t i = 0; i < e.index; ++i) start = start + e.y.operand(i).shape()[e.axis()];
  return Slice(e.dy, e.axis(), start, e.x.shape()[e.axis()]);
}

Term OfTable(const Edge& e) {
  return ScatterAdd(e.dy, e.y.operand(1), e.axis(), e.x.shape()[e.axis()]);
}
Term OfScattered(const Edge& e) { return Gather(e.dy, e.y.operand(1), e.axis()); }
Term OfCumulativeSum(const Edge& e) {
  return Flip(CumulativeSum(Flip(e.dy, e.axis()), e.axis()), e.axis());
}

Term OfMatrix(const Edge& e) {
  return e.index == 0 ? MatMul(e.dy, SwapLastAxes(e.y.operand(1)))
                      : MatMul(SwapLastAxes(e.y.operand(0)), e.dy);
}

Term OfConvolution(const Edge& e) {
  return e.index == 0 ? e.InWindows(Primitive::kConvolutionImageGradient, {e.dy, e.y.operand(1)})
                      : e.InWindows(Primitive::kConvolutionWeightGradient, {e.y.operand(0), e.dy});
}

Term OfImageGradient(const Edge& e) {
  return e.index == 0 ? e.InWindows(Primitive::kConvolution, {e.dy, e.y.operand(1)})
                      : e.InWindows(Primitive::kConvolutionWeightGradient, {e.dy, e.y.operand(0)});
}

Term OfWeightGradient(const Edge& e) {
  return e.index == 0 ? e.InWindows(Primitive::kConvolutionImageGradient, {e.y.operand(1), e.dy})
                      : e.InWindows(Primitive::kConvolution, {e.y.operand(0), e.dy});
}

Term OfMaxPool(const Edge& e) { return e.InWindows(Primitive::kMaxPoolGradient, {e.x, e.y, e.dy}); }
Term OfSumPool(const Edge& e) { return e.InWindows(Primitive::kSumPoolGradient, {e.dy}); }
Term OfSumPoolGradient(const Edge& e) { return e.InWindows(Primitive::kSumPool, {e.dy}); }

constexpr std::nullptr_t None = nullptr;  // NOLINT(readability-identifier-naming): as in the table.

template <auto kRule>
constexpr PrimitiveRule Adapted() {
  if constexpr (std::is_null_pointer_v<decltype(kRule)>) {
    return nullptr;
  } else {
    return [](Term y, size_t index, Term dy) -> Contribution {
      return kRule({y, y.operand(index), index, dy});
    };
  }
}

}  // namespace

PrimitiveRule RuleOf(Primitive primitive) {
  static constexpr std::array kRules = {
#define SOTD_RULE(identifier, name, kind, count, cost, operands, attribute, rule) Adapted<rule>(),
      SOTD_PRIMITIVES(SOTD_RULE)
#undef SOTD_RULE
  };
  return kRules[static_cast<size_t>(primitive)];
}

bool PassesGradient(Term y, size_t index) {
  const Node& node = y.node();
  if (IsMarker(node.primitive)) return index == 1;
  if (sir::IsInteger(node.dtype) || sir::IsInteger(y.operand(index).dtype())) return false;
  // Lowerings only compare with a maximum, or shift by it in a way that cancels.
  if (node.primitive == Primitive::kMax) return false;
  if (ClassOf(node.primitive) == PrimitiveClass::kAlongAxis) return index == 0;
  return !IsChoice(node.primitive) || index >= 2;
}

Term ZerosAlong(Term like, int64_t axis, const Size& size) {
  Shape shape = like.shape();
  shape[axis] = size;
  return like.builder->Constant(Scalar::Real(0), like.dtype(), shape);
}

}  // namespace sotd::compiler
