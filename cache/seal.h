#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sotd::cache {

// Protects what is kept on a server that is not trusted: without the secret, nobody can read a
// value, alter one, or move one to another name. Safe to call from many threads.
class Seal {
 public:
  static constexpr size_t kShortestSecret = 32;

  explicit Seal(std::string_view secret);

  // 32 hex digits that stand for `text`, and do not reveal it.
  std::string Alias(std::string_view text) const;
  std::string Close(std::string_view name, std::string_view value) const;
  // Nullopt unless Close made `sealed`, for this name.
  std::optional<std::string> Open(std::string_view name, std::string_view sealed) const;

 private:
  const std::string alias_key_;
  const std::string cipher_key_;
};

}  // namespace sotd::cache
