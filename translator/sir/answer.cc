#include "translator/sir/answer.h"

#include "base/status_macros.h"
#include "sotd/v1/sir.pb.h"
#include "translator/sir/analysis/context.h"

namespace sotd::sir {
namespace {

// Whether the pattern names the tensors in order, and holds nothing else but None.
bool CountsTensors(const Argument& pattern, size_t& count) {
  if (pattern.is_value()) return pattern.value == count++;
  for (const Argument& item : pattern.items) {
    if (!CountsTensors(item, count)) return false;
  }
  return pattern.is_sequence() || pattern.is_none();
}

}  // namespace

absl::StatusOr<Answer> Answer::FromProto(const v1::InferenceResult& proto) {
  if (proto.outcome() == v1::InferenceResult::WOULD_RAISE) return WouldRaise(proto.detail());
  if (proto.outcome() != v1::InferenceResult::INFERRED) return NotSupported(proto.detail());
  Answer answer{.result = Argument::FromProto(proto.result()),
                .returned = {proto.returned().begin(), proto.returned().end()},
                .writes = {proto.writes().begin(), proto.writes().end()}};
  for (const v1::TensorMeta& tensor : proto.tensors()) {
    ASSIGN_OR_RETURN(answer.tensors.emplace_back(), TensorMeta::FromProto(tensor));
  }
  for (const v1::InferenceResult::Values& each : proto.reaches())
    answer.reaches.emplace_back(each.values().begin(), each.values().end());
  for (const v1::InferenceResult::Values& each : proto.unknown_axes())
    answer.unknown_axes.emplace_back(each.values().begin(), each.values().end());
  answer.returned.resize(answer.tensors.size(), -1);
  size_t count = 0;
  if (CountsTensors(answer.result, count) && count == answer.tensors.size()) return answer;
  return absl::InvalidArgumentError("a malformed inference");
}

void Answer::ToProto(v1::InferenceResult* proto) const {
  proto->set_outcome(v1::InferenceResult::INFERRED);
  result.ToProto(proto->mutable_result());
  for (const TensorMeta& tensor : tensors) tensor.ToProto(proto->add_tensors());
  proto->mutable_returned()->Add(returned.begin(), returned.end());
  proto->mutable_writes()->Add(writes.begin(), writes.end());
  for (const std::vector<uint32_t>& each : reaches)
    proto->add_reaches()->mutable_values()->Add(each.begin(), each.end());
  for (const std::vector<uint32_t>& each : unknown_axes)
    proto->add_unknown_axes()->mutable_values()->Add(each.begin(), each.end());
}

}  // namespace sotd::sir
