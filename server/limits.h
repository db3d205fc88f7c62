#pragma once

// What one request may ask of the daemon. Each is far above what the largest models need.

#include <cstddef>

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

}  // namespace sotd::server
