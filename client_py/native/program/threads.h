#pragma once

// The OpenMP threads that Paddle and oneDNN use. A pool of our own would fight them for the cores.

#include <cstdint>

namespace sotd::native {

// As OMP_NUM_THREADS says. 1 if Paddle has loaded no OpenMP, in the child of a fork, and within a
// part.
int64_t ThreadCount();

void RunInParallel(int64_t parts, void (*function)(const void* context, int64_t part),
                   const void* context);

// Calls `work(part)` for each of at most ThreadCount() parts. Throws what one of them threw.
template <typename Work>
void ForEachPart(int64_t parts, const Work& work) {
  if (parts <= 1) return work(0);
  RunInParallel(
      parts, [](const void* context, int64_t part) { (*static_cast<const Work*>(context))(part); },
      &work);
}

}  // namespace sotd::native
