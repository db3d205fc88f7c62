#include "cache/lru.h"

#include <algorithm>
#include <utility>

namespace sotd::cache {

uint64_t Lru::Item::Cost() const {
  constexpr uint64_t kBookkeeping = 384;  // The nodes of the list and the index.
  return kBookkeeping + 2 * (key.shelf.size() + key.id.size()) + value->capacity();
}

Bytes Lru::Find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto it = index_.find(key);
  if (it == index_.end()) return nullptr;
  items_.splice(items_.begin(), items_, it->second);
  items_.front().found = true;
  items_.front().moment = ++now_;
  return items_.front().value;
}

void Lru::Put(const Key& key, Bytes value) {
  const std::lock_guard lock(mutex_);
  if (const auto it = index_.find(key); it != index_.end()) Erase(it->second);
  Item item{.key = key, .value = std::move(value), .moment = ++now_};
  if (item.Cost() > capacity_) return;
  cost_ += item.Cost();
  items_.push_front(std::move(item));
  index_.emplace(key, items_.begin());
  while (cost_ > capacity_) Erase(std::prev(items_.end()));
}

void Lru::Clear(const std::optional<std::string>& owner) {
  const std::lock_guard lock(mutex_);
  for (auto next = items_.begin(); next != items_.end();) {
    if (const auto item = next++; IsOwnedBy(item->key.shelf, owner)) Erase(item);
  }
}

std::vector<Key> Lru::TakeFound() {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  for (Item& item : items_) {
    if (item.moment <= last_taken_) break;
    if (std::exchange(item.found, false)) keys.push_back(item.key);
  }
  last_taken_ = now_;
  std::reverse(keys.begin(), keys.end());
  return keys;
}

void Lru::Erase(Position position) {
  cost_ -= position->Cost();
  index_.erase(position->key);
  items_.erase(position);
}

}  // namespace sotd::cache
