#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace sotd::native {

// What program.proto promises, so that the buffers of a plan start on cache lines.
inline constexpr size_t kAlignment = 64;

constexpr size_t Aligned(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

// Uninitialised, aligned memory. Large blocks come from the Pool, because `malloc` hands them back
// to the system, and a training step would then fault in every page of them again. Safe in any
// thread, and across a fork.
std::shared_ptr<std::byte> AllocateBlock(size_t bytes);

// Gives the system what the pool holds and nothing uses.
void ReleaseIdleBlocks();

// Memory for one run, as large as the most that was asked of it. For a tiny graph the pool would
// cost as much as a kernel, so there are also two small blocks, which go to whoever asks first.
class GrowingBlock {
 public:
  GrowingBlock() = default;
  GrowingBlock(const GrowingBlock&) = delete;
  GrowingBlock& operator=(const GrowingBlock&) = delete;
  ~GrowingBlock() { Release(); }

  // What it held may be lost.
  std::byte* Reserve(size_t bytes) {
    if (bytes > bytes_) Grow(bytes);
    return data_;
  }

 private:
  void Grow(size_t bytes);
  void Release();

  // It has one or the other.
  std::atomic<bool>* small_is_taken_ = nullptr;
  std::shared_ptr<std::byte> block_;
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace sotd::native
