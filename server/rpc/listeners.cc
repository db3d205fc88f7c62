#include "server/rpc/listeners.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "grpc/health/v1/health.pb.h"
#include "server/limits.h"
#include "server/rpc/tls.h"

namespace sotd::server {
namespace {

constexpr int kIdleThreads = 16;         // With fewer, gRPC starts a thread for most calls.
constexpr int64_t kSpareThreads = 1024;  // For Stats, reflection and refusals.

// An address may have left the port to the system.
std::string WithPort(const std::string& address, int port) {
  return address.empty() ? "" : absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
}

void SetLimits(const Settings& settings, grpc::ServerBuilder& builder) {
  const int64_t threads = std::min<int64_t>(settings.max_streams + kSpareThreads, 1 << 20);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes)
      .SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kIdleThreads)
      .SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(static_cast<int>(threads)))
      .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 100)
      .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 30'000)
      .AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 30'000)
      .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a port that is taken would be shared.
}

}  // namespace

absl::StatusOr<Listeners> Listeners::Start(const Settings& settings, const std::string& socket,
                                           const Access& access, Service& service) {
  Listeners listeners;
  if (!settings.metrics_address.empty()) {
    ASSIGN_OR_RETURN(listeners.metrics,
                     MetricsEndpoint::Start(settings.metrics_address, access, [&service] {
                       return service.reporter().TakeSnapshot();
                     }));
  }
  grpc::EnableDefaultHealthCheckService(true);
  grpc::health::v1::HealthCheckRequest::descriptor();  // Links it in, for reflection.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  SetLimits(settings, builder);
  int port = 0;
  if (!settings.tcp_address.empty()) {
    builder.AddListeningPort(
        settings.tcp_address,
        settings.tls ? TlsCredentials(*settings.tls) : grpc::InsecureServerCredentials(), &port);
  }
  builder.AddListeningPort(socket, grpc::InsecureServerCredentials());
  listeners.rpcs = builder.RegisterService(&service).BuildAndStart();
  if (listeners.rpcs == nullptr) {
    const bool is_tcp = port == 0 && !settings.tcp_address.empty();
    return absl::UnavailableError("--listen: cannot listen at " +
                                  (is_tcp ? settings.tcp_address : settings.socket.string()));
  }
  listeners.rpcs->GetHealthCheckService()->SetServingStatus(v1::Daemon::service_full_name(), true);

  const std::string tcp = WithPort(settings.tcp_address, port);
  const std::string metrics =
      WithPort(settings.metrics_address, listeners.metrics ? listeners.metrics->port() : 0);
  service.reporter().SetAddresses(tcp, metrics);
  if (settings.tls.has_value()) {
    spdlog::info("serving TLS at {}", tcp);
  } else if (!tcp.empty()) {
    spdlog::warn(
        "serving plain TCP at {}: the network can read and alter the code that workers run", tcp);
  }
  if (!metrics.empty()) spdlog::info("serving metrics at http://{}/metrics", metrics);
  return listeners;
}

}  // namespace sotd::server
