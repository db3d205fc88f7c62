#pragma once

#include <string>

namespace sotd::server {

// The hex digits of this program's ELF build id.
std::string BuildId();

}  // namespace sotd::server
