#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/config/settings.h"
#include "server/rpc/access.h"
#include "server/rpc/metrics.h"
#include "server/rpc/service.h"

namespace sotd::server {

// The service on the socket and on TCP, with health and reflection; and the metrics.
struct Listeners {
  // `access` and `service` must outlive the listeners.
  static absl::StatusOr<Listeners> Start(const Settings& settings, const std::string& socket,
                                         const Access& access, Service& service);

  std::unique_ptr<grpc::Server> rpcs;
  std::unique_ptr<MetricsEndpoint> metrics;
};

}  // namespace sotd::server
