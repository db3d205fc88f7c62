#pragma once

#include <cstdint>
#include <ctime>

namespace sotd::native {

// Lets a long run stop now and then, so that Python can handle its signals as it would between two
// of eager's ops. A run of less than a few milliseconds never stops.
class Pauses {
 public:
  // For a run that must not stop.
  Pauses() = default;
  // The run calls `pause`, which may throw, on its own thread and outside any parallel part.
  Pauses(void (*pause)(void* context), void* context)
      : pause_(pause), context_(context), due_(Now() + kInterval) {}

  bool AreWanted() const { return pause_ != nullptr; }
  // Any thread may ask.
  bool IsDue() const { return AreWanted() && Now() >= due_; }
  void TakeIfDue() {
    if (IsDue()) Take();
  }

 private:
  static constexpr int64_t kInterval = 20'000'000;

  // In nanoseconds. The coarse clock is several times cheaper to read.
  static int64_t Now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }

  void Take();

  void (*pause_)(void* context) = nullptr;
  void* context_ = nullptr;
  int64_t due_ = 0;
};

}  // namespace sotd::native
