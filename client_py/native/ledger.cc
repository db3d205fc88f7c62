#include "client_py/native/ledger.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <deque>

namespace sotd::native {
namespace {

// The clock of Python's `time.monotonic`.
int64_t NanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Equal periods since the module was loaded. When they are used up, each two become one.
class Timeline {
 public:
  void Add(Part part, int64_t from, int64_t to) {
    while (to >= EndOf(kPeriods - 1)) Coarsen();
    for (size_t index = (from - origin_) >> log_length_; from < to; ++index) {
      const int64_t end = std::min(to, EndOf(index));
      periods_[index].Add(static_cast<size_t>(part), end - from);
      from = end;
    }
  }

  // The start of the first period, the length of each, and the seconds of the parts in each.
  Ref ToPython() const {
    const Ref periods =
        ListOf(kPeriods, [&](size_t i) { return periods_[i].ToSeconds().release(); });
    return Ref::Checked(Py_BuildValue("ddO", 1e-9 * static_cast<double>(origin_),
                                      1e-9 * static_cast<double>(EndOf(0) - origin_),
                                      periods.get()));
  }

 private:
  static constexpr size_t kPeriods = 128;

  int64_t EndOf(size_t index) const {
    return origin_ + (static_cast<int64_t>(index + 1) << log_length_);
  }

  void Coarsen() {
    for (size_t index = 1; index < kPeriods; ++index) {
      for (size_t part = 0; part < kPartCount; ++part) {
        const int64_t moved = periods_[index].Of(part);
        periods_[index].Add(part, -moved);
        periods_[index / 2].Add(part, moved);
      }
    }
    ++log_length_;
  }

  const int64_t origin_ = NanosecondsNow();
  std::atomic<int> log_length_ = 22;  // Of nanoseconds.
  std::array<Account, kPeriods> periods_;
};

struct BookingThread {
  const Booking* innermost = nullptr;
  int64_t settled_at = 0;
};

thread_local BookingThread this_booking_thread;
std::atomic<const BookingThread*> counting_thread = nullptr;  // Only it writes to the timeline.
Timeline timeline;
const std::shared_ptr<Account> kNoAccount;

thread_local std::deque<Booking> waits;

PyObject* BeginWait(PyObject* /*module*/, PyObject* /*unused*/) {
  return Guarded([] {
    waits.emplace_back(Part::kDaemon, kNoAccount);
    return Ref::Borrow(Py_None);
  });
}

PyObject* EndWait(PyObject* /*module*/, PyObject* /*unused*/) {
  if (!waits.empty()) waits.pop_back();
  Py_RETURN_NONE;
}

PyObject* ReadTimeline(PyObject* /*module*/, PyObject* /*unused*/) {
  Booking::Settle();
  return Guarded([] { return timeline.ToPython(); });
}

PyObject* AskWhetherBooking(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(static_cast<int>(counting_thread != nullptr));
}

}  // namespace

Ref Account::ToSeconds() const {
  return ListOf(kPartCount, [&](size_t part) {
    return PyFloat_FromDouble(1e-9 * static_cast<double>(Of(part)));
  });
}

Booking::Booking(Part part, const std::shared_ptr<Account>& account)
    : part_(part), account_(account), outer_(this_booking_thread.innermost) {
  Settle();
  this_booking_thread.innermost = this;
  const BookingThread* none = nullptr;
  if (counting_thread.load(std::memory_order_relaxed) == nullptr)
    counting_thread.compare_exchange_strong(none, &this_booking_thread);
}

Booking::~Booking() {
  Settle();
  this_booking_thread.innermost = outer_;
  if (outer_ == nullptr && counting_thread.load(std::memory_order_relaxed) == &this_booking_thread)
    counting_thread.store(nullptr, std::memory_order_release);
}

const std::shared_ptr<Account>& Booking::CurrentAccount() {
  const Booking* innermost = this_booking_thread.innermost;
  return innermost == nullptr ? kNoAccount : innermost->account_;
}

void Booking::Settle() {
  BookingThread& thread = this_booking_thread;
  const int64_t now = NanosecondsNow();
  if (const Booking* booking = thread.innermost) {
    if (booking->account_)
      booking->account_->Add(static_cast<size_t>(booking->part_), now - thread.settled_at);
    if (counting_thread.load(std::memory_order_relaxed) == &thread)
      timeline.Add(booking->part_, thread.settled_at, now);
  }
  thread.settled_at = now;
}

void AddLedger(PyObject* module) {
  static PyMethodDef functions[] = {{"begin_wait", BeginWait, METH_NOARGS},
                                    {"end_wait", EndWait, METH_NOARGS},
                                    {"timeline", ReadTimeline, METH_NOARGS},
                                    {"is_booking", AskWhetherBooking, METH_NOARGS},
                                    {}};
  pthread_atfork(nullptr, nullptr, [] { counting_thread = nullptr; });
  if (PyModule_AddFunctions(module, functions) < 0) throw PythonError();
}

}  // namespace sotd::native
