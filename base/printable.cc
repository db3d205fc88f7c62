#include "base/printable.h"

#include <cstdint>

#include "absl/strings/str_format.h"

namespace sotd {

std::string Printable(std::string_view text, size_t longest) {
  std::string line;
  for (const char letter : text) {
    if (line.size() >= longest) return line + "...";
    if (letter >= ' ' && letter <= '~') {
      line += letter;
    } else {
      line += letter == '\n' ? " " : absl::StrFormat("\\x%02x", static_cast<uint8_t>(letter));
    }
  }
  return line;
}

}  // namespace sotd
