#include "server/rpc/access.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/digest.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/config/text_file.h"
#include "server/storage/tenant.h"

namespace sotd::server {
namespace {

constexpr std::array<absl::string_view, 3> kRoleNames = {"monitor", "worker", "admin"};
constexpr std::string_view kTokenPrefix = "sha256:";
constexpr std::string_view kCertificatePrefix = "cert:";

using Grants = std::map<std::string, Grant>;

absl::string_view NameOfRole(Role role) { return kRoleNames[static_cast<int>(role)]; }

absl::Status AddGrant(const std::string& line, Grants& grants) {
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != 3) return absl::InvalidArgumentError("a line is TENANT ROLE CREDENTIAL");
  if (words[0] != Grant::kAllTenants) RETURN_IF_ERROR(Tenant::CheckName(words[0]));
  const auto* role = std::ranges::find(kRoleNames, words[1]);
  if (role == kRoleNames.end()) {
    return absl::InvalidArgumentError("the role must be monitor, worker or admin");
  }
  Grant grant{.tenant = words[0], .role = static_cast<Role>(role - kRoleNames.begin())};
  std::string credential = words[2];
  if (credential.starts_with(kTokenPrefix) && credential.size() == kTokenPrefix.size() + 64 &&
      std::ranges::all_of(credential.substr(kTokenPrefix.size()), absl::ascii_isxdigit)) {
    absl::AsciiStrToLower(&credential);
    grant.holder = "the token with " + credential.substr(0, kTokenPrefix.size() + 8);
  } else if (credential.starts_with(kCertificatePrefix) && credential != kCertificatePrefix) {
    grant.holder = "the certificate of " + credential.substr(kCertificatePrefix.size());
  } else {
    return absl::InvalidArgumentError(
        "the credential must be cert:NAME, or sha256:HEX as `sotd token` prints it");
  }
  if (grants.emplace(credential, std::move(grant)).second) return absl::OkStatus();
  return absl::InvalidArgumentError("an earlier line has the same credential");
}

absl::StatusOr<Grants> ReadGrants(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::vector<TextLine> lines, ReadTextLines(file));
  Grants grants;
  for (const TextLine& line : lines) {
    RETURN_IF_ERROR(
        WithSource(absl::StrCat(file.string(), ":", line.number), AddGrant(line.text, grants)));
  }
  return grants;
}

}  // namespace

absl::StatusOr<std::string> Grant::TenantFor(const std::string& wanted) const {
  if (spans_tenants()) return wanted.empty() ? Tenant::kDefault : wanted;
  if (wanted.empty() || wanted == tenant) return tenant;
  return absl::PermissionDeniedError(absl::StrCat(
      holder, " is for tenant ", tenant, ", and may not use the entries or stats of ", wanted));
}

absl::Status Grant::Check(Role needed, bool needs_all_tenants) const {
  if (role < needed) {
    return absl::PermissionDeniedError(absl::StrCat("this needs the role ", NameOfRole(needed),
                                                    ", and ", holder, " has ", NameOfRole(role)));
  }
  if (needs_all_tenants && !spans_tenants()) {
    return absl::PermissionDeniedError(
        absl::StrCat("this concerns all tenants, and ", holder, " is for ", tenant, " alone"));
  }
  return absl::OkStatus();
}

absl::Status Access::Reload() {
  if (is_open()) return absl::OkStatus();
  absl::StatusOr<Grants> grants = ReadGrants(file_);
  const std::lock_guard lock(mutex_);
  problem_ = std::string(grants.status().message());
  ASSIGN_OR_RETURN(grants_, std::move(grants));
  return absl::OkStatus();
}

absl::StatusOr<Grant> Access::Identify(const Credentials& credentials) const {
  if (credentials.is_local) return Grant{Grant::kAllTenants, Role::kAdmin, "the daemon's user"};
  if (is_open()) return Grant{Tenant::kDefault, Role::kWorker, "an anonymous caller"};
  const std::lock_guard lock(mutex_);
  if (credentials.token.has_value()) {
    // Digests are compared, so the time that it takes says nothing about a token.
    const auto it = grants_.find(std::string(kTokenPrefix) + Hex(DigestOf(*credentials.token)));
    if (it != grants_.end()) return it->second;
    return absl::UnauthenticatedError("the token is wrong, or has been revoked");
  }
  for (const std::string& name : credentials.certified_names) {
    const auto it = grants_.find(std::string(kCertificatePrefix) + name);
    if (it != grants_.end()) return it->second;
  }
  return absl::UnauthenticatedError(
      credentials.certified_names.empty()
          ? "no token was sent, and no client certificate was seen (see SOTD_TOKEN_FILE)"
          : "no access is granted to the certificate of " +
                absl::StrJoin(credentials.certified_names, ", "));
}

std::set<std::string> Access::TenantNames() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> tenants;
  for (const auto& [credential, grant] : grants_) {
    if (!grant.spans_tenants()) tenants.insert(grant.tenant);
  }
  return tenants;
}

std::string Access::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

}  // namespace sotd::server
