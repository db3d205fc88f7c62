#pragma once

// Which ops the worker may be asked about, and how. A trial runs the op's real kernel on made-up
// data in the user's process, so it must have no effect there and must not crash. The rules go by
// what Paddle declares of an op, so they also hold for ops that sotd has never heard of.

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "sotd/v1/sir.pb.h"

namespace sotd::sir {

// Refuses an op of which no call can be inferred, such as a collective.
absl::Status CheckInferable(const v1::Declaration& op);

// A trial and static inference, or only the latter. Refuses a call that needs an unsafe trial.
absl::StatusOr<v1::InferenceRequest::Method> SafeMethod(const v1::Declaration& op,
                                                        const v1::InferenceRequest& request,
                                                        bool is_under_amp);

// The request's tensors that the op is declared to update. A trial may leave them as they were.
std::vector<uint32_t> UpdatedTensors(const v1::Declaration& op,
                                     const v1::InferenceRequest& request);

}  // namespace sotd::sir
