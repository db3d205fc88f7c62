#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "cache/flights.h"
#include "server/work/peer.h"
#include "sotd/v1/service.pb.h"
#include "translator/pycode/translate.h"

namespace sotd::server {

using TranslatePeer = Peer<v1::TranslateRequest, v1::TranslateReply>;

// The worker as the simulator sees it. It holds one translation to its limits.
class RemoteWorker final : public Worker {
 public:
  RemoteWorker(TranslatePeer& peer, cache::Flights::Lease& lease) : peer_(peer), lease_(lease) {}

  absl::StatusOr<v1::Answers> Ask(const v1::Questions& questions) override;
  absl::Status CheckPresent() override;

  const absl::Status& status() const { return status_; }
  size_t round_trips() const { return round_trips_; }

 private:
  absl::StatusOr<v1::Answers> Exchange(const v1::Questions& questions);

  TranslatePeer& peer_;
  cache::Flights::Lease& lease_;
  absl::Status status_;
  size_t round_trips_ = 0;
  size_t facts_ = 0;
  size_t bytes_ = 0;
};

}  // namespace sotd::server
