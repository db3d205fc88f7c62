#pragma once

// Objects that run Python code when they, or their parts, are freed. The simulation makes none, and
// a script would free the worker's too late. So the interpreter has to let go of them.

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

inline constexpr const char* kFinalizerMayRun = "an object with a finalizer may be freed";

// Those of the worker's values that are such objects. Leaves them all unopened.
Values WithFinalizers(Heap& heap, Values values);

// Interrupts the simulation where it first released one.
void CheckReleases(Heap& heap);

}  // namespace sotd::simulator
