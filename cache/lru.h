#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "cache/entry.h"

namespace sotd::cache {

// The entries that were used last, up to a number of bytes. Safe to call from many threads.
class Lru {
 public:
  explicit Lru(uint64_t capacity) : capacity_(capacity) {}

  Bytes Find(const Key& key);
  void Put(const Key& key, Bytes value);
  void Clear(const std::optional<std::string>& owner);

  // The keys that were found since the last call and are still here, least recent first.
  std::vector<Key> TakeFound();

 private:
  struct Item {
    Key key;
    Bytes value;
    bool found = false;
    uint64_t moment = 0;  // When it last moved to the front.

    uint64_t Cost() const;
  };
  using Position = std::list<Item>::iterator;

  void Erase(Position position);

  const uint64_t capacity_;
  std::mutex mutex_;
  std::list<Item> items_;  // Most recent first.
  std::map<Key, Position> index_;
  uint64_t cost_ = 0;
  uint64_t now_ = 0;
  uint64_t last_taken_ = 0;
};

}  // namespace sotd::cache
