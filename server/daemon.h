#pragma once

#include "absl/status/status.h"
#include "server/config/settings.h"

namespace sotd::server {

// Serves until a signal, the Stop RPC, idleness or the loss of its socket, then drains.
//
// Must be called before any thread is started. To detach, it forks; the parent exits, and stderr
// is closed, once the socket is served, by this daemon or by another, or once start-up has failed.
absl::Status RunDaemon(const Settings& settings);

}  // namespace sotd::server
