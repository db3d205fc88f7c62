#include "client_py/native/program/blocks.h"

#include <array>
#include <cstdint>
#include <new>
#include <utility>

#include "client_py/native/program/pool.h"

namespace sotd::native {
namespace {

constexpr size_t kSmallestPooled = size_t{16} << 10;
constexpr size_t kLargestBlock = size_t{1} << 56;

// For a run's scratch and its workspace. If another thread has one during a fork, the child does
// without.
struct SmallBlock {
  std::atomic<bool> is_taken = false;
  alignas(kAlignment) std::array<std::byte, size_t{512} << 10> data{};
};
std::array<SmallBlock, 2> small_blocks;

}  // namespace

void ReleaseIdleBlocks() { Pool::Instance().ReleaseHoles(); }

std::shared_ptr<std::byte> AllocateBlock(size_t bytes) {
  if (bytes > kLargestBlock) throw std::bad_alloc();
  if (bytes < kSmallestPooled) {
    // Aligning by hand is several times faster than posix_memalign.
    const auto owner = std::make_shared_for_overwrite<std::byte[]>(bytes + kAlignment);
    const auto address = reinterpret_cast<uintptr_t>(owner.get());
    return {owner, owner.get() + (Aligned(address) - address)};
  }
  const size_t size = Aligned(bytes);
  return {Pool::Instance().Take(size), [size](std::byte* data) {
            Pool::Instance().Give({data, data + size});
          }};
}

void GrowingBlock::Grow(size_t bytes) {
  Release();
  for (auto& [is_taken, data] : small_blocks) {
    if (bytes > data.size() || is_taken.exchange(true, std::memory_order_acquire)) continue;
    small_is_taken_ = &is_taken;
    data_ = data.data();
    bytes_ = data.size();
    return;
  }
  block_ = AllocateBlock(bytes);
  data_ = block_.get();
  bytes_ = bytes;
}

void GrowingBlock::Release() {
  if (auto* is_taken = std::exchange(small_is_taken_, nullptr)) {
    is_taken->store(false, std::memory_order_release);
  }
  block_.reset();
  data_ = nullptr;
  bytes_ = 0;
}

}  // namespace sotd::native
