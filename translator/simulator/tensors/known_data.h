#pragma once

#include "translator/simulator/objects/formula.h"
#include "translator/simulator/tensors/sizes.h"

namespace sotd::simulator {

// The ops that make a tensor, if its data depends on nothing but constants and sizes, as that of
// `arange(n).max()` does. The worker can then run them ahead of the graph. Otherwise null.
FormulaPtr FormulaOfTensor(Heap& heap, const sir::Builder& builder, Sizes& sizes,
                           sir::ValueId tensor);

}  // namespace sotd::simulator
