#include "client_py/native/plan/blocks.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <vector>

namespace sotd::native {
namespace {

constexpr size_t kSmallestPooled = size_t{16} << 10;
constexpr size_t kLargestBlock = size_t{1} << 56;
constexpr size_t kHugePage = size_t{2} << 20;

// Eight sizes to each doubling, so that similar requests share blocks.
size_t SizeClass(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

std::byte* AllocateFromSystem(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kAlignment, bytes) != 0) throw std::bad_alloc();
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(data);
}

class BlockPool {
 public:
  // Never destroyed: tensors are freed until the very end of the process.
  static BlockPool& Instance() {
    static BlockPool* const pool = [] {
      const auto unlock = [] { Instance().mutex_.unlock(); };
      pthread_atfork([] { Instance().mutex_.lock(); }, unlock, unlock);
      return new BlockPool();
    }();
    return *pool;
  }

  std::byte* Take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    std::vector<Idle>& idle = idle_[bytes];
    std::byte* data = nullptr;
    if (idle.empty()) {
      while (idle_bytes_ > peak_bytes_) FreeOldest();
      data = AllocateFromSystem(bytes);
    } else {
      data = idle.back().data;  // The likeliest to be in a cache.
      idle.pop_back();
      idle_bytes_ -= bytes;
    }
    used_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    return data;
  }

  void Give(std::byte* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    idle_[bytes].push_back({data, ++clock_});
    used_bytes_ -= bytes;
    idle_bytes_ += bytes;
  }

 private:
  struct Idle {
    std::byte* data;
    uint64_t since;
  };

  void FreeOldest() {
    auto& [bytes, idle] = *std::ranges::min_element(idle_, {}, [](const auto& entry) {
      return entry.second.empty() ? UINT64_MAX : entry.second.front().since;
    });
    std::free(idle.front().data);
    idle.erase(idle.begin());
    idle_bytes_ -= bytes;
  }

  std::mutex mutex_;
  std::map<size_t, std::vector<Idle>> idle_;  // By size; the oldest first.
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace

std::shared_ptr<std::byte> AllocateBlock(size_t bytes) {
  if (bytes > kLargestBlock) throw std::bad_alloc();
  if (bytes < kSmallestPooled) {
    // Aligning by hand is several times faster than posix_memalign.
    const auto owner = std::make_shared_for_overwrite<std::byte[]>(bytes + kAlignment);
    const auto address = reinterpret_cast<uintptr_t>(owner.get());
    return {owner, owner.get() + (Aligned(address) - address)};
  }
  const size_t size = SizeClass(bytes);
  return {BlockPool::Instance().Take(size),
          [size](std::byte* data) { BlockPool::Instance().Give(data, size); }};
}

}  // namespace sotd::native
