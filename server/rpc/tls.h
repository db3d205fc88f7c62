#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "absl/status/status.h"
#include "server/config/settings.h"

namespace sotd::server {

// gRPC would start with files that it cannot use, and then fail every handshake.
absl::Status CheckTlsFiles(const Settings::Tls& files);

// They read the files again every second.
std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const Settings::Tls& files);

}  // namespace sotd::server
