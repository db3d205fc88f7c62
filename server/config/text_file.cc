#include "server/config/text_file.h"

#include <fcntl.h>

#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/host/descriptor.h"

namespace sotd::server {
namespace {

constexpr size_t kLargestTextFile = 16 << 20;

absl::StatusOr<std::string> ReadWhole(const std::filesystem::path& path) {
  const auto failure = [&](const char* reason) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read ", path.string(), ": ", reason));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.ok()) return failure(std::strerror(errno));
  std::string contents;
  std::array<char, 4096> block{};
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0) return failure(std::strerror(errno));
    contents.append(block.data(), size);
    if (contents.size() > kLargestTextFile) return failure("it is larger than 16 MiB");
  }
  if (contents.find('\0') != std::string::npos) return failure("it is not text in UTF-8");
  return std::string(absl::StripPrefix(contents, "\xEF\xBB\xBF"));
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(std::string contents, ReadWhole(path));
  absl::StripAsciiWhitespace(&contents);
  return contents;
}

absl::StatusOr<std::vector<TextLine>> ReadTextLines(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string contents, ReadWhole(path));
  std::vector<TextLine> lines;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(contents, '\n')) {
    ++number;
    // A comment would swallow the lines that follow it.
    if (absl::StrContains(absl::StripAsciiWhitespace(line), '\r')) {
      return absl::InvalidArgumentError(path.string() + " must end its lines with LF or CRLF");
    }
    size_t end = line.find('#');
    while (end != line.npos && end > 0 && !absl::ascii_isspace(line[end - 1])) {
      end = line.find('#', end + 1);
    }
    line = absl::StripAsciiWhitespace(line.substr(0, end));
    if (!line.empty()) lines.push_back({number, std::string(line)});
  }
  return lines;
}

}  // namespace sotd::server
