#pragma once

#include <filesystem>

#include "server/config/settings.h"

namespace sotd::server {

// Sends spdlog's and gRPC's lines to a rotated file in the home, or else beside the socket, and to
// stderr unless the daemon is detached. Returns the file's path.
std::filesystem::path StartLogging(const Settings& settings);

}  // namespace sotd::server
