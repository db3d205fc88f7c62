#include "client_py/native/program/pauses.h"

#include <unistd.h>

#include <algorithm>

namespace sotd::native {

void Pauses::Take() {
  // Python handles signals on the main thread alone.
  if (gettid() != getpid()) {
    pause_ = nullptr;
    return;
  }
  // A pause may wait long for the GIL. Fewer of them then keep that to a small fraction of the run.
  constexpr int64_t kWorkPerPause = 16;
  const int64_t start = Now();
  pause_(context_);
  const int64_t end = Now();
  due_ = end + std::clamp((end - start) * kWorkPerPause, kInterval, 10 * kInterval);
}

}  // namespace sotd::native
