#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "client_py/native/facts/reads.h"

namespace sotd::native {

// The cache lines that the steps of one check touched, to prefetch them in later ones.
//
// Each read waits for the one that found its operand. Once a model's objects outgrow the cache,
// those waits would take most of the time. The lines are only hints, so stale ones do no harm.
class Footprint {
 public:
  void AddBytes(const void* start, size_t count);
  // Of a read from `object`. Runs no Python code.
  void AddRead(Read read, PyObject* object);
  void EndStep() { starts_.push_back(lines_.size()); }

  // None past the last step.
  std::span<const std::byte* const> LinesOf(size_t step) const;

 private:
  std::vector<const std::byte*> lines_;
  std::vector<size_t> starts_ = {0};                // Of each step's lines.
  std::array<const std::byte*, 1024> recent_ = {};  // By their addresses, to add each line once.
};

}  // namespace sotd::native
