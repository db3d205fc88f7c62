#pragma once

#include <cstddef>
#include <mutex>
#include <set>
#include <utility>

#include "client_py/native/program/spans.h"

namespace sotd::native {

// Best fit over mapped memory. What no block has is a hole. Neighbouring holes merge, so what one
// phase of a step frees serves the next, whatever its sizes.
//
// Holes go back to the system
// - when no block has had them for one whole period of a sweeping thread;
// - at once, beyond a small fraction of a limit on the process's memory, since Paddle and NumPy
//   cannot ask for them before they fail;
// - whenever the kernel runs short, beyond a fixed amount;
// - in the child of a fork, which would have to copy them.
//
// Safe in any thread, and across a fork.
class Pool {
 public:
  static Pool& Instance();

  // Throws std::bad_alloc.
  std::byte* Take(size_t bytes);
  void Give(Span block);
  void ReleaseHoles();

 private:
  Pool();

  void AddHole(Span hole);
  Span RemoveHole(Spans::iterator hole);
  void MergeHole(Span hole);

  bool Map(size_t bytes);
  void Grow(size_t least);
  // `part` lies within one hole.
  void Unmap(Span part);
  void UnmapHolesBeyond(size_t kept_bytes);
  void UseHugePages(Span block);

  void StartSweeper();
  // Returns whether there is anything left to watch.
  bool Sweep();

  std::mutex mutex_;
  Spans holes_;
  std::set<std::pair<size_t, std::byte*>> by_size_;  // The holes again.
  Spans stale_;                                      // What has been a hole since the last sweep.
  Spans small_paged_;                                // What has not been advised to use huge pages.
  size_t hole_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t unchecked_bytes_ = 0;  // Given since the holes were last held to the limits.
  size_t next_trim_;
  bool was_used_ = false;  // Since the last sweep.
  bool has_sweeper_ = false;
};

}  // namespace sotd::native
