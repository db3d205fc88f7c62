#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "client_py/native/facts/guards.h"
#include "client_py/native/facts/pinning/survey.h"

namespace sotd::native {

// What a check of guards found.
struct Findings {
  std::vector<PyObject*> wanted;  // Borrowed from `values`. None stands for a node without one.
  std::vector<Ref> values;

  void Want(std::span<const size_t> positions);
};

// A survey's pins, and the nodes that they leave to check. The guards must outlive it.
class FastPath {
 public:
  enum class Verdict : uint8_t { kHit, kMiss, kStale };

  FastPath(const Guards& guards, Survey survey, std::span<const size_t> wanted);

  // If it is stale, only the portable check can tell.
  Verdict Check(Objects roots, Findings& found);

  size_t unpinned_count() const { return early_.size() + late_.size(); }

 private:
  // A check's values are those of `early_`, then `pinned_`, then those of `late_`.
  Guards early_;  // What needs nothing pinned, and calls nothing. Variants mostly differ here.
  Pins pins_;
  std::vector<PyObject*> pinned_;  // Only those that are used. They live while the pins hold.
  Guards late_;
  std::vector<size_t> wanted_;
  std::vector<Ref> kept_;
};

}  // namespace sotd::native
