#pragma once

// The OpenMP threads that Paddle and oneDNN use. A pool of our own would fight them for the cores.

#include <cstdint>

namespace sotd::native {

// What OpenMP would give the calling thread. oneDNN makes its code for so many. 1 if Paddle has
// loaded no OpenMP.
int64_t TeamSize();

// The same, but 1 within a chunk.
int64_t ThreadCount();

// While this lives, the team is as large as Paddle's, even if oneDNN has another runtime. But GNU's
// threads do not survive a fork, and a child that calls on them waits for good. In such a child the
// team is the calling thread alone.
class TeamScope {
 public:
  TeamScope();
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  int size_before_ = 0;  // If it was changed.
};

void RunInParallel(int64_t chunks, void (*function)(const void* context, int64_t chunk),
                   const void* context);

// Calls `work(chunk)` for each of at most ThreadCount() chunks. Throws what one of them threw.
template <typename Work>
void ForEachChunk(int64_t chunks, const Work& work) {
  if (chunks <= 1) return work(0);
  RunInParallel(
      chunks,
      [](const void* context, int64_t chunk) { (*static_cast<const Work*>(context))(chunk); },
      &work);
}

}  // namespace sotd::native
