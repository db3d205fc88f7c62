#include "translator/ops/folding.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

using Operands = std::vector<KnownTensor>;
using Evaluated = std::optional<Shape>;

bool IsFew(const TensorMeta& meta) {
  return AreConstants(meta.shape) && ElementCount(meta.shape).hint() <= kMostContents;
}

std::optional<KnownTensor> KnownOf(const Context& call, const Operand& operand) {
  if (operand.is_tensor()) {
    std::optional<Shape> elements = call.ContentsOf(*operand.value);
    if (!elements) return std::nullopt;
    return KnownTensor{Hints(operand.meta->shape), *std::move(elements)};
  }
  if (operand.size) return KnownTensor{{}, {*operand.size}};
  if (const auto* flag = operand.constant.As<bool>()) return KnownTensor{{}, {*flag ? 1 : 0}};
  if (const auto* integer = operand.constant.As<int64_t>()) return KnownTensor{{}, {*integer}};
  const auto* real = operand.constant.As<double>();
  if (real == nullptr || *real != std::trunc(*real) || std::abs(*real) > 1e15) return std::nullopt;
  return KnownTensor{{}, {static_cast<int64_t>(*real)}};
}

// Whether a tensor of floats may hold other numbers than the ints that it was made of.
bool MayBeRounded(const Shape& elements) {
  return !std::ranges::all_of(elements, [](const Size& element) {
    return element.is_constant() && std::abs(element.hint()) <= kExactFloats;
  });
}

const TensorMeta& ResultOf(Context& call) { return call.op().results[0].meta; }
int64_t ResultCount(Context& call) { return ElementCount(ResultOf(call).shape).hint(); }

std::optional<Operands> KnownOperands(Context& call, const sir::Form& form) {
  Operands operands;
  for (const Operand& operand : form.operands) {
    std::optional<KnownTensor> known = KnownOf(call, operand);
    const bool converts_floats = operand.is_tensor() && IsFloat(operand.meta->dtype) &&
                                 operand.meta->dtype != ResultOf(call).dtype;
    if (!known || (converts_floats && MayBeRounded(known->elements))) return std::nullopt;
    operands.push_back(*std::move(known));
  }
  return operands;
}

int64_t CountFrom(const Ints& shape, size_t axis) {
  return sir::ElementCount({shape.begin() + static_cast<int64_t>(axis), shape.end()}).hint();
}

std::optional<Size> Combined(Context& call, Kind kind, const Size& a, const Size& b) {
  if (kind == Kind::kAdd) return a + b;
  if (kind == Kind::kSubtract) return a - b;
  if (kind == Kind::kMultiply) return a * b;
  if (call.builder().IsLearned(b)) return std::nullopt;
  // The rest assume something, which is worth it only for the single number of a branch or a size.
  if (ResultCount(call) > 1 && !b.is_constant()) return std::nullopt;
  if (kind == Kind::kFloorDivide || kind == Kind::kRemainder) {
    if (!call.Less(0, b)) return std::nullopt;
    return kind == Kind::kRemainder ? a % b : a / b;
  }
  if ((ResultCount(call) > 1 && !a.is_constant()) || call.builder().IsLearned(a))
    return std::nullopt;
  const auto as_int = [](bool holds) { return Size(holds ? 1 : 0); };
  if (kind == Kind::kMaximum) return call.Less(a, b) ? b : a;
  if (kind == Kind::kMinimum) return call.Less(a, b) ? a : b;
  if (kind == Kind::kEqual) return as_int(call.Equal(a, b));
  if (kind == Kind::kNotEqual) return as_int(!call.Equal(a, b));
  if (kind == Kind::kLess) return as_int(call.Less(a, b));
  if (kind == Kind::kAtMost) return as_int(!call.Less(b, a));
  if (kind == Kind::kGreater) return as_int(call.Less(b, a));
  if (kind == Kind::kAtLeast) return as_int(!call.Less(a, b));
  return std::nullopt;
}

bool GivesOneInt(Context& call) {
  return ResultCount(call) == 1 && IsInteger(ResultOf(call).dtype);
}

// Where the elements that the form's index selects lie.
std::optional<Ints> SelectedPositions(Context& call, const Ints& shape) {
  Ints positions = {0};
  size_t axis = 0;
  for (const forms::AxisIndex& entry : call.op().form.as<forms::Index>().index) {
    if (entry.kind == forms::AxisIndex::Kind::kInsert) continue;
    if (!entry.start.is_constant() || !entry.size.is_constant()) return std::nullopt;
    Ints next;
    for (const int64_t position : positions) {
      for (int64_t i = 0; i < entry.size.hint(); ++i) {
        next.push_back(position * shape[axis] + entry.start.hint() + i * entry.step);
      }
    }
    positions = std::move(next);
    ++axis;
  }
  return positions;
}

// paddle.assign makes a tensor of a list by writing to a new one.
sir::Form FormOfData(Context& call) {
  if (sir::OpName(call.op().callee) != "assign_value_" || !call.op().form.exists())
    return call.op().form;
  const std::vector<Operand>& operands = call.op().form.operands;
  return {.definition = &DefinitionOf(Kind::kConstant),
          .operands = {operands.begin() + 1, operands.end()}};
}

// Whether a tensor of this dtype would hold the element as it is, or rounded.
bool Holds(Context& call, DType dtype, const Size& element) {
  if (!element.is_exact()) return false;
  if (dtype == DType::kBool) return element == 0 || element == 1;
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) return true;
  if (dtype != DType::kInt32 && dtype != DType::kInt64) return false;
  const int64_t limit = int64_t{1} << (dtype == DType::kInt32 ? 31 : 53);  // Through a double.
  return call.Less(element, limit) && call.Less(-limit, element);
}

}  // namespace

Evaluated FoldUnchanged(Context& /*call*/, const Operands& x) { return x[0].elements; }

Evaluated FoldConstant(Context& /*call*/, const Operands& x) {
  Shape elements;
  for (const KnownTensor& number : x) elements.push_back(number.elements[0]);
  return elements;
}

Evaluated FoldFill(Context& call, const Operands& x) {
  return Shape(ResultCount(call), x.back().elements[0]);
}

Evaluated FoldIsFinite(Context& call, const Operands& /*x*/) {
  const Tensor x = call.tensor("x");
  if (const std::optional<double> number = call.FloatIn(x))
    return Shape{std::isfinite(*number) ? 1 : 0};
  return call.ContentsOf(x.id) ? Evaluated(Shape(ResultCount(call), 1)) : std::nullopt;
}

Evaluated FoldBinary(Context& call, const Operands& x) {
  const sir::Form& form = call.op().form;
  const auto* compared = std::any_cast<forms::Compared>(&form.attributes);
  const DType dtype = compared != nullptr ? compared->dtype : ResultOf(call).dtype;
  const size_t count = ResultCount(call);
  const auto spreads = [&](const KnownTensor& side) {
    return side.elements.size() == count || side.elements.size() == 1;
  };
  if (!IsInteger(dtype) || !std::ranges::all_of(x, spreads)) return std::nullopt;
  Shape elements;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Size> element =
        Combined(call, DefinitionOf(form)->kind, x[0].elements[i % x[0].elements.size()],
                 x[1].elements[i % x[1].elements.size()]);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

Evaluated FoldScale(Context& call, const Operands& x) {
  if (!IsInteger(ResultOf(call).dtype)) return std::nullopt;
  const Size& scale = x[1].elements[0];
  const Size bias =
      x[2].elements[0] * (call.op().form.as<forms::Scale>().bias_after_scale ? 1 : scale);
  Shape elements = x[0].elements;
  for (Size& element : elements) element = element * scale + bias;
  return elements;
}

Evaluated FoldSum(Context& call, const Operands& x) {
  if (!GivesOneInt(call)) return std::nullopt;
  return Shape{std::accumulate(x[0].elements.begin(), x[0].elements.end(), Size(0))};
}

Evaluated FoldProduct(Context& call, const Operands& x) {
  if (!GivesOneInt(call)) return std::nullopt;
  return Shape{ElementCount(x[0].elements)};
}

Evaluated FoldIndex(Context& call, const Operands& x) {
  const std::optional<Ints> positions = SelectedPositions(call, x[0].shape);
  if (!positions) return std::nullopt;
  Shape elements;
  for (const int64_t position : *positions) elements.push_back(x[0].elements[position]);
  return elements;
}

Evaluated FoldSetIndex(Context& call, const Operands& x) {
  const std::optional<Ints> positions = SelectedPositions(call, x[0].shape);
  if (!positions) return std::nullopt;
  const Shape& values = x[1].elements;
  if (values.size() != 1 && values.size() != positions->size()) return std::nullopt;
  Shape elements = x[0].elements;
  for (size_t i = 0; i < positions->size(); ++i) {
    elements[(*positions)[i]] = values[i % values.size()];
  }
  return elements;
}

Evaluated FoldJoin(Context& call, const Operands& x) {
  const int64_t axis = call.op().form.as<forms::Axis>().axis;
  Shape elements;
  for (int64_t row = 0; std::ssize(elements) < ResultCount(call); ++row) {
    for (const KnownTensor& piece : x) {
      if (piece.elements.empty()) continue;
      const int64_t run = CountFrom(piece.shape, axis);
      std::copy_n(piece.elements.begin() + row * run, run, std::back_inserter(elements));
    }
  }
  return elements;
}

Evaluated FoldSplit(Context& call, const Operands& x) {
  const int64_t axis = call.op().form.as<forms::Axis>().axis;
  if (CountFrom(x[0].shape, axis) != std::ssize(x[0].elements)) return std::nullopt;
  return x[0].elements;
}

std::vector<Shape> ContentsOfResults(Context& call) {
  const sir::Op& op = call.op();
  const auto is_few = [](const sir::Result& result) { return IsFew(result.meta); };
  if (op.results.empty() || !std::ranges::all_of(op.results, is_few)) return {};
  const sir::Form form = FormOfData(call);
  Folding* const evaluate = form.exists() ? DefinitionOf(form)->fold : nullptr;
  if (evaluate == nullptr) return {};

  // That fold looks at its operand itself, since any float will do.
  const std::optional<Operands> operands =
      evaluate == FoldIsFinite ? Operands() : KnownOperands(call, form);
  if (!operands) return {};
  const Evaluated elements = evaluate(call, *operands);
  const DType dtype = ResultOf(call).dtype;
  const auto is_alike = [&](const Operand& x) { return x.is_tensor() && x.meta->dtype == dtype; };
  // An element that was only moved is known to fit the dtype. Any other must be checked.
  const bool only_moves = evaluate == FoldUnchanged || evaluate == FoldIndex ||
                          evaluate == FoldSetIndex || evaluate == FoldJoin || evaluate == FoldSplit;
  const bool is_verbatim = (only_moves && std::ranges::all_of(form.operands, is_alike)) ||
                           sir::OpName(op.callee) == "shape64";
  const auto is_held = [&](const Size& size) { return is_verbatim || Holds(call, dtype, size); };
  if (!elements || !std::ranges::all_of(*elements, is_held)) return {};

  std::vector<Shape> contents;
  auto next = elements->begin();
  for (const sir::Result& result : op.results) {
    const auto first = std::exchange(next, next + ElementCount(result.meta.shape).hint());
    contents.emplace_back(first, next);
  }
  return contents;
}

}  // namespace sotd::ops
