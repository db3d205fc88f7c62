#pragma once

#include "absl/functional/function_ref.h"
#include "translator/simulator/objects/formula.h"
#include "translator/simulator/tensors/sizes.h"

namespace sotd::simulator {

bool HasLearned(const sir::Builder& builder, const sir::Shape& sizes);

// Whether the graph writes to an input with such a dtype. Inputs may overlap, and the guards run
// before the graph, so they then cannot tell what any of that kind will hold.
bool WritesToInput(const sir::Builder& builder, absl::FunctionRef<bool(sir::DType)> is_of_kind);

// The ops that make a tensor, if its data depends on nothing but constants and sizes, as that of
// `arange(n).max()` does. The worker can then run them ahead of the graph. Otherwise null.
FormulaPtr FormulaOfTensor(Heap& heap, const sir::Builder& builder, Sizes& sizes,
                           sir::ValueId tensor);

// The same, but it may also depend on the worker's tensors of integers, as `edges[1]` does, and on
// those of a few floats, such as an image's scale. They are among `objects`. If the graph writes to
// a tensor that overlaps one of integers, the formula misses that.
FormulaPtr FormulaOfIndices(Heap& heap, const sir::Builder& builder, Sizes& sizes,
                            const absl::flat_hash_map<sir::ValueId, Value>& objects,
                            sir::ValueId tensor);

}  // namespace sotd::simulator
