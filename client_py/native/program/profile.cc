#include "client_py/native/program/profile.h"

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

struct Timer::Record {
  std::string section;
  std::string label;
  std::atomic<int64_t> calls = 0;
  std::atomic<double> total_us = 0;
  std::atomic<double> best_us = std::numeric_limits<double>::infinity();
};

namespace {

// Never freed: the report comes after the plans are gone.
std::deque<Timer::Record>& TimerRecords() {
  static auto* const records = new std::deque<Timer::Record>();
  return *records;
}

void PrintProfile() {
  // The replay plans of all graphs share a name, and differ in their counts of runs.
  using Section = std::pair<std::string, int64_t>;
  std::map<Section, std::vector<const Timer::Record*>> sections;
  for (const Timer::Record& record : TimerRecords()) {
    if (record.calls > 0) sections[{record.section, record.calls}].push_back(&record);
  }
  for (const auto& [section, records] : sections) {
    std::fprintf(stderr, "sotd profile: %s, %" PRId64 " runs\n%10s %10s\n", section.first.c_str(),
                 section.second, "best us", "mean us");
    double best_sum = 0;
    double mean_sum = 0;
    for (const Timer::Record* record : records) {
      const double mean = record->total_us / static_cast<double>(record->calls);
      std::fprintf(stderr, "%10.1f %10.1f  %s\n", record->best_us.load(), mean,
                   record->label.c_str());
      best_sum += record->best_us;
      mean_sum += mean;
    }
    std::fprintf(stderr, "%10.1f %10.1f  (sum)\n", best_sum, mean_sum);
  }
}

bool IsProfiling() {
  static Imported setting("sotd._settings", "profile");
  static std::optional<bool> is_profiling;
  if (!is_profiling) {
    const bool is_wanted = Call(setting.get(), {}).get() == Py_True;
    // Another thread may have come this way during the call.
    if (!is_profiling) is_profiling = is_wanted && std::atexit(PrintProfile) == 0;
  }
  return *is_profiling;
}

}  // namespace

Timer::Timer(const std::string& section, const std::string& label) {
  if (!IsProfiling()) return;
  record_ = &TimerRecords().emplace_back();
  record_->section = section;
  record_->label = label;
}

void Timer::Lap::Stop() {
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start_;
  ++record_->calls;
  record_->total_us += time.count();
  record_->best_us = std::min(record_->best_us.load(), time.count());
}

}  // namespace sotd::native
