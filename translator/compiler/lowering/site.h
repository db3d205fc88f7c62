#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "translator/compiler/primitives/terms.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// One op, as its lowering sees it. Every tensor is float32 or bool, and none is empty.
struct Site {
  Builder& builder;
  const sir::Op& op;
  std::vector<std::optional<Term>> operands;  // A number is a constant of rank 0.
  std::optional<Term> draw;                   // See NeedsDraw.
  std::map<size_t, Term> writes;              // The new contents of operands, by their position.

  Term operator[](size_t index) const { return operands[index].value_or(Term{}); }
  // The value of an operand that is the same number in every call.
  std::optional<double> Number(size_t index) const;
  const Shape& ResultShape(size_t index = 0) const { return op.results[index].meta.shape; }
  bool Flag(std::string_view name) const { return op.form.Get<bool>(name); }
  int64_t Int(std::string_view name) const { return op.form.Get<int64_t>(name); }
  double Real(std::string_view name) const { return op.form.Get<double>(name); }
  Dims Ints(std::string_view name) const { return op.form.Get<Dims>(name); }
};

// Returns the op's leading results, or none for a case that it does not cover. Lowerings follow
// Paddle's CPU kernels at kinks, NaN and infinities.
using Results = std::vector<Term>;
using Lowering = Results (*)(Site& site);
using Lowerings = std::map<std::string_view, Lowering>;

// By the name of the form.
Lowerings PointwiseLowerings();
Lowerings ShapeLowerings();
Lowerings ReductionLowerings();
Lowerings LayerLowerings();

}  // namespace sotd::compiler
