#include "server/translations.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <memory>
#include <set>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "server/limits.h"

namespace sotd::server {
namespace {

// How often a waiter looks whether its own worker has left, or the leader's has stalled.
constexpr std::chrono::milliseconds kLookInterval(100);

absl::Status CheckLimit(size_t amount, size_t limit, const char* what) {
  if (amount <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the request has %d %s, and the limit is %d", amount, what, limit));
}

// The worker as the simulator sees it.
class RemoteWorker final : public Worker {
 public:
  RemoteWorker(TranslatePeer& peer, cache::Flights::Lease& lease) : peer_(peer), lease_(lease) {}

  absl::StatusOr<v1::Answers> Ask(const v1::Questions& questions) override {
    // A failure is final, whatever the simulator makes of it.
    RETURN_IF_ERROR(status_);
    lease_.SetBlocked(true);
    absl::StatusOr<v1::Answers> answers = Exchange(questions);
    lease_.SetBlocked(false);
    status_ = answers.status();
    return answers;
  }

  const absl::Status& status() const { return status_; }
  size_t round_trips() const { return round_trips_; }

 private:
  absl::StatusOr<v1::Answers> Exchange(const v1::Questions& questions) {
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

  TranslatePeer& peer_;
  cache::Flights::Lease& lease_;
  absl::Status status_;
  size_t round_trips_ = 0;
  size_t facts_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status Translations::Serve(TranslatePeer& peer) {
  ASSIGN_OR_RETURN(const v1::TranslateRequest request, peer.Receive());
  const v1::TranslateRequest::Start& start = request.start();
  if (start.entry().kind_case() == v1::Entry::KIND_NOT_SET) {
    return absl::InvalidArgumentError("a translation must start with a call or a continuation");
  }
  RETURN_IF_ERROR(CheckLimit(start.ByteSizeLong(), kMaxStartBytes, "bytes in its first message"));
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(start.client(), library_));
  const Digest frame = catalog.FrameId(start.entry());

  // The cache is searched once more under the lease, since the last leader may have just finished.
  std::set<Digest> seen(start.held().begin(), start.held().end());
  std::unique_ptr<cache::Flights::Lease> lease;
  while (true) {
    v1::TranslateReply::Offer offer = catalog.Offer(frame, seen);
    if (!offer.bundles().empty()) {
      lease.reset();
      for (const v1::Bundle& bundle : offer.bundles()) seen.insert(bundle.digest());
      ASSIGN_OR_RETURN(const bool accepted, MakeOffer(std::move(offer), peer));
      if (accepted) return absl::OkStatus();
    } else if (lease == nullptr) {
      RETURN_IF_ERROR(peer.CheckPresent());
      lease = flights_.Lead(frame, kLookInterval);
    } else {
      break;
    }
  }

  ++library_.counters.frame.misses;
  const spdlog::stopwatch stopwatch;
  RemoteWorker worker(peer, *lease);
  const absl::StatusOr<Translation> translation = translator_(
      start.client().environment(), start.entry(), catalog.Variants(frame), worker, catalog);
  RETURN_IF_ERROR(worker.status());
  RETURN_IF_ERROR(translation.status());
  v1::TranslateReply reply;
  *reply.mutable_translated() = catalog.Add(frame, *translation);
  lease.reset();
  ++library_.counters.translations;
  spdlog::info("translated frame {:.12} in {:.3f} s and {} round trips", Hex(frame),
               stopwatch.elapsed().count(), worker.round_trips());
  reply.set_store_problem(library_.store.health().problem);
  return peer.Send(reply);
}

absl::StatusOr<bool> Translations::MakeOffer(v1::TranslateReply::Offer offer, TranslatePeer& peer) {
  v1::TranslateReply reply;
  *reply.mutable_offer() = std::move(offer);
  reply.set_store_problem(library_.store.health().problem);
  // The worker does not say which variant it takes, so the first stands for all in the counters.
  const bool has_graph = !reply.offer().bundles(0).replay_plan().empty();
  const bool has_its_plan = !reply.offer().bundles(0).compilable();
  // A write can be reported as failed when the worker has read it and hung up at once.
  peer.Send(reply).IgnoreError();
  reply.Clear();
  if (const absl::StatusOr<v1::TranslateRequest> request = peer.Receive(); request.ok()) {
    if (request->has_rejection()) return false;
    return absl::InvalidArgumentError("an offer must be taken or rejected");
  }
  ++library_.counters.frame.hits;
  if (has_graph) library_.counters.sir.Count(has_its_plan);
  return true;
}

}  // namespace sotd::server
