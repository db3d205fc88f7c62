#pragma once

// Where the process's wall time goes. It is always kept, at two looks at the clock for each graph,
// region and break.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "client_py/native/python.h"

namespace sotd::native {

// In the order of `sotd._telemetry.times.Parts`, which explains them.
enum class Part : uint8_t {
  kForward,
  kBackward,
  kUpdate,
  kStep,
  kPaddle,
  kBreaks,
  kDaemon,
  kCompiling,
};
inline constexpr size_t kPartCount = static_cast<size_t>(Part::kCompiling) + 1;

// The time of one graph, of the break of one variant, or of one period.
class Account {
 public:
  // Two threads at once may lose one's share. A lock would cost more than that is worth.
  void Add(size_t part, int64_t nanoseconds) {
    nanoseconds_[part].store(Of(part) + nanoseconds, std::memory_order_relaxed);
  }
  int64_t Of(size_t part) const { return nanoseconds_[part].load(std::memory_order_relaxed); }
  Ref ToSeconds() const;  // A list.

 private:
  std::array<std::atomic<int64_t>, kPartCount> nanoseconds_{};
};

// Books its own life to a part, but for the lives of those inside it. Needs no GIL.
//
// Of threads that are at work together, only the first counts for the process. So the parts never
// exceed its wall time.
class Booking {
 public:
  // The account may be null.
  Booking(Part part, std::shared_ptr<Account> account);
  explicit Booking(Part part) : Booking(part, CurrentAccount()) {}
  Booking(const Booking&) = delete;
  Booking& operator=(const Booking&) = delete;
  ~Booking();

  // That of the thread's innermost booking.
  static std::shared_ptr<Account> CurrentAccount();

 private:
  const uint64_t number_;
};

void AddLedger(PyObject* module);

}  // namespace sotd::native
