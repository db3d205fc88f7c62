#pragma once

#include <chrono>
#include <string>

namespace sotd::native {

// Times one task or leaf call. Does nothing unless SOTD_PROFILE=1, which prints all timers to
// standard error at exit.
class Timer {
 public:
  struct Record;

  // Times its own life.
  class Lap {
   public:
    explicit Lap(const Timer& timer) : record_(timer.record_) {
      if (record_ != nullptr) start_ = std::chrono::steady_clock::now();
    }
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;
    ~Lap() {
      if (record_ != nullptr) Stop();
    }

   private:
    void Stop();

    Record* record_;
    std::chrono::steady_clock::time_point start_;
  };

  Timer() = default;
  // Timers of one `section` are printed together, with their sum. Needs the GIL.
  Timer(const std::string& section, const std::string& label);

 private:
  Record* record_ = nullptr;
};

}  // namespace sotd::native
