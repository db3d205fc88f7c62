#include "client_py/native/program/kernel.h"

#include <algorithm>
#include <bit>

#include "client_py/native/program/threads.h"

namespace sotd::native {
namespace {

// One kernel may do the work of hundreds of eager's ops. A long one runs in slices, with room for a
// pause after each. Like threads, they leave the result as it is.
int64_t SliceCount(int64_t work_per_thread) {
  // Some tens of milliseconds, counted in the least work that is worth a thread.
  constexpr int64_t kWorkPerSlice = int64_t{1} << 13;
  constexpr uint64_t kMostSlices = 64;
  const uint64_t slices = std::clamp<uint64_t>(work_per_thread / kWorkPerSlice, 1, kMostSlices);
  return static_cast<int64_t>(std::bit_floor(slices));  // It divides more extents evenly.
}

}  // namespace

Kernel::Kernel(const Message& kernel, const SharedObject& library)
    : function_(reinterpret_cast<Function*>(library.Find(kernel.Text("symbol")))),
      numbers_(kernel.Ints("numbers")),
      literals_(kernel.Ints("literals")),
      workspace_bytes_(kernel.Int("workspace_bytes")),
      most_chunks_(kernel.Int("most_chunks")) {}

void Kernel::Run(std::vector<void*>& operands, const Numbers& numbers, GrowingBlock& workspace,
                 Pauses& pauses) const {
  for (const Number number : numbers_) operands.push_back(std::bit_cast<void*>(numbers[number]));
  for (const int64_t literal : literals_) operands.push_back(std::bit_cast<void*>(literal));
  const int64_t most_chunks = numbers[most_chunks_];
  const int64_t threads = most_chunks > 1 ? std::min(most_chunks, ThreadCount()) : 1;
  const int64_t slices = pauses.AreWanted() ? SliceCount(most_chunks / threads) : 1;
  const int64_t bytes = numbers[workspace_bytes_];
  std::byte* const memory = workspace.Reserve(bytes * threads);
  for (int64_t slice = 0; slice < slices; ++slice) {
    if (slice > 0) pauses.TakeIfDue();
    ForEachChunk(threads, [&](int64_t thread) {
      const int64_t chunk = thread * slices + slice;
      if (!function_(operands.data(), memory + thread * bytes, chunk, threads * slices)) {
        throw BadIndex();
      }
    });
  }
}

}  // namespace sotd::native
