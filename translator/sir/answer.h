#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/sir/argument.h"
#include "translator/sir/meta.h"

namespace sotd::v1 {
class InferenceResult;
}

namespace sotd::sir {

// What the worker's Paddle told of a call; see InferenceResult in sir.proto.
struct Answer {
  Argument result;
  std::vector<TensorMeta> tensors;
  std::vector<int32_t> returned;
  std::vector<uint32_t> writes;
  std::vector<std::vector<uint32_t>> reaches;
  std::vector<std::vector<uint32_t>> unknown_axes;

  // Fails with the worker's refusal, if that is what it holds. Its sizes have no hints.
  static absl::StatusOr<Answer> FromProto(const v1::InferenceResult& proto);
  void ToProto(v1::InferenceResult* proto) const;
};

}  // namespace sotd::sir
