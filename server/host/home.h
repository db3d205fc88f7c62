#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace sotd::server {

// With the user's folder for a leading ~, which only a shell expands. Nothing if there is none.
std::optional<std::filesystem::path> ExpandTilde(const std::string& path);

// Makes the folder if it can. Fails only if it is there and others could write to it.
absl::Status PrepareHome(const std::filesystem::path& home);

std::filesystem::path StorePath(const std::filesystem::path& home);
// That path, or why no store should be kept there.
absl::StatusOr<std::filesystem::path> UsableStorePath(const std::filesystem::path& home);

}  // namespace sotd::server
