#include "server/service.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "server/home.h"
#include "server/inspection.h"
#include "server/limits.h"
#include "server/supervised_stream.h"

namespace sotd::server {
namespace {

// A message may quote a request, and must fit into gRPC's trailers and on one line of the log.
std::string Printable(const absl::Status& status) {
  constexpr size_t kLongest = 2000;
  std::string text(status.message().substr(0, kLongest));
  for (char& letter : text) {
    if (letter < ' ' || letter > '~') letter = letter == '\n' ? ' ' : '?';
  }
  return text;
}

}  // namespace

Service::Service(const Settings& settings, Library& library, Translator translator,
                 std::function<void()> stop)
    : settings_(settings),
      library_(library),
      translations_(library, std::move(translator), settings.handover_after),
      compilations_(library, {.name = settings.compiler, .time_limit = settings.compile_limit},
                    {.threads = settings.compile_jobs,
                     .capacity = kMaxQueuedCompilations,
                     .retry_after = settings.retry_after}),
      stop_(std::move(stop)) {}

Service::Clock::duration Service::IdleTime() {
  if (streams_ > 0 || compilations_.queue().size() > 0) last_active_ = Clock::now();
  return Clock::now() - last_active_.load();
}

void Service::Drain(Clock::time_point deadline) {
  compilations_.queue().Drain(deadline);
  while (streams_ > 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

grpc::Status Service::Translate(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::TranslateReply, v1::TranslateRequest>* stream) {
  return Handle("Translate", [&] {
    SupervisedStream peer(*context, *stream);
    return peer.Run([&] { return translations_.Serve(peer); }, settings_.answer_limit);
  });
}

grpc::Status Service::Compile(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::CompileReply, v1::CompileRequest>* stream) {
  return Handle("Compile", [&] {
    SupervisedStream peer(*context, *stream);
    return peer.Run([&] { return compilations_.Serve(peer); }, settings_.answer_limit);
  });
}

grpc::Status Service::Inspect(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::Inspection, v1::CompileRequest>* stream) {
  return Handle("Inspect", [&] {
    SupervisedStream peer(*context, *stream);
    const auto serve = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const v1::CompileRequest request, peer.Receive());
      ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.client(), library_));
      ASSIGN_OR_RETURN(const sir::Graph graph, catalog.FindGraph(request.graph_digest()));
      ASSIGN_OR_RETURN(const v1::Inspection inspection, InspectGraph(graph, request.client()));
      return peer.Send(inspection);
    };
    return peer.Run(serve, settings_.answer_limit);
  });
}

grpc::Status Service::Stats(grpc::ServerContext*, const v1::StatsRequest*, v1::StatsReply* reply) {
  library_.Describe(*reply);
  reply->set_pid(getpid());
  reply->set_version(SOTD_VERSION);
  reply->set_uptime_seconds((Clock::now() - started_) / std::chrono::seconds(1));
  reply->set_store(StorePath(settings_.home));
  reply->set_streams(streams_);
  reply->set_pending_compilations(compilations_.queue().size());
  const absl::StatusOr<std::string> compiler = compilations_.toolchain().Find();
  reply->set_compiler(compiler.value_or(""));
  reply->set_compiler_problem(Printable(compiler.status()));
  return grpc::Status::OK;
}

grpc::Status Service::Stop(grpc::ServerContext*, const v1::StopRequest*, v1::StopReply* reply) {
  reply->set_pid(getpid());
  stop_();
  return grpc::Status::OK;
}

grpc::Status Service::ListCache(grpc::ServerContext*, const v1::ListCacheRequest* request,
                                grpc::ServerWriter<v1::CacheEntry>* writer) {
  return Handle("ListCache", [&] {
    library_.store.Flush();
    return library_.store.Scan(request->with_values(), [&](cache::Record& record) {
      v1::CacheEntry entry;
      entry.set_shelf(std::move(record.key.shelf));
      entry.set_key(std::move(record.key.id));
      entry.set_size(record.size);
      entry.set_used_micros(record.used_micros);
      entry.set_value(std::move(record.value));
      entry.set_checksum(std::move(record.checksum));
      return writer->Write(entry) ? absl::OkStatus() : absl::CancelledError("the reader has left");
    });
  });
}

grpc::Status Service::ImportCache(grpc::ServerContext*, grpc::ServerReader<v1::CacheEntry>* reader,
                                  v1::CacheReport* report) {
  return Handle("ImportCache", [&] {
    for (v1::CacheEntry entry; reader->Read(&entry);) {
      const cache::Key key{entry.shelf(), entry.key()};
      if (entry.checksum() == cache::Checksum(key, entry.value())) {
        library_.Import(key, std::move(*entry.mutable_value()));
        report->set_entries(report->entries() + 1);
      } else {
        report->set_damaged(report->damaged() + 1);
      }
    }
    spdlog::info("imported {} entries, and refused {}", report->entries(), report->damaged());
    const std::string problem = library_.store.health().problem;
    return problem.empty() ? absl::OkStatus()
                           : absl::DataLossError("the import is kept in memory only: " + problem);
  });
}

grpc::Status Service::VerifyCache(grpc::ServerContext*, const v1::VerifyCacheRequest*,
                                  v1::CacheReport* report) {
  return Handle("VerifyCache", [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const cache::Store::Verdict verdict, library_.store.Verify());
    report->set_entries(verdict.sound);
    report->set_damaged(verdict.damaged);
    return absl::OkStatus();
  });
}

grpc::Status Service::ClearCache(grpc::ServerContext*, const v1::ClearCacheRequest*,
                                 v1::CacheReport* report) {
  return Handle("ClearCache", [&] {
    for (const auto& [shelf, usage] : library_.store.Measure()) {
      report->set_entries(report->entries() + usage.entries);
    }
    spdlog::info("clearing {} entries", report->entries());
    return library_.store.Clear();
  });
}

grpc::Status Service::Handle(const char* method, const std::function<absl::Status()>& body) {
  const absl::Status status = ++streams_ <= settings_.max_streams
                                  ? Contain(body)
                                  : absl::AbortedError(absl::StrFormat(
                                        "the daemon is busy: it has %d streams (see --max_streams)",
                                        settings_.max_streams));
  last_active_ = Clock::now();
  --streams_;
  if (status.ok()) return grpc::Status::OK;
  if (absl::IsCancelled(status)) {
    spdlog::debug("{}: {}", method, Printable(status));
  } else {
    ++library_.counters.refusals;
    spdlog::warn("{} failed: {}", method, Printable(status));
  }
  // The two libraries number their codes alike.
  return {static_cast<grpc::StatusCode>(status.code()), Printable(status)};
}

}  // namespace sotd::server
