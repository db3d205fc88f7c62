#pragma once

// Objects that run Python code when they, or their parts, are freed. The simulation makes none. If
// it dropped the last reference to one of the worker's, the finalizer would run late, after the
// graph. So there is a break, and the interpreter drops that reference.

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

inline constexpr const char* kFinalizerMayRun = "an object with a finalizer may be freed";

// Those of the worker's values that are such objects. Leaves them all unopened.
Values WithFinalizers(Heap& heap, Values values);

// Interrupts the simulation at the first write that dropped a reference to such an object.
void CheckReleases(Heap& heap);

}  // namespace sotd::simulator
