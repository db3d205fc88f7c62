// The input is a store's file, mutated from the fixture. No value may come out altered.

#include <spdlog/spdlog.h>

#include "cache/store.h"
#include "tests/cache/scratch_folder.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Mutates a few bytes in place, since a shifted file is hardly a database. Mostly they are near
// the edge of a page, where its structure is.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max, unsigned seed) {
  constexpr size_t kPage = 4096;
  constexpr size_t kSpan = 8;
  if (size < 2 * kPage || seed % 64 == 0) return LLVMFuzzerMutate(data, size, max);
  const size_t edge = (seed >> 16) % (size / kPage) * kPage;
  const size_t start = (edge + size - 768 + (seed >> 6) % 1024) % size;
  LLVMFuzzerMutate(data + std::min(start, size - kSpan), kSpan, kSpan);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace cache = sotd::cache;
  spdlog::set_level(spdlog::level::off);
  const sotd::ScratchFolder folder;
  sotd::WriteFile(folder / "cache.db", {reinterpret_cast<const char*>(data), size});
  cache::Store store({.file = folder / "cache.db", .disk_bytes = 60'000});
  for (const char digit : {'0', '1', '2'}) {
    const cache::Bytes value = store.Find({"code", std::string("key") + digit});
    if (value != nullptr && *value != std::string(5000, digit)) std::abort();
  }
  store.Measure();
  store.Scan(/*with_values=*/true, [](const cache::Record&) { return absl::OkStatus(); })
      .IgnoreError();
  store.Put({"code", "key1"}, std::string(20'000, 'x'));
  store.Verify().IgnoreError();
  return 0;
}
