#pragma once

// Every reason why a simulation stops early. The codes are stable; docs/breaks.md explains each.

#include <cstdint>
#include <string_view>

namespace sotd::simulator {

// X(name, code, whether the whole call falls back)
#define SOTD_REASONS(X)                             \
  X(kBranchOnTensor, "branch-on-tensor", false)     \
  X(kTensorData, "tensor-data", false)              \
  X(kShapeFromData, "shape-from-data", false)       \
  X(kUnsupportedOp, "unsupported-op", false)        \
  X(kNativeCall, "native-call", false)              \
  X(kRaises, "raises", false)                       \
  X(kOpaqueIterator, "opaque-iterator", false)      \
  X(kLiveObject, "live-object", false)              \
  X(kIdentity, "identity", false)                   \
  X(kHashing, "hashing", false)                     \
  X(kImport, "import", false)                       \
  X(kUnsupportedCode, "unsupported-code", false)    \
  X(kRequestedBreak, "requested-break", false)      \
  X(kDebugger, "debugger", false)                   \
  X(kRequestedFallback, "requested-fallback", true) \
  X(kBudget, "budget", true)

enum class Reason : uint8_t {
#define SOTD_REASON_NAME(name, code, falls_back) name,
  SOTD_REASONS(SOTD_REASON_NAME)
#undef SOTD_REASON_NAME
};

struct ReasonInfo {
  std::string_view code;
  bool falls_back;
};

inline constexpr ReasonInfo kReasons[] = {
#define SOTD_REASON_INFO(name, code, falls_back) {code, falls_back},
    SOTD_REASONS(SOTD_REASON_INFO)
#undef SOTD_REASON_INFO
};

constexpr const ReasonInfo& InfoOf(Reason reason) { return kReasons[static_cast<int>(reason)]; }

}  // namespace sotd::simulator
