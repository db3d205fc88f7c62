#pragma once

// Paddle's switches that watch its kernels, or choose others. Compiled code would ignore them.

namespace sotd::native {

// Looks them up in the libpaddle.so at that path, which must be loaded. Any build of Paddle will
// do; a switch that it lacks is off.
void FindFlags(const char* library);

// Whether one is on. Needs no GIL.
bool AreKernelsWatched();

}  // namespace sotd::native
