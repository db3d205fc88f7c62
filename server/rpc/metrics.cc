#include "server/rpc/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <limits>
#include <map>
#include <utility>

#include "base/errors.h"
#include "server/host/ipv6.h"
#include "translator/simulator/reasons.h"

namespace sotd::server {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// Gathers samples under their families.
class Exposition {
 public:
  void Counter(const char* name, const char* help, Labels labels, double value) {
    Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
  }

  void Gauge(const char* name, const char* help, Labels labels, double value) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void Times(const char* name, const char* help, Labels labels, const v1::Histogram& times) {
    auto& histogram = Add(name, help, MetricType::Histogram, std::move(labels)).histogram;
    histogram.sample_sum = times.sum();
    for (int i = 0; i < times.counts_size(); ++i) {
      histogram.sample_count += times.counts(i);
      const bool is_last = i == times.bounds_size();
      histogram.bucket.push_back(
          {histogram.sample_count,
           is_last ? std::numeric_limits<double>::infinity() : times.bounds(i)});
    }
  }

  std::vector<MetricFamily> Finish() && {
    std::vector<MetricFamily> families;
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return families;
  }

 private:
  ClientMetric& Add(const std::string& name, const char* help, MetricType type, Labels labels) {
    const auto it = families_.try_emplace(name, MetricFamily{"sotd_" + name, help, type}).first;
    return it->second.metric.emplace_back(ClientMetric{.label = std::move(labels)});
  }

  std::map<std::string, MetricFamily> families_;
};

void ExposeDaemon(const v1::StatsReply& stats, Exposition& out) {
  out.Gauge("build_info", "The daemon's release and build.",
            {{"version", stats.version()}, {"build", stats.build()}}, 1);
  out.Gauge("uptime_seconds", "Time since the daemon started.", {}, stats.uptime_seconds());
  const v1::StatsReply::Remote& remote = stats.remote();
  for (const auto& [part, problem] : {std::pair{"store", stats.store_problem()},
                                      {"compiler", stats.compiler_problem()},
                                      {"access", stats.access_problem()},
                                      {"remote", remote.problem()}}) {
    out.Gauge("problem", "1 while a part does not work; `sotd status` says why.", {{"part", part}},
              problem.empty() ? 0 : 1);
  }
  out.Counter("damaged_entries_total", "Entries and files of the store that were found damaged.",
              {}, stats.damaged_entries());
  for (const auto& [code, count] : stats.denials()) {
    out.Counter("denials_total", "Calls that were refused access.", {{"code", code}}, count);
  }
  for (const auto& [result, count] : {std::pair{"hit", remote.hits()},
                                      {"miss", remote.misses()},
                                      {"rejected", remote.rejected()}}) {
    out.Counter("remote_reads_total", "Reads of the remote cache.", {{"result", result}}, count);
  }
  out.Counter("remote_errors_total", "Commands that the remote cache failed.", {}, remote.errors());
}

void ExposeCache(const Labels& labels, const v1::StatsReply::Cache& cache, Exposition& out) {
  out.Counter("cache_hits_total", "Hits.", labels, cache.hits());
  for (const auto& [cause, count] : cache.miss_causes()) {
    Labels with_cause = labels;
    with_cause.push_back({"cause", cause});
    out.Counter("cache_misses_total", "Misses.", std::move(with_cause), count);
  }
  out.Gauge("cache_entries", "Entries in the store.", labels, cache.entries());
  out.Gauge("cache_bytes", "Bytes of their values.", labels, cache.bytes());
  out.Counter("cache_evictions_total", "Values evicted from the store.", labels, cache.evictions());
}

void ExposeTenant(const v1::StatsReply& stats, Exposition& out) {
  const ClientMetric::Label tenant{"tenant", stats.tenant()};
  for (const auto& [name, cache] : stats.caches()) {
    ExposeCache({tenant, {"cache", name}}, cache, out);
  }
  out.Counter("translations_total", "Simulations.", {tenant}, stats.translations());
  out.Counter("compilations_total", "Runs of the compiler that gave a plan.", {tenant},
              stats.compilations());
  out.Counter("failed_compilations_total", "Compilations that failed.", {tenant},
              stats.failed_compilations());
  out.Gauge("pending_compilations", "Compilations that wait or run.", {tenant},
            stats.pending_compilations());
  for (const auto& [work, count] : {std::pair{"translation", stats.shared_translations()},
                                    {"compilation", stats.shared_compilations()}}) {
    out.Counter("single_flight_saves_total",
                "Requests that waited for another's work, and took it.", {tenant, {"work", work}},
                count);
  }
  out.Counter("saved_compile_seconds_total", "What the plans served without a compilation cost.",
              {tenant}, stats.saved_compile_seconds());
  out.Gauge("workers", "Workers that have called in the last five minutes.", {tenant},
            stats.workers());
  out.Gauge("streams", "Calls under way.", {tenant}, stats.streams());
  for (const auto& [code, count] : stats.errors()) {
    out.Counter("errors_total", "Calls that failed.", {tenant, {"code", code}}, count);
  }
  for (const simulator::ReasonInfo& info : simulator::kReasons) {
    const std::string reason(info.code);
    const auto count = stats.break_reasons().find(reason);
    out.Counter("breaks_total", "Variants served that break or fall back.",
                {tenant, {"reason", reason}},
                count == stats.break_reasons().end() ? 0 : count->second);
  }
  out.Times("translation_seconds", "Simulations, with their round trips.", {tenant},
            stats.translation_seconds());
  out.Times("compilation_seconds", "Compilations.", {tenant}, stats.compilation_seconds());
  out.Times("queue_seconds", "Waits of compilations for their turn.", {tenant},
            stats.queue_seconds());
}

class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(std::function<Snapshot()> take_snapshot)
      : take_snapshot_(std::move(take_snapshot)) {}

  std::vector<MetricFamily> Collect() const override {
    const Snapshot snapshot = take_snapshot_();
    Exposition out;
    ExposeDaemon(snapshot.daemon, out);
    for (const v1::StatsReply& tenant : snapshot.tenants) ExposeTenant(tenant, out);
    return std::move(out).Finish();
  }

 private:
  const std::function<Snapshot()> take_snapshot_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, const Access& access, std::function<Snapshot()> take_snapshot) {
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint);
  const bool is_ipv6 = address.starts_with('[');  // Debian builds the exposer's server without it.
  try {
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", is_ipv6 ? "127.0.0.1:0" : address,
                                 "num_threads", "4", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return absl::UnavailableError("--metrics: cannot listen at " + address);
  }
  endpoint->port_ = endpoint->exposer_->GetListeningPorts().at(0);
  if (is_ipv6) {
    const absl::StatusOr<int> port = MoveListenerToIpv6(endpoint->port_, address);
    if (!port.ok()) return WithSource("--metrics", port.status());
    endpoint->port_ = *port;
  }
  if (!access.is_open()) {
    // No stronger role will do, since the token travels without TLS.
    endpoint->exposer_->RegisterAuth([&access](const std::string&, const std::string& password) {
      const absl::StatusOr<Grant> grant = access.Identify({.token = password});
      return grant.ok() && grant->spans_tenants() && grant->role == Role::kMonitor;
    });
  }
  endpoint->collector_ = std::make_shared<Collector>(std::move(take_snapshot));
  endpoint->exposer_->RegisterCollectable(endpoint->collector_);
  return endpoint;
}

MetricsEndpoint::MetricsEndpoint() = default;
MetricsEndpoint::~MetricsEndpoint() = default;

}  // namespace sotd::server
