#include "client_py/native/plan/recurring_sizes.h"

#include <algorithm>
#include <utility>

namespace sotd::native {
namespace {

constexpr int64_t kCallsForPlan = 100;
constexpr int64_t kMostPlans = 4;
constexpr size_t kMostCounted = 8;  // Of the sizes without a plan.

}  // namespace

// The summary of Misra and Gries: a size that finds no room takes one call from all the others. So
// only one with a fair share of the calls reaches the bound.
RecurringSizes::Found RecurringSizes::Count(const Sizes& sizes) {
  const auto entry = std::ranges::find(entries_, sizes, &Entry::sizes);
  if (entry != entries_.end()) {
    if (entry->is_ordered || ++entry->calls < kCallsForPlan || ordered_count_ == kMostPlans)
      return {entry->plan};
    ++ordered_count_;
    entry->is_ordered = true;
    return {.deserves_plan = true};
  }
  if (entries_.size() < kMostCounted + ordered_count_) {
    entries_.push_back({sizes, 1});
  } else {
    for (Entry& each : entries_) --each.calls;
    std::erase_if(entries_, [](const Entry& each) { return !each.is_ordered && each.calls == 0; });
  }
  return {};
}

void RecurringSizes::Add(std::shared_ptr<const Plan> plan) {
  const auto entry = std::ranges::find(entries_, plan->fixed_sizes(), &Entry::sizes);
  if (entry != entries_.end() && entry->is_ordered) entry->plan = std::move(plan);
}

}  // namespace sotd::native
