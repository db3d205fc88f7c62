#include "client_py/native/program/blocks.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <new>
#include <set>
#include <utility>

namespace sotd::native {
namespace {

constexpr size_t kSmallestPooled = size_t{16} << 10;
constexpr size_t kLargestBlock = size_t{1} << 56;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kUsualChunk = size_t{256} << 20;  // Only addresses, until they are touched.
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack and older kernels refuse.

// Best fit over chunks of addresses. Neighbouring holes merge, so what one phase of a step frees
// serves the next, whatever its sizes.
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
    if (by_size_.empty() || by_size_.rbegin()->first < bytes) {
      UnmapIdleChunks();
      MapChunk(bytes);
    }
    const auto [size, data] = *by_size_.lower_bound({bytes, nullptr});
    RemoveHole(holes_.find(data));
    if (size > bytes) AddHole(data + bytes, size - bytes);
    UseHugePagesBelow(data + bytes);
    used_bytes_ += bytes;
    if (used_bytes_ > next_trim_) TrimHeap();
    return data;
  }

  void Give(std::byte* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    used_bytes_ -= bytes;
    if (const auto above = holes_.find(data + bytes); above != holes_.end()) {
      bytes += RemoveHole(above);
    }
    if (const auto next = holes_.lower_bound(data); next != holes_.begin()) {
      if (const auto below = std::prev(next); below->first + below->second == data) {
        data = below->first;
        bytes += RemoveHole(below);
      }
    }
    AddHole(data, bytes);
  }

  void ReleaseHoles() {
    const std::scoped_lock lock(mutex_);
    UnmapIdleChunks();
    const auto page = static_cast<uintptr_t>(getpagesize());
    for (const auto& [data, bytes] : holes_) {
      const size_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
      if (bytes > skipped) madvise(data + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
    }
  }

 private:
  using Spans = std::map<std::byte*, size_t>;

  struct Chunk {
    size_t bytes;
    std::byte* end_of_huge_pages;
  };

  void AddHole(std::byte* data, size_t bytes) {
    holes_.emplace(data, bytes);
    by_size_.emplace(bytes, data);
  }

  size_t RemoveHole(Spans::iterator hole) {
    const auto [data, bytes] = *hole;
    by_size_.erase({bytes, data});
    holes_.erase(hole);
    return bytes;
  }

  // A chunk ends in a few unused bytes, so that no hole spans two.
  void MapChunk(size_t least) {
    for (const size_t bytes : {std::max(least, kUsualChunk), least}) {
      void* const mapped = mmap(nullptr, bytes + kAlignment, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (mapped == MAP_FAILED) continue;
      auto* const data = static_cast<std::byte*>(mapped);
      chunks_[data] = {bytes, data + -reinterpret_cast<uintptr_t>(data) % kHugePage};
      return AddHole(data, bytes);
    }
    throw std::bad_alloc();
  }

  // A huge page is asked for once blocks have covered all of it, so it costs no more memory.
  void UseHugePagesBelow(std::byte* end) {
    std::byte*& begin = std::prev(chunks_.lower_bound(end))->second.end_of_huge_pages;
    end -= reinterpret_cast<uintptr_t>(end) % kHugePage;
    if (end <= begin) return;
    madvise(begin, end - begin, MADV_HUGEPAGE);
    madvise(begin, kHugePage, kCollapse);  // Earlier blocks may have touched a part of this one.
    begin = end;
  }

  void UnmapIdleChunks() {
    std::erase_if(chunks_, [&](const auto& chunk) {
      const auto hole = holes_.find(chunk.first);
      if (hole == holes_.end() || hole->second != chunk.second.bytes) return false;
      munmap(chunk.first, RemoveHole(hole) + kAlignment);
      return true;
    });
  }

  // The pool takes over from Paddle's tensors, whose freed memory `malloc` would otherwise keep.
  void TrimHeap() {
    malloc_trim(0);
    next_trim_ = used_bytes_ * 8;
  }

  std::mutex mutex_;
  std::map<std::byte*, Chunk> chunks_;
  Spans holes_;
  std::set<std::pair<size_t, std::byte*>> by_size_;  // The holes again.
  size_t used_bytes_ = 0;
  size_t next_trim_ = kHugePage;
};

}  // namespace

void ReleaseIdleBlocks() { BlockPool::Instance().ReleaseHoles(); }

std::shared_ptr<std::byte> AllocateBlock(size_t bytes) {
  if (bytes > kLargestBlock) throw std::bad_alloc();
  if (bytes < kSmallestPooled) {
    // Aligning by hand is several times faster than posix_memalign.
    const auto owner = std::make_shared_for_overwrite<std::byte[]>(bytes + kAlignment);
    const auto address = reinterpret_cast<uintptr_t>(owner.get());
    return {owner, owner.get() + (Aligned(address) - address)};
  }
  const size_t size = Aligned(bytes);
  return {BlockPool::Instance().Take(size),
          [size](std::byte* data) { BlockPool::Instance().Give(data, size); }};
}

}  // namespace sotd::native
