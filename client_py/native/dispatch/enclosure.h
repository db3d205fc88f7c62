#pragma once

#include <cstdint>
#include <utility>

namespace sotd::native {

// What the code that this thread is running was called from. It tells an interceptor whether its
// call is an outermost one.
class Enclosure {
 public:
  enum class Kind : uint8_t {
    kNone,
    kWatched,   // A plain call that may yet be captured.
    kCaptured,  // A captured call, at one of its breaks.
  };

  explicit Enclosure(Kind kind) : outer_(std::exchange(current_, {kind, ++count_})) {}
  Enclosure(const Enclosure&) = delete;
  Enclosure& operator=(const Enclosure&) = delete;
  ~Enclosure() { current_ = outer_; }

  static Kind Current() { return current_.kind; }
  // Tells the innermost one from all others, on any thread.
  static uint64_t CurrentNumber() { return current_.number; }
  Kind outer() const { return outer_.kind; }

 private:
  struct State {
    Kind kind;
    uint64_t number;
  };

  static inline uint64_t count_ = 0;  // The GIL guards it.
  static inline thread_local State current_ = {Kind::kNone, 0};
  State outer_;
};

}  // namespace sotd::native
