#pragma once

// What one request may ask of the daemon. Each is far above what the largest models need.

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace sotd::server {

inline constexpr int kMaxMessageBytes = 64 << 20;
inline constexpr size_t kMaxStartBytes = 1 << 20;
inline constexpr size_t kMaxCodeBytes = 4 << 20;
// For one translation, over all of its answers.
inline constexpr size_t kMaxAnswerBytes = size_t{256} << 20;
inline constexpr size_t kMaxFacts = 8'000'000;
inline constexpr size_t kMaxRoundTrips = 100'000;

// Past this, an entry forgets its oldest variant.
inline constexpr int kMaxVariants = 32;
inline constexpr size_t kMaxQueuedCompilations = 256;
inline constexpr size_t kMaxTenants = 1024;

inline absl::Status CheckLimit(size_t amount, size_t limit, const char* what) {
  if (amount <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the request has %d %s, and the limit is %d", amount, what, limit));
}

}  // namespace sotd::server
