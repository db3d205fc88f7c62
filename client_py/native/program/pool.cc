#include "client_py/native/program/pool.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iterator>
#include <new>
#include <thread>
#include <vector>

namespace sotd::native {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kUsualArena = size_t{256} << 20;  // Only addresses, until they are touched.
constexpr size_t kLaterArena = size_t{32} << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack and older kernels refuse.
constexpr std::chrono::seconds kSweepPeriod(4);

size_t PageBytes() { return getpagesize(); }

// How much the holes may take of the limits that `ulimit -v` and `ulimit -d` set.
size_t HoleAllowance() {
  constexpr size_t kDivisor = 32;
  rlimit addresses{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  return std::min(addresses.rlim_cur, data.rlim_cur) / kDivisor;
}

void Advise(Span pages, int advice) {
  if (!pages.empty()) madvise(pages.begin, pages.size(), advice);
}

// Now, since a fork could catch a thread in the middle of making it.
[[maybe_unused]] const Pool& the_pool = Pool::Instance();

}  // namespace

Pool& Pool::Instance() {
  // Never destroyed: tensors are freed until the very end of the process.
  static Pool* const pool = new Pool();
  return *pool;
}

Pool::Pool() : next_trim_(kHugePage) {
  pthread_atfork([] { Instance().mutex_.lock(); }, [] { Instance().mutex_.unlock(); },
                 [] {
                   Instance().has_sweeper_ = false;
                   Instance().mutex_.unlock();
                   Instance().ReleaseHoles();
                 });
}

std::byte* Pool::Take(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (by_size_.empty() || by_size_.rbegin()->first < bytes) Grow(bytes);
  const Span hole = RemoveHole(holes_.find(by_size_.lower_bound({bytes, nullptr})->second));
  const Span block = {hole.begin, hole.begin + bytes};
  AddHole({block.end, hole.end});
  Cut(stale_, block);
  UseHugePages(block);
  was_used_ = true;
  used_bytes_ += bytes;
  if (used_bytes_ > next_trim_) {
    // The pool takes over from Paddle's tensors, whose freed memory `malloc` would otherwise keep.
    malloc_trim(0);
    next_trim_ = used_bytes_ * 8;
  }
  return block.begin;
}

void Pool::Give(Span block) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= block.size();
  MergeHole(block);
  // Such pages stay in place unless memory runs short, as it does at the limit of a container.
  if (hole_bytes_ > kUsualArena) Advise(block.Pages(kHugePage), MADV_FREE);
  // Small blocks are too many to ask for the limits at each.
  unchecked_bytes_ += block.size();
  if (unchecked_bytes_ >= kHugePage) {
    unchecked_bytes_ = 0;
    UnmapHolesBeyond(HoleAllowance());
  }
  if (!has_sweeper_) StartSweeper();
}

void Pool::ReleaseHoles() {
  const std::scoped_lock lock(mutex_);
  UnmapHolesBeyond(0);
}

void Pool::AddHole(Span hole) {
  if (hole.empty()) return;
  holes_.emplace(hole.begin, hole.end);
  by_size_.emplace(hole.size(), hole.begin);
  hole_bytes_ += hole.size();
}

Span Pool::RemoveHole(Spans::iterator hole) {
  const Span removed = {hole->first, hole->second};
  holes_.erase(hole);
  by_size_.erase({removed.size(), removed.begin});
  hole_bytes_ -= removed.size();
  return removed;
}

void Pool::MergeHole(Span hole) {
  if (const auto above = holes_.find(hole.end); above != holes_.end()) {
    hole.end = RemoveHole(above).end;
  }
  if (const auto next = holes_.lower_bound(hole.begin); next != holes_.begin()) {
    if (std::prev(next)->second == hole.begin) hole.begin = RemoveHole(std::prev(next)).begin;
  }
  AddHole(hole);
}

bool Pool::Map(size_t bytes) {
  bytes += -bytes % PageBytes();
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  const Span arena = {static_cast<std::byte*>(mapped), static_cast<std::byte*>(mapped) + bytes};
  if (const Span huge = arena.Pages(kHugePage); !huge.empty()) {
    small_paged_.emplace(huge.begin, huge.end);
  }
  MergeHole(arena);
  return true;
}

void Pool::Grow(size_t least) {
  // Holes of whole arenas are left from smaller steps.
  while (!by_size_.empty() && by_size_.rbegin()->first >= kUsualArena) {
    const auto [bytes, begin] = *by_size_.rbegin();
    Unmap({begin, begin + bytes});
  }
  // The others were split by smaller blocks that live on. Their pages make up for the new ones.
  for (auto hole = by_size_.lower_bound({std::max(least / 2, kHugePage), nullptr});
       hole != by_size_.end(); ++hole) {
    Advise(Span{hole->second, hole->second + hole->first}.Pages(PageBytes()), MADV_DONTNEED);
  }
  // Later arenas are small, or the next step would touch their spare ends instead of older pages.
  const size_t arena = used_bytes_ + hole_bytes_ < kLaterArena ? kUsualArena : kLaterArena;
  if (Map(std::max(least, std::min(arena, HoleAllowance())))) return;
  UnmapHolesBeyond(0);
  if (!Map(least)) throw std::bad_alloc();
}

void Pool::Unmap(Span part) {
  const Span pages = part.Pages(PageBytes());
  if (pages.empty()) return;
  // This fails only if the process has too many mappings.
  if (munmap(pages.begin, pages.size()) != 0) Advise(pages, MADV_DONTNEED);
  const Span hole = RemoveHole(std::prev(holes_.upper_bound(pages.begin)));
  AddHole({hole.begin, pages.begin});
  AddHole({pages.end, hole.end});
  Cut(stale_, pages);
  Cut(small_paged_, pages);
}

// The largest first, and from their tops, since blocks are taken from the bottom.
void Pool::UnmapHolesBeyond(size_t kept_bytes) {
  if (hole_bytes_ <= kept_bytes) return;
  const std::vector holes(by_size_.rbegin(), by_size_.rend());
  for (const auto& [bytes, begin] : holes) {
    if (hole_bytes_ <= kept_bytes) return;
    Unmap({begin + bytes - std::min(bytes, hole_bytes_ - kept_bytes + PageBytes()), begin + bytes});
  }
}

// A huge page is asked for once blocks have reached its end, so it costs no more memory.
void Pool::UseHugePages(Span block) {
  const Span reached = Span{block.begin - (kHugePage - 1), block.end}.Pages(kHugePage);
  Cut(small_paged_, reached, [](Span pages) {
    Advise(pages, MADV_HUGEPAGE);
    // Earlier blocks may have touched a part of the first.
    Advise({pages.begin, std::min(pages.end, pages.begin + kHugePage)}, kCollapse);
  });
}

void Pool::StartSweeper() {
  constexpr size_t kStackBytes = size_t{1} << 20;
  const auto sweep = [](void* /*unused*/) -> void* {
    pthread_setname_np(pthread_self(), "sotd-pool");
    do {
      std::this_thread::sleep_for(kSweepPeriod);
    } while (Instance().Sweep());
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // The thread inherits a mask that leaves the job's signals to the job's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  has_sweeper_ = pthread_create(&thread, &attributes, sweep, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (!has_sweeper_) UnmapHolesBeyond(0);
}

bool Pool::Sweep() {
  const std::scoped_lock lock(mutex_);
  // A pool at work keeps some addresses, so that the blocks of a steady step keep their places.
  size_t spare_bytes = was_used_ ? kUsualArena : 0;
  for (const auto& [begin, end] : std::exchange(stale_, {})) {
    if (const Span span = {begin, end}; span.size() <= spare_bytes) {
      spare_bytes -= span.size();
      Advise(span.Pages(PageBytes()), MADV_DONTNEED);
    } else {
      Unmap(span);
    }
  }
  UnmapHolesBeyond(HoleAllowance());
  for (const auto& [begin, end] : holes_) {
    if (!Span{begin, end}.Pages(PageBytes()).empty()) stale_.emplace(begin, end);
  }
  has_sweeper_ = std::exchange(was_used_, false) || !stale_.empty();
  return has_sweeper_;
}

}  // namespace sotd::native
