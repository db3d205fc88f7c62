#include "server/work/remote_worker.h"

#include <string>
#include <utility>

#include "base/status_macros.h"
#include "server/limits.h"

namespace sotd::server {

absl::StatusOr<v1::Answers> RemoteWorker::Ask(const v1::Questions& questions) {
  // A failure is final, whatever the simulator makes of it.
  RETURN_IF_ERROR(status_);
  lease_.SetBlocked(true);
  absl::StatusOr<v1::Answers> answers = Exchange(questions);
  lease_.SetBlocked(false);
  status_ = answers.status();
  return answers;
}

absl::Status RemoteWorker::CheckPresent() {
  status_.Update(peer_.CheckPresent());
  return status_;
}

absl::StatusOr<v1::Answers> RemoteWorker::Exchange(const v1::Questions& questions) {
  RETURN_IF_ERROR(CheckLimit(++round_trips_, kMaxRoundTrips, "round trips"));
  v1::TranslateReply reply;
  *reply.mutable_questions() = questions;
  RETURN_IF_ERROR(peer_.Send(reply));
  ASSIGN_OR_RETURN(v1::TranslateRequest request, peer_.Receive());
  if (!request.has_answers()) return absl::InvalidArgumentError("questions need answers");
  v1::Answers& answers = *request.mutable_answers();
  facts_ += answers.results_size() + answers.edges_size() / 4 + answers.constants_size();
  bytes_ += answers.ByteSizeLong();
  RETURN_IF_ERROR(CheckLimit(facts_, kMaxFacts, "facts"));
  RETURN_IF_ERROR(CheckLimit(bytes_, kMaxAnswerBytes, "bytes of answers"));
  for (const std::string& code : answers.code()) {
    RETURN_IF_ERROR(CheckLimit(code.size(), kMaxCodeBytes, "bytes in one code object"));
  }
  return std::move(answers);
}

}  // namespace sotd::server
