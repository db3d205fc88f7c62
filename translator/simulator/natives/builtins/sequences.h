#pragma once

#include <cstdint>
#include <vector>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// The positions that a slice picks from a sequence.
struct Positions {
  int64_t start;
  int64_t step;
  int64_t count;

  int64_t operator[](int64_t i) const { return start + i * step; }
};

Positions PositionsOf(Machine& m, Value slice, int64_t size);

// What `list.sort` does. `key` and `reverse` may be null.
Values Sorted(Machine& m, const Values& items, Value key, Value reverse);

// Appends each item as it comes, since the iterable may look at the list, or raise. Returns the
// list.
Value Extend(Machine& m, Value list, Value iterable);

}  // namespace sotd::simulator
