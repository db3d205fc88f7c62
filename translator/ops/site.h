#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/compiler/ir/terms.h"
#include "translator/sir/graph.h"

namespace sotd::ops {

// The IR's names that lowerings use. C++ finds those that take a Term by their argument.
using compiler::AxesBetween;
using compiler::BroadcastShapes;
using compiler::Builder;
using compiler::Collapsed;
using compiler::ComputedAs;
using compiler::Concat;
using compiler::Contains;
using compiler::CountOf;
using compiler::DifferingAxes;
using compiler::Dims;
using compiler::Divides;
using compiler::Inverse;
using compiler::Ordering;
using compiler::Permuted;
using compiler::Primitive;
using compiler::Scalar;
using compiler::Term;
using compiler::TermOrNumber;
using compiler::Typical;
using sir::DType;
using sir::Shape;
using sir::Size;

// Nothing unless the operand is a number.
std::optional<Scalar> ScalarOf(const sir::Graph& graph, const sir::Operand& operand);

// One op, as its lowering sees it. Every tensor is float32, float64, bool, int32 or int64, and none
// is empty.
struct Site {
  Builder& builder;
  const sir::Op& op;
  std::vector<std::optional<Term>> operands;  // A number is a constant of rank 0.
  std::optional<Term> draw;                   // See NeedsDraw.
  std::optional<Term> rows;  // The row numbers of a sparse operand, which stands for its values.
  std::map<size_t, Term> writes;  // The new contents of operands, by their position.

  Term operator[](size_t index) const { return operands[index].value_or(Term{}); }
  // An operand, converted to a dtype, or to that of the result.
  Term As(size_t index, DType dtype) const;
  Term AsResult(size_t index) const { return As(index, result_dtype()); }
  DType result_dtype() const { return op.results[0].meta.dtype; }
  bool gives_floats() const { return sir::IsFloat(result_dtype()); }
  bool gives_gradient() const { return !op.results[0].meta.stop_gradient; }
  bool IsTensor(size_t index) const { return op.form.operands[index].is_tensor(); }
  bool NeedsGradient(size_t index) const;
  // The value of an operand that is the same number in every call.
  std::optional<double> Number(size_t index) const;
  const Shape& ResultShape(size_t index = 0) const { return op.results[index].meta.shape; }
};

// The leading results of an op. Most have one. A null term stands for one that only Paddle makes.
struct Terms : std::vector<Term> {
  using vector::vector;
  Terms(Term only) : vector{only} {}
};

using Lowered = absl::StatusOr<Terms>;

// Leaves the op to Paddle. `sotd explain` shows the clause: "it keeps decimals".
inline absl::Status Refuse(std::string_view why) {
  return absl::UnimplementedError(std::string(why));
}

}  // namespace sotd::ops
