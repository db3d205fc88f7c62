#pragma once

// The two places that a translation gets knowledge from.

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace sotd {
namespace v1 {
class Answers;
class Questions;
}  // namespace v1

// The process that made the call. Each Ask is a round trip.
class Worker {
 public:
  virtual ~Worker() = default;
  virtual absl::StatusOr<v1::Answers> Ask(const v1::Questions& questions) = 0;
  // Fails once nobody wants the result. It costs no round trip.
  virtual absl::Status CheckPresent() { return absl::OkStatus(); }
};

// Results that earlier translations in the same environment stored. It may forget anything.
class Memo {
 public:
  enum class Shelf { kCode, kResume, kInference };

  virtual ~Memo() = default;
  virtual std::optional<std::string> Find(Shelf shelf, const std::string& key) = 0;
  virtual void Put(Shelf shelf, const std::string& key, std::string bytes) = 0;
};

}  // namespace sotd
