#include "translator/simulator/tensors/gradients.h"

#include <algorithm>

#include "base/helpers.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/tensors/tensors.h"
#include "translator/sir/meta.h"

namespace sotd::simulator {
namespace {

constexpr char kOutOfSight[] = "autograd with hooks, or with a history from outside the graph";

}  // namespace

Gradients::Held& Gradients::HeldBy(Value tensor) {
  tensor = heap_->Open(tensor);
  if (heap_->As<Tensor>(tensor) == nullptr) Refuse(Reason::kRaises, "not a tensor");
  if (!tensor->source) {
    if (!tensors_->IsOwnLeaf(tensor))
      Refuse(Reason::kNativeGradient, "the gradient of a tensor that the graph computes");
    return held_.try_emplace(tensor, Held{.gradient = nullptr, .accumulates = false}).first->second;
  }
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
  if (heap_->Open(tensor)->source) AccumulateAtEntry({tensor});  // Paddle refuses any but a leaf.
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
  if (heap_->IsNone(answer)) Refuse(Reason::kUnsupportedOp, kOutOfSight);
  return ItemsOf(*heap_, answer);
}

void Gradients::Backward(Value root, Value seed, bool retains_graph) {
  const Values leaves = tensors_->LeavesOf(root);
  const Values outside = OutsideAmong(leaves);
  if (outside.empty()) RequireApart({}, {});
  const Values at_entry = AccumulateAtEntry(outside);
  for (size_t i = 0; i < outside.size(); ++i) {
    std::optional<bool>& accumulates = HeldBy(outside[i]).accumulates;
    if (!accumulates) accumulates = IntOf(*heap_, at_entry.at(i)) != 0;
  }
  Values totals;
  for (const Value leaf : leaves)
    totals.push_back(HeldBy(leaf).accumulates == true ? Present(GradientOf(leaf)) : heap_->None());
  NoteChange();
  const Values gradients =
      ItemsOf(*heap_, tensors_->CallLeaf(helpers::leaves::kBackward,
                                         {root, seed, heap_->Bool(retains_graph),
                                          heap_->List(leaves), heap_->List(std::move(totals))}));
  for (size_t i = 0; i < leaves.size(); ++i)
    HeldBy(leaves[i]) = {.gradient = gradients[i], .accumulates = true};
}

Values Gradients::Differentiate(const Derivative& derivative) {
  const auto& [roots, seeds, targets, stops, retains_graph, creates_graph] = derivative;
  Values ends = targets;
  ends.insert(ends.end(), stops.begin(), stops.end());
  ends = OutsideAmong(ends);
  Values others = tensors_->InputsBehind(roots);
  std::erase_if(others, [&](Value other) { return std::ranges::count(ends, other) != 0; });
  RequireApart(ends, others);
  has_derivatives_ |= creates_graph;
  Values gradients =
      ItemsOf(*heap_, tensors_->CallLeaf(helpers::leaves::kGradients,
                                         {heap_->List(roots), heap_->List(seeds),
                                          heap_->List(targets), heap_->List(stops),
                                          heap_->Bool(retains_graph), heap_->Bool(creates_graph)}));
  for (Value& gradient : gradients) {
    if (std::holds_alternative<Unknowable>(gradient->storage)) gradient = heap_->None();
  }
  return gradients;
}

Values Gradients::OutsideAmong(const Values& tensors) {
  Values outside;
  for (const Value tensor : tensors) {
    if (heap_->Open(tensor)->source) outside.push_back(heap_->Open(tensor));
  }
  return outside;
}

void Gradients::RequireApart(const Values& targets, const Values& others) {
  Values arguments = {heap_->Int(std::ssize(targets))};
  arguments.insert(arguments.end(), targets.begin(), targets.end());
  arguments.insert(arguments.end(), others.begin(), others.end());
  if (IntOf(*heap_, Query(*heap_, helpers::native::kAreApart, arguments)) == 0)
    Refuse(Reason::kUnsupportedOp, kOutOfSight);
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
