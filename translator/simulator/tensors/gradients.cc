#include "translator/simulator/tensors/gradients.h"

#include "base/helpers.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/tensors/tensors.h"
#include "translator/sir/meta.h"

namespace sotd::simulator {

Gradients::Held& Gradients::HeldBy(Value tensor) {
  tensor = heap_->Open(tensor);
  if (heap_->As<Tensor>(tensor) == nullptr) Refuse(Reason::kRaises, "not a tensor");
  if (!tensor->source) Refuse(Reason::kNativeCall, "the gradient of a tensor that the graph makes");
  const auto [held, is_new] = held_.try_emplace(tensor);
  if (is_new) holders_.push_back(tensor);
  return held->second;
}

Value Gradients::GradientOf(Value tensor) {
  std::optional<Value>& gradient = HeldBy(tensor).gradient;
  if (!gradient) {
    const Value found = heap_->Open(Query(*heap_, "Tensor._grad_ivar", {tensor}));
    gradient = heap_->IsNone(found) ? nullptr : found;
  }
  return *gradient;
}

Value Gradients::Read(Value tensor) {
  const Value gradient = GradientOf(tensor);
  if (gradient == nullptr) return heap_->None();
  return heap_->New(heap_->Named("Tensor"), Tensor{.original = gradient});
}

void Gradients::Assign(Value tensor, Value source) {
  const Value gradient = GradientOf(tensor);
  if (gradient == nullptr || heap_->As<Tensor>(source) == nullptr)
    Refuse(Reason::kUnsupportedOp, "a gradient that is given or taken away");
  AccumulateAtEntry({tensor});  // Paddle refuses any but a leaf.
  tensors_->CallLeaf("Tensor.copy_", {gradient, source, heap_->Bool(true)});
}

void Gradients::Clear(Value tensor, bool sets_to_zero) {
  const Value gradient = GradientOf(tensor);
  if (gradient == nullptr) return;
  const bool stays = sets_to_zero && !tensors_->MetaOf(gradient).is_sparse();
  NoteChange();
  tensors_->CallLeaf(helpers::leaves::kClearGradient,
                     {tensor, gradient, heap_->Bool(sets_to_zero)});
  // Paddle marks a gradient that it has zeroed, so that the next backward replaces it.
  HeldBy(tensor) = {.gradient = stays ? gradient : nullptr, .accumulates = false};
  heap_->As<Tensor>(gradient)->is_released = !stays;
}

Values Gradients::AccumulateAtEntry(const Values& leaves) {
  const Value answer = heap_->Open(Query(*heap_, helpers::native::kAccumulates, leaves));
  if (heap_->IsNone(answer))
    Refuse(Reason::kUnsupportedOp, "autograd with hooks, or with a history from outside the graph");
  return ItemsOf(*heap_, answer);
}

void Gradients::Backward(Value root, Value seed, bool retains_graph) {
  const Values leaves = tensors_->LeavesOf(root);
  const Values at_entry = AccumulateAtEntry(leaves);
  Values totals;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const bool accumulates =
        HeldBy(leaves[i]).accumulates.value_or(IntOf(*heap_, at_entry.at(i)) != 0);
    totals.push_back(accumulates ? Present(GradientOf(leaves[i])) : heap_->None());
  }
  NoteChange();
  const Values gradients =
      ItemsOf(*heap_, tensors_->CallLeaf(helpers::leaves::kBackward,
                                         {root, seed, heap_->Bool(retains_graph),
                                          heap_->List(leaves), heap_->List(std::move(totals))}));
  for (size_t i = 0; i < leaves.size(); ++i)
    HeldBy(leaves[i]) = {.gradient = gradients[i], .accumulates = true};
}

void Gradients::NoteChange() {
  if (!first_change_) first_change_ = heap_->safepoint();
}

void Gradients::GuardAliasing() {
  if (!first_change_ || holders_.size() < 2) return;
  if (IntOf(*heap_, Query(*heap_, helpers::native::kHoldOwnGradients, holders_)) == 0)
    throw Interrupt{Reason::kUnsupportedOp, "tensors that share a gradient", first_change_};
}

}  // namespace sotd::simulator
