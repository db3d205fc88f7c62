#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "client_py/native/plan/plan.h"

namespace sotd::native {

// Counts the sizes at which a graph's general plan is called, and holds plans for those that recur.
// It goes by calls and not by time, so that a run under SOTD_WAIT=1 repeats.
class RecurringSizes {
 public:
  using Sizes = std::vector<int64_t>;

  struct Found {
    std::shared_ptr<const Plan> plan;
    bool deserves_plan = false;  // True in one call for each of a few sizes.
  };

  Found Count(const Sizes& sizes);
  void Add(std::shared_ptr<const Plan> plan);

 private:
  struct Entry {
    Sizes sizes;
    int64_t calls = 0;
    bool is_ordered = false;
    std::shared_ptr<const Plan> plan;
  };

  std::vector<Entry> entries_;
  int64_t ordered_count_ = 0;
};

}  // namespace sotd::native
