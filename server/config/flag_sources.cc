#include "server/config/flag_sources.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/config/text_file.h"
#include "server/host/home.h"

namespace sotd::server {
namespace {

using Flags = std::map<std::string, absl::CommandLineFlag*>;

// Text that was copied from a web page may have no-break spaces.
absl::string_view Stripped(absl::string_view text) {
  constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

absl::string_view Unquoted(absl::string_view text) {
  text = Stripped(text);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? Stripped(text.substr(1, text.size() - 2)) : text;
}

// In Abseil's spelling. Workers know these words too, and share some variables with the daemon.
std::string Respelled(const absl::CommandLineFlag& flag, absl::string_view text) {
  std::string word = absl::AsciiStrToLower(text);
  if (word == "off" || word == "no" || word == "false") return "0";
  if (word == "on" && flag.DefaultValue() == "false") return "1";
  const bool has_unit = absl::ascii_isalpha(word.back());
  if (has_unit) std::erase(word, ' ');
  return word;
}

absl::Status SetFlag(absl::CommandLineFlag& flag, absl::string_view text) {
  std::string error;
  std::string ignored;
  if (text.empty() || flag.ParseFrom(text, &error) ||
      flag.ParseFrom(Respelled(flag, text), &ignored)) {
    return absl::OkStatus();
  }
  const bool is_time = flag.ParseFrom("1s", &ignored);
  return absl::InvalidArgumentError(Printable(error) +
                                    (is_time ? "; a time needs its unit, as in 10s or 5m" : ""));
}

absl::Status ReadFlagLine(absl::string_view line, const Flags& flags, std::set<std::string>& seen) {
  const size_t equals = line.find('=');
  if (equals == line.npos) return absl::InvalidArgumentError("a line is NAME = VALUE");
  const std::string word = absl::AsciiStrToLower(Stripped(line.substr(0, equals)));
  const std::string name = absl::StrReplaceAll(absl::StripPrefix(word, "--"), {{"-", "_"}});
  const auto flag = flags.find(name);
  if (flag == flags.end() || name == "config") {
    return absl::InvalidArgumentError("there is no setting " + Printable(name, 30));
  }
  if (!seen.insert(name).second) return absl::InvalidArgumentError(name + " is set twice");
  return SetFlag(*flag->second, Unquoted(line.substr(equals + 1)));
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
    RETURN_IF_ERROR(WithSource(variable, SetFlag(*flag, ReadVariable(variable))));
  }
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  const std::vector<char*> rest = absl::ParseCommandLine(std::ssize(pointers), pointers.data());
  if (rest.size() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("unexpected argument ", rest[1]));
}

}  // namespace

std::string ReadVariable(const std::string& name) {
  const char* text = std::getenv(name.c_str());
  return text == nullptr ? "" : std::string(Unquoted(text));
}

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
  RETURN_IF_ERROR(ReadFlagFile(ExpandTilde(file).value_or(file), flags));
  return ReadEnvironmentAndArguments(arguments, flags);
}

}  // namespace sotd::server
