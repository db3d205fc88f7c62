#pragma once

#include <cstddef>
#include <memory>

namespace sotd::native {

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

// Memory that is as large as the most that was asked of it.
class GrowingBlock {
 public:
  // What it held may be lost.
  std::byte* Reserve(size_t bytes) {
    if (bytes > bytes_) {
      *this = {};
      block_ = AllocateBlock(bytes);
      bytes_ = bytes;
    }
    return block_.get();
  }

 private:
  std::shared_ptr<std::byte> block_;
  size_t bytes_ = 0;
};

}  // namespace sotd::native
