#pragma once

// Every reason why a simulation stops early. The codes are stable: users search for them.

#include <cstdint>
#include <string_view>

namespace sotd::simulator {

// X(name, code, whether the whole call falls back, meaning)
#define SOTD_REASONS(X)                                                                            \
  X(kBranchOnTensor, "branch-on-tensor", false, "A condition depends on a tensor's data.")         \
  X(kTensorData, "tensor-data", false, "Python reads a tensor's data.")                            \
  X(kShapeFromData, "shape-from-data", false, "The shape of an op's result depends on data.")      \
  X(kUnsupportedOp, "unsupported-op", false,                                                       \
    "A Paddle op, or this use of it, cannot enter a graph.")                                       \
  X(kNativeCall, "native-call", false, "A native function, or this use of it, has no model.")      \
  X(kRaises, "raises", false, "The instruction raises, and the interpreter makes the exception.")  \
  X(kOpaqueIterator, "opaque-iterator", false, "A loop advances an iterator that exists already.") \
  X(kLiveObject, "live-object", false, "A generator, iterator or exception outlives the graph.")   \
  X(kIdentity, "identity", false, "The result depends on an object's address or lifetime.")        \
  X(kHashing, "hashing", false, "The result depends on hash order, or on a key's own `__eq__`.")   \
  X(kImport, "import", false, "A module is not loaded yet.")                                       \
  X(kUnsupportedCode, "unsupported-code", false,                                                   \
    "Class bodies, `except*` and coroutines are not simulated.")                                   \
  X(kRequestedBreak, "requested-break", false, "`psdb.breakgraph()`.")                             \
  X(kDebugger, "debugger", false,                                                                  \
    "A breakpoint. The rest of its function runs in the interpreter.")                             \
  X(kRequestedFallback, "requested-fallback", true, "`psdb.fallback()`.")                          \
  X(kBudget, "budget", true, "The simulation passed a limit on steps, depth or facts.")

enum class Reason : uint8_t {
#define SOTD_REASON_NAME(name, code, falls_back, meaning) name,
  SOTD_REASONS(SOTD_REASON_NAME)
#undef SOTD_REASON_NAME
};

struct ReasonInfo {
  std::string_view code;
  bool falls_back;
};

inline constexpr ReasonInfo kReasons[] = {
#define SOTD_REASON_INFO(name, code, falls_back, meaning) {code, falls_back},
    SOTD_REASONS(SOTD_REASON_INFO)
#undef SOTD_REASON_INFO
};

constexpr const ReasonInfo& InfoOf(Reason reason) { return kReasons[static_cast<int>(reason)]; }

}  // namespace sotd::simulator
