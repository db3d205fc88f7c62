#pragma once

#include <cstddef>
#include <string_view>

namespace sotd::sir {

// Whether Paddle may pass an uninitialised tensor at that position, which the op leaves so. Such a
// tensor has no meta, so the graph takes an empty one of bytes in its place.
inline bool MayBeUninitialized(std::string_view callee, size_t position) {
  constexpr size_t kWorkspaceOfRnn = 4;
  return callee == "ops.rnn" && position == kWorkspaceOfRnn;
}

}  // namespace sotd::sir
