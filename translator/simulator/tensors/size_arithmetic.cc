// The part of `Tensors` that computes with sizes, and compares them.

#include "translator/simulator/tensors/recording.h"

namespace sotd::simulator {

Values Tensors::ValuesOf(const sir::Shape& sizes) { return Begin().sizes.ValuesOf(sizes); }

Values Tensors::Broadcast(const Values& left, const Values& right) {
  Recording& recording = Begin();
  sir::Assumptions& assumptions = recording.builder.assumptions();
  Values result = left.size() < right.size() ? right : left;
  for (size_t i = 1; i <= std::min(left.size(), right.size()); ++i) {
    const sir::Size a = recording.sizes.SizeOf(left[left.size() - i]);
    const sir::Size b = recording.sizes.SizeOf(right[right.size() - i]);
    const bool keeps_left =
        b == 1 || (a != 1 && (assumptions.Equal(a, b) || assumptions.Equal(b, 1)));
    const bool fits = (keeps_left || assumptions.Equal(a, 1)) && !assumptions.Less(a, 0) &&
                      !assumptions.Less(b, 0);
    recording.sizes.GuardAssumptions();
    if (!fits) Refuse(Reason::kRaises, "shapes that do not broadcast");
    result[result.size() - i] = recording.sizes.ValueOf(keeps_left ? a : b);
  }
  return result;
}

std::optional<bool> Tensors::CompareSizes(Value left, bool asks_less, Value right,
                                          bool in_library) {
  if (!recording_) return std::nullopt;
  if (const auto pair = recording_->sizes.AsLearnedPair(left, right)) {
    const sir::Size excess = pair->first - pair->second;
    if (const std::optional<bool> holds = recording_->sizes.Certainly(excess, asks_less))
      return holds;
    // Libraries check that operands are alike, and treat empty ones apart.
    const bool asks_if_empty = in_library && (pair->first == 0 || pair->second == 0);
    if (misjudgements_ > 0 || asks_less || (excess.hint() != 0 && !asks_if_empty))
      Refuse(Reason::kShapeFromData, "Python compares a size that depends on data");
    return recording_->sizes.GuessIfZero(excess);
  }
  if (heap_->As<Symbol>(left) == nullptr && heap_->As<Symbol>(right) == nullptr)
    return std::nullopt;
  const std::optional<sir::Size> a = recording_->sizes.AsTensorSize(left);
  const std::optional<sir::Size> b = recording_->sizes.AsTensorSize(right);
  if (!a || !b) return std::nullopt;
  sir::Assumptions& assumptions = recording_->builder.assumptions();
  const bool holds = asks_less ? assumptions.Less(*a, *b) : assumptions.Equal(*a, *b);
  recording_->sizes.GuardAssumptions();
  return holds;
}

Value Tensors::CombineLearned(std::string_view stem, Value left, Value right) {
  const auto pair = recording_->sizes.AsLearnedPair(left, right);
  if (!pair) return nullptr;
  const auto& [a, b] = *pair;
  const bool can_divide = b.is_constant() && b.hint() > 0;
  const std::optional<sir::Size> result = stem == "add"                      ? a + b
                                          : stem == "sub"                    ? a - b
                                          : stem == "mul"                    ? a * b
                                          : stem == "floordiv" && can_divide ? a / b
                                          : stem == "mod" && can_divide
                                              ? a % b
                                              : std::optional<sir::Size>();
  return result && result->is_exact() ? recording_->sizes.ValueOf(*result) : nullptr;
}

std::optional<DeferredCall> Tensors::Spell(const LearnedInt& number) {
  using enum sir::Size::Kind;
  const sir::Size::Kind kind = number.size.kind();
  if (kind == kSymbol) return std::nullopt;
  const char* stem = kind == kAdd        ? "add"
                     : kind == kSubtract ? "sub"
                     : kind == kMultiply ? "mul"
                                         : "floordiv";
  const auto part = [&](const sir::Size& size) {
    return recording_->builder.IsLearned(size) ? heap_->New(heap_->Named("int"), LearnedInt{size})
                                               : recording_->sizes.ValueOf(size);
  };
  return DeferredCall{std::string("_operator.") + stem,
                      {part(number.size.left()), part(number.size.right())}};
}

std::vector<int> Tensors::LearnedAxesOf(Value value) const {
  std::vector<int> axes;
  const auto* tensor = std::get_if<Tensor>(&value->storage);
  if (tensor == nullptr || !tensor->value) return axes;
  const sir::TensorMeta& meta = recording_->builder.meta(*tensor->value);
  for (int axis = 0; axis < meta.rank(); ++axis) {
    if (recording_->builder.IsLearned(meta.shape[axis])) axes.push_back(axis);
  }
  return axes;
}

}  // namespace sotd::simulator
