#include "cache/entry.h"

#include "base/digest.h"

namespace sotd::cache {

std::string ShelfOf(const std::string& owner, const std::string& name) {
  return owner.empty() ? name : owner + "/" + name;
}

std::string OwnerOf(const std::string& shelf) {
  const size_t slash = shelf.find('/');
  return slash == std::string::npos ? "" : shelf.substr(0, slash);
}

bool IsOwnedBy(const std::string& shelf, const std::optional<std::string>& owner) {
  return !owner.has_value() || OwnerOf(shelf) == *owner;
}

std::string Checksum(const Key& key, std::string_view value) {
  return DigestOf(DigestOf(key.shelf) + DigestOf(key.id) + DigestOf(value));
}

}  // namespace sotd::cache
