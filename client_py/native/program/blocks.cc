#include "client_py/native/program/blocks.h"

#include <cstdint>
#include <new>

#include "client_py/native/program/pool.h"

namespace sotd::native {
namespace {

constexpr size_t kSmallestPooled = size_t{16} << 10;
constexpr size_t kLargestBlock = size_t{1} << 56;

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

}  // namespace sotd::native
