#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace sotd::server {

// Puts a socket that listens at `address`, which is "[HOST]:PORT", in the place of the one with
// which this process listens on that port of 127.0.0.1. For a library that can only bind to IPv4,
// but accepts from any socket. Gives the new port.
absl::StatusOr<int> MoveListenerToIpv6(int loopback_port, const std::string& address);

}  // namespace sotd::server
