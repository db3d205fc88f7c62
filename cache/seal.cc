#include "cache/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <memory>
#include <stdexcept>

#include "base/digest.h"

namespace sotd::cache {
namespace {

// A sealed value is a random nonce, the tag of AES-256-GCM, and the ciphertext.
constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;
constexpr size_t kSealBytes = kNonceBytes + kTagBytes;

enum Direction { kDecrypt = 0, kEncrypt = 1 };

const unsigned char* Octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* OctetsAt(std::string& bytes, size_t offset) {
  return reinterpret_cast<unsigned char*>(bytes.data() + offset);
}

std::string Mac(std::string_view key, std::string_view text) {
  std::string mac(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Octets(text), text.size(),
           OctetsAt(mac, 0), nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute an HMAC");
  }
  return mac;
}

// Transforms the text of `sealed` in place, and writes or checks its tag.
bool RunCipher(Direction direction, std::string_view key, std::string_view name,
               std::string& sealed) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* cipher = owner.get();
  unsigned char* tag = OctetsAt(sealed, kNonceBytes);
  unsigned char* text = OctetsAt(sealed, kSealBytes);
  int size = 0;
  const auto pass_tag = [&](Direction when, int request) {
    return direction != when || EVP_CIPHER_CTX_ctrl(cipher, request, kTagBytes, tag) == 1;
  };
  return cipher != nullptr &&
         EVP_CipherInit(cipher, EVP_aes_256_gcm(), Octets(key), Octets(sealed), direction) == 1 &&
         EVP_CipherUpdate(cipher, nullptr, &size, Octets(name), std::ssize(name)) == 1 &&
         EVP_CipherUpdate(cipher, text, &size, text, sealed.size() - kSealBytes) == 1 &&
         pass_tag(kDecrypt, EVP_CTRL_GCM_SET_TAG) && EVP_CipherFinal_ex(cipher, text, &size) == 1 &&
         pass_tag(kEncrypt, EVP_CTRL_GCM_GET_TAG);
}

}  // namespace

Seal::Seal(std::string_view secret)
    : alias_key_(Mac(secret, "sotd alias 1")), cipher_key_(Mac(secret, "sotd cipher 1")) {}

std::string Seal::Alias(std::string_view text) const {
  return Hex(Mac(alias_key_, text).substr(0, 16));
}

std::string Seal::Close(std::string_view name, std::string_view value) const {
  std::string sealed(kSealBytes, '\0');
  sealed += value;
  if (RAND_bytes(OctetsAt(sealed, 0), kNonceBytes) != 1 ||
      !RunCipher(kEncrypt, cipher_key_, name, sealed)) {
    throw std::runtime_error("OpenSSL cannot encrypt");
  }
  return sealed;
}

std::optional<std::string> Seal::Open(std::string_view name, std::string_view sealed) const {
  std::string value(sealed);
  if (value.size() < kSealBytes || !RunCipher(kDecrypt, cipher_key_, name, value)) {
    return std::nullopt;
  }
  return std::move(value.erase(0, kSealBytes));
}

}  // namespace sotd::cache
