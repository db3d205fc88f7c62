#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "translator/compiler/ir/terms.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// Nothing unless the operand is a number.
std::optional<Scalar> ScalarOf(const sir::Graph& graph, const sir::Operand& operand);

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
  Term As(size_t index, DType dtype) const;
  Term AsResult(size_t index) const { return As(index, result_dtype()); }
  DType result_dtype() const { return op.results[0].meta.dtype; }
  bool gives_floats() const { return result_dtype() == DType::kFloat32; }
  bool gives_gradient() const { return !op.results[0].meta.stop_gradient; }
  bool NeedsGradient(size_t index) const;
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

}  // namespace sotd::compiler
