#include "server/rpc/gate.h"

#include <grpc/grpc_security_constants.h>
#include <spdlog/spdlog.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/telemetry/request_scope.h"

namespace sotd::server {
namespace {

std::string HeaderOf(const grpc::ServerContext& context, const char* name) {
  const auto it = context.client_metadata().find(name);
  return it == context.client_metadata().end() ? ""
                                               : std::string(it->second.data(), it->second.size());
}

Credentials CredentialsOf(const grpc::ServerContext& context) {
  constexpr absl::string_view kScheme = "Bearer ";
  Credentials credentials{.is_local = context.peer().starts_with("unix")};
  if (credentials.is_local) return credentials;
  if (const std::string header = HeaderOf(context, "authorization"); !header.empty()) {
    const bool is_bearer = absl::StartsWithIgnoreCase(header, kScheme);
    credentials.token = header.substr(is_bearer ? kScheme.size() : 0);
  }
  if (const std::shared_ptr<const grpc::AuthContext> tls = context.auth_context()) {
    for (const char* property : {GRPC_X509_SAN_PROPERTY_NAME, GRPC_X509_CN_PROPERTY_NAME}) {
      for (const grpc::string_ref& name : tls->FindPropertyValues(property)) {
        credentials.certified_names.emplace_back(name.data(), name.size());
      }
    }
  }
  return credentials;
}

std::string MessageOf(const absl::Status& status) {
  return Printable({status.message().data(), status.message().size()});
}

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  // The two libraries number their codes alike.
  return {static_cast<grpc::StatusCode>(status.code()),
          absl::StrFormat("%s [request %s]", MessageOf(status), RequestScope::CurrentId())};
}

}  // namespace

grpc::Status Gate::Handle(grpc::ServerContext& context, const Rule& rule,
                          const std::function<absl::Status(const Caller&)>& body) {
  const RequestScope scope(RequestScope::NewId());
  const absl::StatusOr<Caller> caller = Admit(context, rule);
  if (!caller.ok()) {
    denials_.Add(absl::StatusCodeToString(caller.status().code()));
    spdlog::warn("{} from {} is denied: {}", rule.method, context.peer(),
                 MessageOf(caller.status()));
    return ToGrpc(caller.status());
  }
  Counters& counters = caller->tenant.counters();
  if (rule.is_work && rule.role == Role::kWorker) {
    counters.workers.Add(HeaderOf(context, "sotd-worker"));
  }
  const auto run = [&] { return CatchExceptions([&] { return body(*caller); }); };
  const absl::Status status = rule.is_work ? Work(counters, run) : run();
  if (status.ok() || absl::IsCancelled(status)) {
    spdlog::debug("{} for tenant {}: {}", rule.method, caller->tenant.name(), status.ToString());
  } else if (absl::IsNotFound(status)) {  // The worker will send what is missing.
    spdlog::info("{}: {}", rule.method, MessageOf(status));
  } else {
    counters.errors.Add(absl::StatusCodeToString(status.code()));
    spdlog::warn("{} for tenant {} failed: {}", rule.method, caller->tenant.name(),
                 MessageOf(status));
  }
  return ToGrpc(status);
}

absl::StatusOr<Gate::Caller> Gate::Admit(const grpc::ServerContext& context, const Rule& rule) {
  ASSIGN_OR_RETURN(const Grant grant, access_.Identify(CredentialsOf(context)));
  RETURN_IF_ERROR(grant.Check(rule.role, rule.needs_all_tenants));
  const std::string wanted = HeaderOf(context, "sotd-tenant");
  ASSIGN_OR_RETURN(const std::string name, grant.TenantFor(wanted));
  // Or each misspelling would count against the limit on tenants.
  if (rule.role == Role::kMonitor && grant.spans_tenants() && !tenants_.Has(name)) {
    return absl::NotFoundError("there is no tenant " + name);
  }
  ASSIGN_OR_RETURN(Tenant * tenant, tenants_.Named(name));
  if (rule.role == Role::kAdmin) {
    spdlog::warn("{} is called by {}, from {}, for tenant {}", rule.method, grant.holder,
                 context.peer(), wanted.empty() ? grant.tenant : wanted);
  }
  return Caller{*tenant, grant.spans_tenants() && wanted.empty()};
}

absl::Status Gate::Work(Counters& counters, const std::function<absl::Status()>& body) {
  ++counters.streams;
  absl::Status status;
  if (++streams_ > max_streams_) {
    status = absl::AbortedError(
        absl::StrFormat("the daemon is busy: it has %d streams (see --max_streams)", max_streams_));
  } else {
    status = is_closed_ ? absl::UnavailableError("the daemon is stopping") : body();
  }
  last_active_ = Clock::now();
  --streams_;
  --counters.streams;
  return status;
}

}  // namespace sotd::server
