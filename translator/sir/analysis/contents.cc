// Runs forms on tensors whose elements are known.

#include "translator/sir/analysis/contents.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "translator/sir/analysis/context.h"

namespace sotd::sir {
namespace {

struct Known {
  Ints shape;
  Shape elements;
};

using Operands = std::vector<Known>;
using Evaluated = std::optional<Shape>;  // The elements of all results, one result after another.
using Evaluator = Evaluated (*)(Context&, const Operands&);

bool IsFew(const TensorMeta& meta) {
  return AreConstants(meta.shape) && ElementCount(meta.shape).hint() <= kMostContents;
}

std::optional<Known> KnownOf(const Context& call, const Operand& operand) {
  if (operand.is_tensor()) {
    std::optional<Shape> elements = call.ContentsOf(*operand.value);
    if (!elements) return std::nullopt;
    return Known{Hints(operand.meta->shape), *std::move(elements)};
  }
  if (operand.size) return Known{{}, {*operand.size}};
  if (const auto* flag = operand.constant.As<bool>()) return Known{{}, {*flag ? 1 : 0}};
  if (const auto* integer = operand.constant.As<int64_t>()) return Known{{}, {*integer}};
  const auto* real = operand.constant.As<double>();
  if (real == nullptr || *real != std::trunc(*real) || std::abs(*real) > 1e15) return std::nullopt;
  return Known{{}, {static_cast<int64_t>(*real)}};
}

const TensorMeta& ResultOf(Context& call) { return call.op().results[0].meta; }
int64_t CountOf(Context& call) { return ElementCount(ResultOf(call).shape).hint(); }

int64_t CountFrom(const Ints& shape, size_t axis) {
  return ElementCount({shape.begin() + static_cast<int64_t>(axis), shape.end()}).hint();
}

Evaluated Unchanged(Context& /*call*/, const Operands& x) { return x[0].elements; }

Evaluated Listed(Context& /*call*/, const Operands& x) {
  Shape elements;
  for (const Known& number : x) elements.push_back(number.elements[0]);
  return elements;
}

Evaluated FilledWithLast(Context& call, const Operands& x) {
  return Shape(CountOf(call), x.back().elements[0]);
}

Evaluated AllFinite(Context& call, const Operands& /*x*/) { return Shape(CountOf(call), 1); }

std::optional<Size> Combined(Context& call, std::string_view form, const Size& a, const Size& b) {
  if (form == "add") return a + b;
  if (form == "subtract") return a - b;
  if (form == "multiply") return a * b;
  // The rest assume something, which is worth it only for the single number of a branch or a size.
  if (CountOf(call) > 1 && !b.is_constant()) return std::nullopt;
  if (form == "floor_divide" || form == "remainder") {
    if (!call.Less(0, b)) return std::nullopt;
    return form == "remainder" ? a % b : a / b;
  }
  if (CountOf(call) > 1 && !a.is_constant()) return std::nullopt;
  if (form == "maximum" || form == "minimum") return call.Less(a, b) == (form == "maximum") ? b : a;
  const bool holds = form == "equal"          ? call.Equal(a, b)
                     : form == "not_equal"    ? !call.Equal(a, b)
                     : form == "less_than"    ? call.Less(a, b)
                     : form == "less_equal"   ? !call.Less(b, a)
                     : form == "greater_than" ? call.Less(b, a)
                                              : !call.Less(a, b);
  return holds ? 1 : 0;
}

Evaluated Elementwise(Context& call, const Operands& x) {
  const Form& form = call.op().form;
  const std::string* compared = form.Find<std::string>("dtype");
  const DType dtype = compared != nullptr ? *DTypeNamed(*compared) : ResultOf(call).dtype;
  const size_t count = CountOf(call);
  const auto spreads = [&](const Known& side) {
    return side.elements.size() == count || side.elements.size() == 1;
  };
  if (!IsInteger(dtype) || !std::ranges::all_of(x, spreads)) return std::nullopt;
  Shape elements;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Size> element =
        Combined(call, form.name, x[0].elements[i % x[0].elements.size()],
                 x[1].elements[i % x[1].elements.size()]);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

Evaluated Scaled(Context& call, const Operands& x) {
  if (!IsInteger(ResultOf(call).dtype)) return std::nullopt;
  const Size& scale = x[1].elements[0];
  const Size bias = x[2].elements[0] * (call.op().form.Get<bool>("bias_after_scale") ? 1 : scale);
  Shape elements = x[0].elements;
  for (Size& element : elements) element = element * scale + bias;
  return elements;
}

Evaluated Folded(Context& call, const Operands& x) {
  if (CountOf(call) != 1 || !IsInteger(ResultOf(call).dtype)) return std::nullopt;
  if (call.op().form.name == "prod") return Shape{ElementCount(x[0].elements)};
  Size sum = 0;
  for (const Size& element : x[0].elements) sum = sum + element;
  return Shape{sum};
}

// Where the elements that the form's index selects lie.
std::optional<Ints> Selection(Context& call, const Ints& shape) {
  Ints positions = {0};
  size_t axis = 0;
  for (const AxisIndex& entry : call.op().form.index) {
    if (entry.kind == AxisIndex::Kind::kInsert) continue;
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

Evaluated Selected(Context& call, const Operands& x) {
  const std::optional<Ints> positions = Selection(call, x[0].shape);
  if (!positions) return std::nullopt;
  Shape elements;
  for (const int64_t position : *positions) elements.push_back(x[0].elements[position]);
  return elements;
}

Evaluated Assigned(Context& call, const Operands& x) {
  const std::optional<Ints> positions = Selection(call, x[0].shape);
  if (!positions) return std::nullopt;
  const Shape& values = x[1].elements;
  if (values.size() != 1 && values.size() != positions->size()) return std::nullopt;
  Shape elements = x[0].elements;
  for (size_t i = 0; i < positions->size(); ++i) {
    elements[(*positions)[i]] = values[i % values.size()];
  }
  return elements;
}

Evaluated Joined(Context& call, const Operands& x) {
  const auto axis = call.op().form.Get<int64_t>("axis");
  Shape elements;
  for (int64_t row = 0; std::ssize(elements) < CountOf(call); ++row) {
    for (const Known& piece : x) {
      if (piece.elements.empty()) continue;
      const int64_t run = CountFrom(piece.shape, axis);
      std::copy_n(piece.elements.begin() + row * run, run, std::back_inserter(elements));
    }
  }
  return elements;
}

Evaluated Parted(Context& call, const Operands& x) {
  const auto axis = call.op().form.Get<int64_t>("axis");
  if (CountFrom(x[0].shape, axis) != std::ssize(x[0].elements)) return std::nullopt;
  return x[0].elements;
}

Evaluator FindEvaluator(std::string_view form) {
  static const auto& evaluators = *new std::map<std::string_view, Evaluator>{
      {"cast", Unchanged},
      {"copy", Unchanged},
      {"detach", Unchanged},
      {"identity", Unchanged},
      {"reshape", Unchanged},
      {"constant", Listed},
      {"full", FilledWithLast},
      {"fill", FilledWithLast},
      {"isfinite", AllFinite},
      {"add", Elementwise},
      {"subtract", Elementwise},
      {"multiply", Elementwise},
      {"remainder", Elementwise},
      {"floor_divide", Elementwise},
      {"maximum", Elementwise},
      {"minimum", Elementwise},
      {"equal", Elementwise},
      {"not_equal", Elementwise},
      {"less_than", Elementwise},
      {"greater_than", Elementwise},
      {"less_equal", Elementwise},
      {"greater_equal", Elementwise},
      {"scale", Scaled},
      {"sum", Folded},
      {"prod", Folded},
      {"index", Selected},
      {"set_index", Assigned},
      {"concat", Joined},
      {"stack", Joined},
      {"split", Parted},
      {"unbind", Parted},
  };
  const auto found = evaluators.find(form);
  return found == evaluators.end() ? nullptr : found->second;
}

// paddle.assign makes a tensor of a list by writing to a new one.
Form FormOfData(Context& call) {
  if (OpName(call.op().callee) != "assign_value_" || call.op().is_inferred) return call.op().form;
  Form form{.name = "constant"};
  for (const Argument& item : call.argument("values").items) {
    form.operands.push_back(call.OperandOf(item));
  }
  return form;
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

std::vector<Shape> ContentsOfResults(Context& call) {
  const Op& op = call.op();
  const auto is_few = [](const Result& result) { return IsFew(result.meta); };
  if (op.results.empty() || !std::ranges::all_of(op.results, is_few)) return {};
  const Form form = FormOfData(call);
  const Evaluator evaluate = FindEvaluator(form.name);
  if (evaluate == nullptr) return {};

  Operands operands;
  for (const Operand& operand : form.operands) {
    std::optional<Known> known = KnownOf(call, operand);
    // A float may have been rounded, so it gives no int.
    const bool is_rounded = operand.is_tensor() && IsFloat(operand.meta->dtype) &&
                            evaluate != AllFinite && operand.meta->dtype != ResultOf(call).dtype;
    if (!known || is_rounded) return {};
    operands.push_back(*std::move(known));
  }
  const Evaluated elements = evaluate(call, operands);
  const DType dtype = ResultOf(call).dtype;
  const auto is_alike = [&](const Operand& x) { return x.is_tensor() && x.meta->dtype == dtype; };
  const bool computes = evaluate == Elementwise || evaluate == Folded;
  const bool is_verbatim =
      (!computes && std::ranges::all_of(form.operands, is_alike)) || OpName(op.callee) == "shape64";
  const auto is_held = [&](const Size& size) { return is_verbatim || Holds(call, dtype, size); };
  if (!elements || !std::ranges::all_of(*elements, is_held)) return {};

  std::vector<Shape> contents;
  auto next = elements->begin();
  for (const Result& result : op.results) {
    const auto first = std::exchange(next, next + ElementCount(result.meta.shape).hint());
    contents.emplace_back(first, next);
  }
  return contents;
}

}  // namespace sotd::sir
