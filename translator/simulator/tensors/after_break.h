#pragma once

#include <cstdint>

#include "translator/simulator/facts/knowledge.h"

namespace sotd::simulator {

// Whether an axis of one of the worker's tensors is expected to vary, going by the breaks that lead
// to this continuation. That saves the translation which would otherwise find it out:
//
//   kept = masked_select(x, x > 0)  # A break. Axis 0 of the result depends on data.
//   print(kept)                     # A break. `kept` has a size that was a symbol before it.
//
// It is only a guess, and either answer is sound, so it reads nothing that must be guarded.
bool VariesAfterBreak(Knowledge& knowledge, Handle tensor, int axis, int64_t size);

}  // namespace sotd::simulator
