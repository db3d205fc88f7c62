#include "client_py/native/ledger.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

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

class ThreadLedger;
std::atomic<const ThreadLedger*> counting_thread = nullptr;  // Only it writes to the timeline.
Timeline timeline;

// The open bookings of a thread. They may end in any order, and nothing here points to them, since
// greenlets take turns on one stack.
class ThreadLedger {
 public:
  struct Entry {
    uint64_t number;
    Part part;
    std::shared_ptr<Account> account;
  };

  ~ThreadLedger() { StopCounting(); }

  uint64_t Open(Part part, std::shared_ptr<Account> account) {
    Settle();
    open_.push_back({++count_, part, std::move(account)});
    const ThreadLedger* none = nullptr;
    if (counting_thread.load(std::memory_order_relaxed) == nullptr)
      counting_thread.compare_exchange_strong(none, this);
    return count_;
  }

  // The innermost one whose field has that value, if any.
  template <typename Field>
  void Close(Field Entry::*field, Field value) {
    Settle();
    const auto found = std::ranges::find(open_.rbegin(), open_.rend(), value, field);
    if (found != open_.rend()) open_.erase(std::next(found).base());
    if (open_.empty()) StopCounting();
  }

  // Books the time up to now.
  void Settle() {
    const int64_t now = NanosecondsNow();
    const int64_t before = std::exchange(settled_at_, now);
    if (open_.empty()) return;
    const Entry& innermost = open_.back();
    if (innermost.account)
      innermost.account->Add(static_cast<size_t>(innermost.part), now - before);
    if (is_counting()) timeline.Add(innermost.part, before, now);
  }

  std::shared_ptr<Account> account() const {
    return open_.empty() ? nullptr : open_.back().account;
  }

 private:
  bool is_counting() const { return counting_thread.load(std::memory_order_relaxed) == this; }
  void StopCounting() const {
    if (is_counting()) counting_thread.store(nullptr, std::memory_order_release);
  }

  std::vector<Entry> open_;
  uint64_t count_ = 0;
  int64_t settled_at_ = 0;
};

thread_local ThreadLedger thread_ledger;

PyObject* BeginWait(PyObject* /*module*/, PyObject* /*unused*/) {
  return Guarded([] {
    thread_ledger.Open(Part::kDaemon, nullptr);
    return Ref::Borrow(Py_None);
  });
}

PyObject* EndWait(PyObject* /*module*/, PyObject* /*unused*/) {
  thread_ledger.Close(&ThreadLedger::Entry::part, Part::kDaemon);
  Py_RETURN_NONE;
}

PyObject* ReadTimeline(PyObject* /*module*/, PyObject* /*unused*/) {
  thread_ledger.Settle();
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

Booking::Booking(Part part, std::shared_ptr<Account> account)
    : number_(thread_ledger.Open(part, std::move(account))) {}

Booking::~Booking() { thread_ledger.Close(&ThreadLedger::Entry::number, number_); }

std::shared_ptr<Account> Booking::CurrentAccount() { return thread_ledger.account(); }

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
