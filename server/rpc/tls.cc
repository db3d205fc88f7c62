#include "server/rpc/tls.h"

#include <grpcpp/security/tls_credentials_options.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/config/text_file.h"

namespace sotd::server {
namespace {

template <typename Item>
absl::StatusOr<std::shared_ptr<Item>> ReadPem(const char* flag, const std::filesystem::path& path,
                                              Item* (*read)(BIO*, Item**, pem_password_cb*, void*),
                                              void (*release)(Item*), const char* what) {
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  RETURN_IF_ERROR(WithSource(flag, text.status()));
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(text->data(), std::ssize(*text)), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  if (Item* item = read(input.get(), nullptr, no_password, nullptr)) {
    return std::shared_ptr<Item>(item, release);
  }
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", path.string(), " holds no ", what));
}

absl::StatusOr<std::shared_ptr<X509>> ReadCertificate(const char* flag,
                                                      const std::filesystem::path& path) {
  return ReadPem(flag, path, PEM_read_bio_X509, X509_free, "certificate in PEM");
}

}  // namespace

absl::Status CheckTlsFiles(const Settings::Tls& files) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  ASSIGN_OR_RETURN(const auto certificate, ReadCertificate("--tls_cert", files.certificate));
  ASSIGN_OR_RETURN(const auto key, ReadPem("--tls_key", files.key, PEM_read_bio_PrivateKey,
                                           EVP_PKEY_free, "unencrypted key in PEM"));
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return absl::InvalidArgumentError("--tls_key is not the key of --tls_cert");
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    return absl::InvalidArgumentError("--tls_cert: " + files.certificate.string() + " has expired");
  }
  if (files.client_authority.empty()) return absl::OkStatus();
  return ReadCertificate("--client_ca", files.client_authority).status();
}

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const Settings::Tls& files) {
  namespace tls = grpc::experimental;
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      files.key, files.certificate, files.client_authority, /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  if (!files.client_authority.empty()) {
    options.watch_root_certs();
    // Not required: a caller may have a token instead, and one with neither is told so.
    options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(options);
}

}  // namespace sotd::server
