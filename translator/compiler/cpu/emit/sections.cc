#include "translator/compiler/cpu/emit/sections.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace sotd::compiler {
namespace {

std::vector<std::string_view> WordsOf(std::string_view text) {
  const auto is_in_word = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  std::vector<std::string_view> words;
  for (const auto* end = text.begin(); end != text.end();) {
    const auto* begin = std::find_if(end, text.end(), is_in_word);
    end = std::find_if_not(begin, text.end(), is_in_word);
    if (begin != end) words.emplace_back(begin, end);
  }
  return words;
}

// As in `[[gnu::noinline]] static Vector Power(Vector x, Vector y) {` or `struct Stage;`.
std::string_view NameDeclaredBy(std::string_view line) {
  if (line.starts_with("[[")) line.remove_prefix(line.find("]]") + 3);
  if (line.empty() || !absl::ascii_isalpha(line[0]) || line.starts_with("template")) return "";
  return WordsOf(line.substr(0, line.find_first_of("([{=;"))).back();
}

}  // namespace

std::vector<std::string_view> SectionsFor(std::string_view code,
                                          std::span<const std::string_view> sections) {
  std::unordered_set<std::string_view> used;
  const auto note_words = [&](std::string_view text) {
    for (const std::string_view word : WordsOf(text)) used.insert(word);
  };
  note_words(code);
  std::vector<std::string_view> needed;
  for (size_t i = sections.size(); i-- > 0;) {
    const std::vector<std::string> lines = absl::StrSplit(std::string(sections[i]), '\n');
    const auto is_used = [&](std::string_view line) { return used.contains(NameDeclaredBy(line)); };
    if (std::ranges::none_of(lines, is_used)) continue;
    note_words(sections[i]);
    needed.insert(needed.begin(), sections[i]);
  }
  return needed;
}

}  // namespace sotd::compiler
