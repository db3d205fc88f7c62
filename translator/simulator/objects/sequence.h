#pragma once

// The storage of lists and tuples. Each function refuses an object of another kind.

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

// Loads the items. If the sequence is the worker's, that guards its length.
const Values& ItemsOf(Heap& heap, Value value);
// The items of a list, to change.
Values& EditItems(Heap& heap, Value list);

// These three leave the length unguarded, so that a log can grow from call to call.
void Append(Heap& heap, Value list, Value item);
Value ItemAt(Heap& heap, Value value, int64_t index);  // Null if it is out of range.
Value SizeOfSequence(Heap& heap, Value value);

}  // namespace sotd::simulator
