#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/access.h"
#include "sotd/v1/service.pb.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace sotd::server {

struct Snapshot {
  v1::StatsReply daemon;
  std::vector<v1::StatsReply> tenants;
};

// Serves /metrics. Each scrape is made of the replies of the Stats RPC, so the two always agree.
// Labels come from fixed sets and from the tenants, never from a request's text.
class MetricsEndpoint {
 public:
  // Unless `access` is open, a scraper's password must be the token of a `* monitor`. `access` must
  // outlive the endpoint, and `take_snapshot` is called on its threads.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const std::string& address, const Access& access, std::function<Snapshot()> take_snapshot);
  MetricsEndpoint(const MetricsEndpoint&) = delete;
  MetricsEndpoint& operator=(const MetricsEndpoint&) = delete;
  ~MetricsEndpoint();

  int port() const { return port_; }

 private:
  MetricsEndpoint();

  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  int port_ = 0;
};

}  // namespace sotd::server
