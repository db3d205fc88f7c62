// The input is a message of what callers send, by the fields of `Input`. A conversation goes
// through the simulator, and each graph through the inspector and the compiler, up to its C++
// source.

#include <spdlog/spdlog.h>

#include "server/rpc/access.h"
#include "server/work/compilations.h"
#include "server/work/inspection.h"
#include "server/work/translations.h"
#include "sotd/v1/sir.pb.h"
#include "tests/fuzz/wire_mutator.h"
#include "translator/ops/op_set.h"

namespace sotd::server {
namespace {

enum Input {
  kRequest = 1,   // A TranslateRequest of the conversation.
  kCompilation,   // A CompileRequest that hands back a graph.
  kImport,        // A CacheEntry, which the conversation may then meet.
  kCallersWords,  // A token, a certificate's name and a tenant's.
};

template <typename Message>
std::vector<Message> MessagesOf(const google::protobuf::UnknownFieldSet& input, Input kind) {
  std::vector<Message> messages;
  for (int i = 0; i < input.field_count(); ++i) {
    const google::protobuf::UnknownField& field = input.field(i);
    if (field.number() != kind || field.type() != field.TYPE_LENGTH_DELIMITED) continue;
    if constexpr (std::is_same_v<Message, std::string>) {
      messages.push_back(field.length_delimited());
    } else if (!messages.emplace_back().ParseFromString(field.length_delimited())) {
      messages.pop_back();
    }
  }
  return messages;
}

struct RecordedWorker final : TranslatePeer {
  absl::StatusOr<v1::TranslateRequest> Receive() override {
    if (next == requests.size()) return absl::CancelledError("the recording has ended");
    const v1::TranslateRequest& request = requests[next++];
    if (request.has_start()) *compilation.mutable_client() = request.start().client();
    return request;
  }

  absl::Status Send(const v1::TranslateReply& reply) override {
    if (v1::Variant variant; variant.ParseFromString(reply.translated().variant())) {
      compilation.set_graph_digest(variant.graph_digest());
    }
    return absl::OkStatus();
  }

  absl::Status CheckPresent() override { return absl::OkStatus(); }

  std::vector<v1::TranslateRequest> requests;
  size_t next = 0;
  v1::CompileRequest compilation;
};

struct CompilingWorker final : CompilePeer {
  absl::StatusOr<v1::CompileRequest> Receive() override { return request; }
  absl::Status Send(const v1::CompileReply&) override { return absl::OkStatus(); }
  absl::Status CheckPresent() override { return absl::OkStatus(); }

  v1::CompileRequest request;
};

void CompileAndInspect(Tenant& tenant, v1::CompileRequest request) {
  // No mutation would hit on the digest.
  if (v1::Graph proto; !request.graph().empty() && proto.ParseFromString(request.graph())) {
    const absl::StatusOr<sir::Graph> graph = sir::Graph::FromProto(proto, ops::PaddleOps());
    if (graph.ok()) request.set_graph_digest(sir::DigestOf(*graph));
  }
  CompilingWorker worker;
  worker.request = request;
  Compilations({.name = "true", .time_limit = std::chrono::seconds(10)},
               {.threads = 1, .capacity = 1})
      .Serve(tenant, worker)
      .IgnoreError();

  request.mutable_client()->set_backend(v1::BACKEND_REPLAY);  // Its kernels have just been made.
  absl::StatusOr<Catalog> catalog = Catalog::For(request.client(), tenant);
  if (!catalog.ok()) return;
  const absl::StatusOr<sir::Graph> graph = catalog->FindGraph(request.graph_digest());
  if (graph.ok()) InspectGraph(*graph, request.client()).IgnoreError();
}

void Replay(const uint8_t* data, size_t size) {
  google::protobuf::UnknownFieldSet input;
  if (!input.ParseFromArray(data, static_cast<int>(size))) return;
  Tenants tenants({.file = absl::UnavailableError("none is wanted")}, "build");
  Tenant& tenant = *tenants.Named("tenant").value();

  for (const std::string& word : MessagesOf<std::string>(input, kCallersWords)) {
    const Access nobody("unread");
    if (nobody.Identify({.token = word}).ok() ||
        nobody.Identify({.certified_names = {word}}).ok() ||
        Grant{.tenant = "tenant"}.TenantFor(word).value_or("tenant") != "tenant") {
      std::abort();
    }
    tenants.Named(word).IgnoreError();
  }
  // An import's variants are the history of the next translation of their frame.
  std::vector<v1::Variant> imported;
  for (v1::CacheEntry& entry : MessagesOf<v1::CacheEntry>(input, kImport)) {
    entry.set_checksum(cache::Checksum({entry.shelf(), entry.key()}, entry.value()));
    tenant.Import(entry);
    if (!imported.emplace_back().ParseFromString(entry.value())) imported.pop_back();
  }
  for (const auto& request : MessagesOf<v1::CompileRequest>(input, kCompilation)) {
    CompileAndInspect(tenant, request);
  }

  const auto translate = [&](auto& environment, auto& entry, auto&, auto& worker, auto& memo) {
    return Translate(environment, entry, imported, worker, memo);
  };
  Translations translations(tenants, translate, std::chrono::seconds(1));
  RecordedWorker worker;
  worker.requests = MessagesOf<v1::TranslateRequest>(input, kRequest);
  if (translations.Serve(tenant, worker).ok()) {
    CompileAndInspect(tenant, worker.compilation);
    worker.next = 0;
    translations.Serve(tenant, worker).IgnoreError();  // This time it meets an offer.
  }

  v1::StatsReply stats;
  tenant.Describe(tenants.store().Measure(), stats);
  for (const auto& [shelf, usage] : tenants.store().Measure()) {
    if (cache::OwnerOf(shelf) != "tenant") std::abort();
  }
}

}  // namespace
}  // namespace sotd::server

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max, unsigned seed) {
  return sotd::fuzz::MutateWire(data, size, max, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silencer;
  spdlog::set_level(spdlog::level::off);
  // On the daemon's kind of stack.
  sotd::server::Thread::Start([&] { sotd::server::Replay(data, size); }).value();
  return 0;
}
