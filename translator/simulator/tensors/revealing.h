#pragma once

#include <optional>

#include "translator/simulator/tensors/sizes.h"

namespace sotd::simulator {

// For a small tensor of ints that gives an op a size or an axis: an equal tensor whose elements the
// shape rules can read. The guards work them out from the worker's tensors that it is made from,
// which are among `objects`. So they become symbols if they vary. Unset if the guards cannot.
std::optional<sir::ValueId> Revealed(Heap& heap, sir::Builder& builder, Sizes& sizes,
                                     const absl::flat_hash_map<sir::ValueId, Value>& objects,
                                     sir::ValueId tensor);

}  // namespace sotd::simulator
