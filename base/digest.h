#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class MessageLite;
}

namespace sotd {

// The 32 bytes of a SHA-256.
using Digest = std::string;

Digest DigestOf(std::string_view bytes);

// Equal messages give equal bytes.
std::string CanonicalBytes(const google::protobuf::MessageLite& message);

std::string Hex(std::string_view bytes);

}  // namespace sotd
