// The input is one side of a conversation: a message whose fields are TranslateRequests. It goes
// through the simulator, and the graph that results through the compiler, up to its C++ source.

#include <spdlog/spdlog.h>

#include "server/compilations.h"
#include "server/translations.h"
#include "tests/fuzz/wire_mutator.h"

namespace sotd::server {
namespace {

struct RecordedWorker final : TranslatePeer {
  absl::StatusOr<v1::TranslateRequest> Receive() override {
    if (next == requests.field_count()) return absl::CancelledError("the recording has ended");
    const google::protobuf::UnknownField& field = requests.field(next++);
    v1::TranslateRequest request;
    if (field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED ||
        !request.ParseFromString(field.length_delimited())) {
      return absl::InvalidArgumentError("a message is malformed");
    }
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

  google::protobuf::UnknownFieldSet requests;
  int next = 0;
  v1::CompileRequest compilation;
};

struct CompilingWorker final : CompilePeer {
  absl::StatusOr<v1::CompileRequest> Receive() override { return request; }
  absl::Status Send(const v1::CompileReply&) override { return absl::OkStatus(); }
  absl::Status CheckPresent() override { return absl::OkStatus(); }

  v1::CompileRequest request;
};

void Replay(const uint8_t* data, size_t size) {
  RecordedWorker worker;
  if (!worker.requests.ParseFromArray(data, static_cast<int>(size))) return;
  Library library({.file = absl::UnavailableError("none is wanted")}, "build");
  Tenant& tenant = *library.TenantNamed("tenant").value();
  Translations translations(library, Translate, std::chrono::seconds(1));
  if (!translations.Serve(tenant, worker).ok()) return;

  CompilingWorker compiling;
  compiling.request = worker.compilation;
  Compilations({.name = "true", .time_limit = std::chrono::seconds(10)},
               {.threads = 1, .capacity = 1})
      .Serve(tenant, compiling)
      .IgnoreError();
  worker.next = 0;
  translations.Serve(tenant, worker).IgnoreError();  // This time it meets an offer.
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
