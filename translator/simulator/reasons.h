#pragma once

// Every reason why a simulation stops early. The codes are stable. After a change here, run
// `python -m tests.docs.reasons`, which writes the table of docs/users/breaks.md.

#include <cstdint>
#include <string_view>

namespace sotd::simulator {

// X(name, code, whether the whole call falls back, what it means, what helps)
#define SOTD_REASONS(X)                                                                            \
  X(kBranchOnTensor, "branch-on-tensor", false, "A condition depends on a tensor's data.",         \
    "Compute both sides, and choose with `paddle.where`.")                                         \
  X(kTensorData, "tensor-data", false,                                                             \
    "Python reads a tensor's data: `.item()`, `.numpy()`, `float()`, printing.",                   \
    "Return the tensor, and read it after the call.")                                              \
  X(kShapeFromData, "shape-from-data", false, "Python uses a size that depends on data.",          \
    "Keep the shape fixed, and mask what is not wanted.")                                          \
  X(kUnsupportedOp, "unsupported-op", false,                                                       \
    "A Paddle op, or this use of it, cannot enter a graph.",                                       \
    "Move it to the start or the end of the function, where it splits nothing.")                   \
  X(kNativeCall, "native-call", false, "A function that is written in C has no model.",            \
    "Call it before the captured function, and pass its result in.")                               \
  X(kNativeArguments, "native-call", false,                                                        \
    "A built-in has a model, but not for these arguments.",                                        \
    "Give it plain numbers, strings, lists or tuples, or call it before the captured function.")   \
  X(kNativeDraw, "native-call", false, "A draw of `random` or `numpy.random` cannot be foreseen.", \
    "Draw with Paddle, as by `paddle.rand` or `paddle.randperm`, or draw first and pass it in.")   \
  X(kNativeArray, "native-call", false, "NumPy changes an array, or computes what sotd cannot.",   \
    "Use Paddle's op of that name on a tensor, or make the array once, outside.")                  \
  X(kNativeOutput, "native-call", false,                                                           \
    "Printing, logging or a warning cannot wait for the graph.",                                   \
    "Return what is to be shown, and print or log it after the call.")                             \
  X(kNativeGradient, "native-call", false, "This use of autograd cannot enter a graph.",           \
    "Return the loss, and take or read its gradients after the call.")                             \
  X(kNativeReflection, "native-call", false,                                                       \
    "Code looks at frames or tracebacks, or changes a class.",                                     \
    "Name the variables that it needs, and set classes up before the first call.")                 \
  X(kPyLayer, "py-layer", false, "Only Paddle can record the backward of a `PyLayer`.",            \
    "Write it with ordinary ops, if their gradient will do.")                                      \
  X(kRecompute, "recompute", false,                                                                \
    "Only Paddle can run a block again in backward. The block itself is captured.",                \
    "Recompute fewer and larger blocks.")                                                          \
  X(kColdCache, "cold-cache", false, "An `lru_cache` has no result for these arguments yet.",      \
    "Nothing: the next call finds it, and is captured whole.")                                     \
  X(kRaises, "raises", false, "The instruction raises, and the interpreter makes the exception.",  \
    "If it is caught, test for the case instead.")                                                 \
  X(kOpaqueIterator, "opaque-iterator", false,                                                     \
    "A loop advances an iterator that existed before the call, or over a container that it "       \
    "changes after a break.",                                                                      \
    "Loop over a list that stays as it is.")                                                       \
  X(kGrowingLoop, "growing-loop", false,                                                           \
    "A long loop repeats its ops at new sizes, as decoding does. It breaks after each turn.",      \
    "Nothing: one graph serves all turns. `allow_breaks=False` allows it.")                        \
  X(kVaryingLoop, "varying-loop", false,                                                           \
    "A function fills a tensor of its own in a loop whose length varies. Python runs the call.",   \
    "Compute it from `paddle.arange`. `allow_breaks=False` allows this break.")                    \
  X(kLiveObject, "live-object", false,                                                             \
    "A generator, iterator or exception would outlive the graph. The break moves to where it is "  \
    "made.",                                                                                       \
    "Make a list instead.")                                                                        \
  X(kIdentity, "identity", false,                                                                  \
    "The result depends on an address, or on when a finalizer runs.",                              \
    "Compare objects with `is`, and not by `id()`.")                                               \
  X(kHashing, "hashing", false,                                                                    \
    "The result depends on the order of a set, or on a key's own `__eq__`.",                       \
    "Use `sorted()`, or a dict with plain keys.")                                                  \
  X(kImport, "import", false, "A module is not loaded yet.", "Import it before the first call.")   \
  X(kUnsupportedCode, "unsupported-code", false,                                                   \
    "`except*`, coroutines, and classes with a metaclass, hooks or slots are not simulated.",      \
    "Move it out of the captured function.")                                                       \
  X(kRequestedBreak, "requested-break", false,                                                     \
    "`psdb.breakgraph()` or `paddle.jit.marker.force_dynamic` asked for it.",                      \
    "Remove the request.")                                                                         \
  X(kDebugger, "debugger", false,                                                                  \
    "A breakpoint. The rest of its function runs in the interpreter.", "Remove the breakpoint.")   \
  X(kRequestedFallback, "requested-fallback", true, "`psdb.fallback()` asked for it.",             \
    "Remove the request.")                                                                         \
  X(kFirstUse, "first-use", true, "An optimizer creates its state, as in its first step.",         \
    "Nothing: the next call finds the state, and is captured whole.")                              \
  X(kBudget, "budget", true,                                                                       \
    "One simulation passed 1,000,000 steps (an op is 20), 200 nested calls or containers, "        \
    "500,000 facts or 2,000 round trips. Each tensor that the call finds allows 500 more steps "   \
    "and one more round trip.",                                                                    \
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
