#include "server/config/flag_sources.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/config/text_file.h"

namespace sotd::server {
namespace {

using Flags = std::map<std::string, absl::CommandLineFlag*>;

absl::Status SetFlag(absl::CommandLineFlag& flag, absl::string_view text) {
  // Workers know these words too, and share a variable with the daemon.
  const bool is_switch = flag.DefaultValue() == "false";
  if (is_switch && absl::EqualsIgnoreCase(text, "on")) text = "true";
  if (is_switch && absl::EqualsIgnoreCase(text, "off")) text = "false";
  std::string error;
  return flag.ParseFrom(text, &error) ? absl::OkStatus() : absl::InvalidArgumentError(error);
}

absl::Status ReadFlagLine(absl::string_view line, const Flags& flags, std::set<std::string>& seen) {
  const size_t equals = line.find('=');
  if (equals == line.npos) return absl::InvalidArgumentError("a line is NAME = VALUE");
  const std::string name = absl::StrReplaceAll(
      absl::StripPrefix(absl::StripAsciiWhitespace(line.substr(0, equals)), "--"), {{"-", "_"}});
  const auto flag = flags.find(name);
  if (flag == flags.end() || name == "config") {
    return absl::InvalidArgumentError("there is no setting " + Printable(name, 30));
  }
  if (!seen.insert(name).second) return absl::InvalidArgumentError(name + " is set twice");
  absl::string_view value = absl::StripAsciiWhitespace(line.substr(equals + 1));
  if (value.size() > 1 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'')) {
    value = value.substr(1, value.size() - 2);
  }
  return SetFlag(*flag->second, value);
}

absl::Status ReadFlagFile(const std::string& path, const Flags& flags) {
  const absl::StatusOr<std::vector<TextLine>> lines = ReadTextLines(path);
  RETURN_IF_ERROR(WithSource("--config", lines.status()));
  std::set<std::string> seen;
  for (const TextLine& line : *lines) {
    RETURN_IF_ERROR(
        WithSource(absl::StrCat(path, ":", line.number), ReadFlagLine(line.text, flags, seen)));
  }
  return absl::OkStatus();
}

absl::Status ReadEnvironmentAndArguments(std::vector<std::string>& arguments, const Flags& flags) {
  for (const auto& [name, flag] : flags) {
    const std::string variable = absl::StrCat("SOTD_", absl::AsciiStrToUpper(name));
    const char* text = std::getenv(variable.c_str());
    if (text != nullptr && *text != '\0')
      RETURN_IF_ERROR(WithSource(variable, SetFlag(*flag, text)));
  }
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  const std::vector<char*> rest = absl::ParseCommandLine(std::ssize(pointers), pointers.data());
  if (rest.size() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("unexpected argument ", rest[1]));
}

}  // namespace

absl::Status ReadFlags(std::vector<std::string> arguments,
                       const std::function<bool(absl::string_view file)>& is_ours) {
  for (std::string& argument : arguments) {
    if (!argument.starts_with("--")) continue;
    std::replace(argument.begin() + 2, std::ranges::find(argument, '='), '-', '_');
  }
  Flags flags;
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (is_ours(flag->Filename())) flags.emplace(name, flag);
  }
  // Once to learn of the file, and once more to override it.
  RETURN_IF_ERROR(ReadEnvironmentAndArguments(arguments, flags));
  const std::string file = flags.at("config")->CurrentValue();
  if (file.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(ReadFlagFile(file, flags));
  return ReadEnvironmentAndArguments(arguments, flags);
}

}  // namespace sotd::server
