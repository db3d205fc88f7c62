#pragma once

// Every reason why a simulation stops early. The codes are stable. After a change here, run
// `python -m tests.docs.reasons`, which writes the table of docs/breaks.md.

#include <cstdint>
#include <string_view>

namespace sotd::simulator {

// X(name, code, whether the whole call falls back, what it means, what helps)
#define SOTD_REASONS(X)                                                                           \
  X(kBranchOnTensor, "branch-on-tensor", false, "A condition depends on a tensor's data.",        \
    "Compute both sides, and choose with `paddle.where`.")                                        \
  X(kTensorData, "tensor-data", false,                                                            \
    "Python reads a tensor's data: `.item()`, `.numpy()`, `float()`, printing.",                  \
    "Return the tensor, and read it after the call.")                                             \
  X(kShapeFromData, "shape-from-data", false, "The shape of an op's result depends on data.",     \
    "Keep the shape fixed, and mask what is not wanted.")                                         \
  X(kUnsupportedOp, "unsupported-op", false,                                                      \
    "A Paddle op, or this use of it, cannot enter a graph.",                                      \
    "Move it to the start or the end of the function, where it splits nothing.")                  \
  X(kNativeCall, "native-call", false, "A native function, or this use of it, has no model.",     \
    "Call it outside, and pass its result in.")                                                   \
  X(kRaises, "raises", false, "The instruction raises, and the interpreter makes the exception.", \
    "If it is caught, test for the case instead.")                                                \
  X(kOpaqueIterator, "opaque-iterator", false,                                                    \
    "A loop advances an iterator that existed before the graph, as after a break in its body.",   \
    "Remove that break, or loop over a list.")                                                    \
  X(kLiveObject, "live-object", false,                                                            \
    "A generator, iterator or exception would outlive the graph. The break moves to where it is " \
    "made.",                                                                                      \
    "Make a list instead.")                                                                       \
  X(kIdentity, "identity", false,                                                                 \
    "The result depends on an address, or on when an object with `__del__` is freed.",            \
    "Compare objects with `is`, and not by `id()`.")                                              \
  X(kHashing, "hashing", false,                                                                   \
    "The result depends on the order of a set, or on a key's own `__eq__`.",                      \
    "Use `sorted()`, or a dict with plain keys.")                                                 \
  X(kImport, "import", false, "A module is not loaded yet.", "Import it before the first call.")  \
  X(kUnsupportedCode, "unsupported-code", false,                                                  \
    "Class bodies, `except*` and coroutines are not simulated.",                                  \
    "Move it out of the captured function.")                                                      \
  X(kRequestedBreak, "requested-break", false,                                                    \
    "`psdb.breakgraph()` or `paddle.jit.marker.force_dynamic` asked for it.",                     \
    "Remove the request.")                                                                        \
  X(kDebugger, "debugger", false,                                                                 \
    "A breakpoint. The rest of its function runs in the interpreter.", "Remove the breakpoint.")  \
  X(kRequestedFallback, "requested-fallback", true, "`psdb.fallback()` asked for it.",            \
    "Remove the request.")                                                                        \
  X(kBudget, "budget", true,                                                                      \
    "One simulation passed 1,000,000 steps (an op is 20), 200 nested calls or containers, "       \
    "500,000 facts or 600 round trips.",                                                          \
    "Capture smaller functions, such as the body of a long loop.")

enum class Reason : uint8_t {
#define SOTD_REASON_NAME(name, ...) name,
  SOTD_REASONS(SOTD_REASON_NAME)
#undef SOTD_REASON_NAME
};

struct ReasonInfo {
  std::string_view code;
  bool falls_back;
  std::string_view hint;
};

inline constexpr ReasonInfo kReasons[] = {
#define SOTD_REASON_INFO(name, code, falls_back, meaning, hint) {code, falls_back, hint},
    SOTD_REASONS(SOTD_REASON_INFO)
#undef SOTD_REASON_INFO
};

constexpr const ReasonInfo& InfoOf(Reason reason) { return kReasons[static_cast<int>(reason)]; }

}  // namespace sotd::simulator
