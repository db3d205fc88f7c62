#pragma once

#include <memory>
#include <vector>

#include "client_py/native/facts/pinning/fast_path.h"

namespace sotd::native {

// Checks guards through a fast path where it can, and decides when to make a new one. Its answers
// are those of the portable check. Needs the GIL, and may be entered again while a guard runs
// Python.
class PinnedGuards {
 public:
  // `guards` holds a Guards. `wanted` are the nodes whose values the caller needs.
  PinnedGuards(Ref guards, std::vector<size_t> wanted);

  bool Check(Objects roots, Findings& found);

  // How many nodes the latest successful check had to read.
  size_t unpinned_count() const { return unpinned_count_; }

 private:
  Guards& guards() const;
  void Pin(Objects roots);

  Ref guards_;
  std::vector<size_t> wanted_;
  std::shared_ptr<FastPath> fast_path_;
  std::vector<NodeProfile> profiles_;
  size_t unpinned_count_ = 0;
  // Successes since the fast path was made, through it and without it.
  int64_t quick_hits_ = 0;
  int64_t slow_hits_ = 0;
};

}  // namespace sotd::native
