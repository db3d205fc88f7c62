#include "cache/entry.h"

#include "base/digest.h"

namespace sotd::cache {

std::string Checksum(const Key& key, std::string_view value) {
  return DigestOf(DigestOf(key.shelf) + DigestOf(key.id) + DigestOf(value));
}

}  // namespace sotd::cache
