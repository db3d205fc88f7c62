#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "translator/compiler/primitives/terms.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// One op, as its lowering sees it. Every tensor is float32, bool, int32 or int64, and none is
// empty.
struct Site {
  Builder& builder;
  const sir::Op& op;
  std::vector<std::optional<Term>> operands;  // A number is a constant of rank 0.
  std::optional<Term> draw;                   // See NeedsDraw.
  std::map<size_t, Term> writes;              // The new contents of operands, by their position.

  Term operator[](size_t index) const { return operands[index].value_or(Term{}); }
  // An operand, converted to a dtype, or to that of the result.
  Term As(size_t index, sir::DType dtype) const;
  Term AsResult(size_t index) const { return As(index, result_dtype()); }
  sir::DType result_dtype() const { return op.results[0].meta.dtype; }
  bool gives_floats() const { return result_dtype() == sir::DType::kFloat32; }
  // The value of an operand that is the same number in every call.
  std::optional<double> Number(size_t index) const;
  const Shape& ResultShape(size_t index = 0) const { return op.results[index].meta.shape; }
  bool Flag(std::string_view name) const { return op.form.Get<bool>(name); }
  int64_t Int(std::string_view name) const { return op.form.Get<int64_t>(name); }
  double Real(std::string_view name) const { return op.form.Get<double>(name); }
  std::string Name(std::string_view name) const { return op.form.Get<std::string>(name); }
  Shape Sizes(std::string_view name) const { return op.form.Get<Shape>(name); }
  Dims Ints(std::string_view name) const { return op.form.Get<Dims>(name); }
};

// Returns the op's leading results, or none for a case that it does not cover. Lowerings follow
// Paddle's CPU kernels at kinks, NaN and infinities.
using Results = std::vector<Term>;
using Lowering = Results (*)(Site& site);
using Lowerings = std::map<std::string_view, Lowering>;

// 1 where x is not zero, else 0.
inline Term Truth(Term x) { return IfEqual(x, 0.0, 0.0, 1.0); }

// NaN stays NaN.
inline Term Clamp(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(x, low, low, IfLess(high, x, high, x));
}

// `y`, whose derivative by `x` is `slope`. The slope is dead code unless a gradient needs it.
inline Term WithSlope(Term y, Term x, Term slope) {
  return x.builder->WithGradient(y, x, [slope](Term dy) { return dy * slope; });
}

// A gradient rule. An operand that gets zeros differs from one that gets nothing.
inline Term Zeros(Term gradient) { return gradient.builder->Constant(0); }

// 1 where the position on the axis of `shape` is the index, else 0.
Term OneHot(Term indices, const Shape& shape, int64_t axis);

// By the name of the form.
Lowerings PointwiseLowerings();
Lowerings FunctionLowerings();
Lowerings ShapeLowerings();
Lowerings ReductionLowerings();
Lowerings LayerLowerings();
Lowerings LookupLowerings();
Lowerings ResamplingLowerings();
Lowerings RecurrentLowerings();

}  // namespace sotd::compiler
