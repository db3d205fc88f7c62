#include "cache/flights.h"

namespace sotd::cache {

Flights::Lease::~Lease() {
  const std::lock_guard lock(flights_.mutex_);
  const auto it = flights_.leaders_.find(key_);
  if (it != flights_.leaders_.end() && it->second == this) flights_.leaders_.erase(it);
  flights_.ended_.notify_all();
}

void Flights::Lease::SetBlocked(bool blocked) {
  const std::lock_guard lock(flights_.mutex_);
  blocked_since_ = blocked ? std::optional(Clock::now()) : std::nullopt;
}

std::unique_ptr<Flights::Lease> Flights::Lead(const std::string& key,
                                              Clock::duration longest_wait) {
  std::unique_lock lock(mutex_);
  Lease*& leader = leaders_[key];
  const auto has_stalled = [&](const std::optional<Clock::time_point>& blocked_since) {
    return blocked_since.has_value() && Clock::now() - *blocked_since >= patience_;
  };
  if (leader == nullptr || has_stalled(leader->blocked_since_)) {
    leader = new Lease(*this, key);
    return std::unique_ptr<Lease>(leader);
  }
  ended_.wait_for(lock, longest_wait, [&, awaited = leader] {
    const auto it = leaders_.find(key);
    return it == leaders_.end() || it->second != awaited;
  });
  return nullptr;
}

}  // namespace sotd::cache
