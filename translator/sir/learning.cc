// The half of Builder that deals with sizes which depend on data.
//
// Such a size is a symbol like any other, but no guard can test what rules assume of it. So:
//
//   - A plan checks the shape of each result of an op that has one, unless it has compiled the op.
//   - It runs compiled code only where the assumptions hold, and Paddle's kernels elsewhere.
//   - An assumed equation lets one symbol stand for another, so a call that breaks it fails.

#include <algorithm>
#include <span>

#include "translator/sir/analysis/context.h"
#include "translator/sir/builder.h"

namespace sotd::sir {
namespace {

bool IsEquation(const Assumptions::Item& item) {
  return item.relation == Assumptions::Relation::kEqual && item.holds;
}

}  // namespace

// All have one hint, so that rules take two to be equal where they must be. It has many divisors.
Size Context::LearnedSymbol(ValueId symbol) { return Size::Symbol(symbol, 840); }

absl::StatusOr<Size> Context::Learn(std::optional<ValueId> mask) {
  if (!builder_.learns_sizes_) return DependsOnData("the shape of its result");
  if (!op_.results.empty()) return absl::InternalError("its rule learns a size after a result");
  Size size = LearnedSymbol(op_.learned.emplace_back(LearnedSize{next_value_++, mask}).symbol);
  assumptions_.AtLeast(size, 1);
  return size;
}

bool Builder::HasLearnedSizes(const Op& op) const {
  bool found = !op.learned.empty();
  if (found || !has_learned_) return found;
  const auto inspect = [&](const Size& symbol) { found |= IsLearned(symbol); };
  for (const Argument& argument : op.arguments) {
    argument.ForEachValue([&](ValueId id) {
      found |= values_[id].is_learned;
      meta(id).ForEachSymbol(inspect);
    });
  }
  for (const Result& result : op.results) result.meta.ForEachSymbol(inspect);
  return found;
}

// Finds where a plan can read each size that the op learns.
absl::Status Builder::LocateLearned(Op& op) const {
  const auto locate = [&](LearnedSize& size) {
    for (const Result& result : op.results) {
      for (size.axis = 0; size.axis < result.meta.rank(); ++size.axis) {
        const Size unit = result.meta.shape[size.axis] / Context::LearnedSymbol(size.symbol);
        if (!unit.is_constant() || unit.hint() < 1) continue;
        size.tensor = result.value;
        size.unit = unit.hint();
        return true;
      }
    }
    return false;
  };
  return std::ranges::all_of(op.learned, locate) ? absl::OkStatus()
                                                 : DependsOnData("the shape of its result");
}

absl::Status Builder::CheckLearned(size_t first_assumption) const {
  bool is_sound = true;
  for (const Assumptions::Item& item : std::span(assumptions_.items()).subspan(first_assumption)) {
    if (!IsEquation(item)) continue;
    (item.left - item.right).ForEachSymbol([&](const Size& symbol) {
      const std::optional<ValueId> before = LatestLearned(symbol, values_);
      const std::optional<ValueId> now = LatestLearned(assumptions_.Simplify(symbol), values_);
      is_sound &= before.has_value() == now.has_value() && now <= before;
    });
  }
  return is_sound ? absl::OkStatus() : DependsOnData("a size that depends on data");
}

Shape Builder::Requirements() const {
  Shape sizes = requirements_;
  for (const Assumptions::Item& item : assumptions_.items()) {
    if (IsEquation(item) && IsLearned(item.left - item.right))
      sizes.insert(sizes.end(), {item.left - item.right, item.right - item.left});
  }
  return sizes;
}

}  // namespace sotd::sir
