#include "translator/compiler/lowering/lower.h"

#include <algorithm>
#include <array>

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

// Keeps all arithmetic on sizes and offsets far from overflow.
constexpr int64_t kMaxElements = int64_t{1} << 36;

Lowering FindLowering(std::string_view form) {
  static const Lowerings* const kAll = [] {
    auto* all = new Lowerings(PointwiseLowerings());
    all->merge(ShapeLowerings());
    all->merge(ReductionLowerings());
    all->merge(LayerLowerings());
    return all;
  }();
  const auto entry = kAll->find(form);
  return entry == kAll->end() ? nullptr : entry->second;
}

bool AreConstantsFrom(int64_t least, const sir::Shape& sizes) {
  return std::ranges::all_of(sizes, [&](const sir::Size& size) {
    return size.is_constant() && size.hint() >= least && size.hint() <= kMaxElements;
  });
}

bool IsNative(const sir::TensorMeta& meta) {
  // Paddle passes gradients through a cast to bool, as bools.
  const bool is_mask = meta.dtype == sir::DType::kBool && meta.stop_gradient;
  return (meta.dtype == sir::DType::kFloat32 || is_mask) && meta.place == "cpu" &&
         AreConstantsFrom(1, meta.shape) && sir::ElementCount(meta.shape).hint() <= kMaxElements &&
         (!meta.strides || AreConstantsFrom(-kMaxElements, *meta.strides));
}

std::optional<double> NumberOf(const Constant& constant) {
  if (const auto* real = constant.As<double>()) return *real;
  if (const auto* integer = constant.As<int64_t>()) return static_cast<double>(*integer);
  if (const auto* truth = constant.As<bool>()) return *truth ? 1 : 0;
  return std::nullopt;
}

bool HasNativeOperands(const sir::Op& op) {
  return std::ranges::all_of(op.form.operands, [](const sir::Operand& operand) {
    return operand.meta ? IsNative(*operand.meta)
                        : operand.is_absent() || (!operand.value && NumberOf(operand.constant));
  });
}

// Whether a region can stand in for the op in making this result.
bool Fits(Term term, const sir::Result& result, const sir::Op& op) {
  const sir::TensorMeta& meta = result.meta;
  if (!IsNative(meta) || term.shape() != sir::Hints(meta.shape)) return false;
  if (!result.is_new) return true;
  if (IsViewOp(op)) return result.aliases.size() == 1;
  return result.aliases.empty() &&
         (!meta.strides ||
          sir::Hints(*meta.strides) == sir::Hints(sir::ContiguousStrides(meta.shape)));
}

// Where eager copies an input, backward must not see later changes to that input.
Term Detached(Term term) {
  Term viewed = term;
  while (IsView(viewed.node().primitive) || viewed.Is(Primitive::kWithGradient)) {
    viewed = viewed.operand(0);
  }
  return viewed.Is(Primitive::kInput) ? Copy(term) : term;
}

}  // namespace

std::optional<double> Site::Number(size_t index) const {
  return NumberOf(op.form.operands[index].constant);
}

bool NeedsDraw(const sir::Op& op) { return op.form.name == "dropout" && op.is_random; }

bool IsViewOp(const sir::Op& op) { return !op.results.empty() && !op.results[0].aliases.empty(); }

bool SavesResult(const sir::Op& op) {
  static constexpr auto kForms = std::to_array<std::string_view>(
      {"divide", "exp", "hardsigmoid", "log_softmax", "max", "max_pool2d", "min", "reciprocal",
       "relu", "relu6", "rsqrt", "sigmoid", "softmax", "sqrt", "tanh"});
  return std::ranges::find(kForms, op.form.name) != kForms.end();
}

bool Lower(const sir::Op& op, std::optional<Term> draw, Builder& builder, Bindings& bindings) {
  const Lowering lowering = FindLowering(op.form.name);
  if (lowering == nullptr || op.form.in_place || op.results.empty() ||
      op.is_random != draw.has_value()) {
    return false;
  }
  Site site = {.builder = builder, .op = op, .draw = draw};
  for (const sir::Operand& operand : op.form.operands) {
    std::optional<Term>& term = site.operands.emplace_back();
    if (operand.value) term = bindings.at(*operand.value);
    if (const std::optional<double> number = NumberOf(operand.constant)) {
      term = builder.Constant(*number);
    }
  }
  const Results results = lowering(site);
  if (results.empty() || site.writes.size() != op.writes.size()) return false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!Fits(results[i], op.results[i], op)) return false;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const sir::Result& result = op.results[i];
    if (!result.is_new) continue;
    const Term term = IsViewOp(op) ? results[i] : Detached(results[i]);
    const bool stops = result.meta.stop_gradient && result.meta.dtype != sir::DType::kBool;
    bindings[result.value] = stops ? StopGradient(term) : term;
  }
  for (const auto& [position, term] : site.writes) {
    bindings[op.form.operands[position].value.value_or(0)] = StopGradient(term);
  }
  return true;
}

std::optional<Trial> TryLowering(const sir::Op& op) {
  if (op.results.empty() || !IsNative(op.results[0].meta) || !HasNativeOperands(op)) {
    return std::nullopt;
  }
  Builder builder;
  Bindings bindings;
  for (const sir::Operand& operand : op.form.operands) {
    if (operand.value && operand.meta) {
      bindings[*operand.value] = builder.Input(*operand.value, sir::Hints(operand.meta->shape));
    }
  }
  std::optional<Term> draw;
  if (NeedsDraw(op)) draw = builder.Input(-1, sir::Hints(op.results[0].meta.shape));
  if (!Lower(op, draw, builder, bindings)) return std::nullopt;
  Trial trial;
  for (const auto& [value, term] : bindings) trial.bound.push_back(value);
  for (NodeId id = 0; id < builder.size(); ++id) {
    trial.has_convolution |= IsConvolution(builder.node(id).primitive);
  }
  return trial;
}

}  // namespace sotd::compiler
