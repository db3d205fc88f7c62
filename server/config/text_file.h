#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace sotd::server {

// A small file that people write, without a byte order mark and the white space around it.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

struct TextLine {
  int number = 0;
  std::string text;
};

// Its lines that are not blank, without comments. One begins with a # at the start of a word.
absl::StatusOr<std::vector<TextLine>> ReadTextLines(const std::filesystem::path& path);

}  // namespace sotd::server
