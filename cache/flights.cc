#include "cache/flights.h"

namespace sotd::cache {

Flights::Lease::~Lease() {
  extension_.reset();
  const std::lock_guard lock(flights_.mutex_);
  const auto it = flights_.leaders_.find(key_);
  if (it != flights_.leaders_.end() && it->second == this) flights_.leaders_.erase(it);
  flights_.ended_.notify_all();
}

void Flights::Lease::SetBlocked(bool blocked) {
  const std::lock_guard lock(flights_.mutex_);
  blocked_since_ = blocked ? std::optional(Clock::now()) : std::nullopt;
}

bool Flights::Lease::Extend() {
  if (flights_.remote_ == nullptr || extension_ != nullptr) return true;
  extension_ = flights_.remote_->Lead(key_, [this] {
    const std::lock_guard lock(flights_.mutex_);
    return HasStalled();
  });
  return extension_ != nullptr;
}

bool Flights::Lease::HasStalled() const {
  return blocked_since_.has_value() && Clock::now() - *blocked_since_ >= flights_.patience_;
}

std::unique_ptr<Flights::Lease> Flights::Lead(const std::string& key,
                                              Clock::duration longest_wait) {
  std::unique_lock lock(mutex_);
  Lease*& leader = leaders_[key];
  if (leader == nullptr || leader->HasStalled()) {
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
