#include "server/work/compilations.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/status_macros.h"
#include "server/telemetry/request_scope.h"
#include "server/work/kernel_builder.h"
#include "translator/backends/estimates.h"
#include "translator/backends/native_plan.h"

namespace sotd::server {
namespace {

constexpr std::chrono::milliseconds kPollInterval(50);

std::string JobKeyOf(const Catalog& catalog, const Digest& graph) {
  return catalog.tenant().JobKey(catalog.NativePlanId(graph));
}

}  // namespace

absl::Status Compilations::Serve(Tenant& tenant, CompilePeer& peer) {
  ASSIGN_OR_RETURN(const v1::CompileRequest request, peer.Receive());
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.client(), tenant));
  if (request.expects_derivatives()) catalog = catalog.ForDerivatives();
  catalog = catalog.ForSizes({request.fixed_sizes().begin(), request.fixed_sizes().end()});
  const Digest& digest = request.graph_digest();
  if (digest.empty() || request.client().backend() == v1::BACKEND_REPLAY) {
    return absl::InvalidArgumentError("a compilation needs a graph and a back end that compiles");
  }
  const auto order = std::make_shared<Order>(Order{catalog, digest, RequestScope::CurrentId()});
  cache::Bytes plan = catalog.FindNativePlan(digest);
  if (plan == nullptr) {
    RETURN_IF_ERROR(toolchain_.Find(request.client().target().machine()).status());
    if (!request.graph().empty()) RETURN_IF_ERROR(catalog.RestoreGraph(digest, request.graph()));
    ASSIGN_OR_RETURN(plan, Await(order, peer));
  }
  if (!order->was_built && !request.was_translated() && !plan->empty()) {
    ++tenant.counters().shared_compilations;
    catalog.CountSaving(digest);
  }
  v1::CompileReply reply;
  reply.set_native_plan(*plan);
  return peer.Send(reply);
}

absl::Status Compilations::Hasten(Tenant& tenant, const v1::HastenRequest& request) {
  for (const v1::HastenRequest::Graph& graph : request.graphs()) {
    if (!std::isfinite(graph.replay_seconds()) || graph.replay_seconds() < 0)
      return absl::InvalidArgumentError("a time on replay must be finite, and not negative");
    ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(graph.client(), tenant));
    queue_.Charge(JobKeyOf(catalog, graph.digest()), graph.replay_seconds());
  }
  return absl::OkStatus();
}

void Compilations::Anticipate(Catalog& catalog, const sir::Graph& graph,
                              const std::vector<v1::Variant>& earlier, v1::Bundle& bundle) {
  if (!toolchain_.Find(catalog.client().target().machine()).ok()) return;
  for (const v1::Variant& variant : earlier) {
    const std::string key = JobKeyOf(catalog, variant.graph_digest());
    if (queue_.size(key) == 0) continue;
    const absl::StatusOr<sir::Graph> older = catalog.FindGraph(variant.graph_digest());
    if (!older.ok() || !compiler::Generalizes(graph, *older)) continue;
    queue_.Supersede(key);
    bundle.add_superseded_graphs(variant.graph_digest());
  }
  const auto order =
      std::make_shared<Order>(Order{catalog, sir::DigestOf(graph), RequestScope::CurrentId()});
  queue_.SubmitSpare(catalog.tenant().name(), JobKeyOf(catalog, order->graph), WorkOf(order));
}

JobQueue::Work Compilations::WorkOf(const std::shared_ptr<Order>& order) {
  return [this, order](const std::stop_token& stop) { return Compile(*order, stop); };
}

JobQueue::Result Compilations::Await(const std::shared_ptr<Order>& order, CompilePeer& peer) {
  // So that the worker hears at once, and not at the head of the queue, that it must send it.
  RETURN_IF_ERROR(order->catalog.FindGraphBytes(order->graph).status());
  ASSIGN_OR_RETURN(const JobQueue::Ticket result,
                   queue_.Submit(order->catalog.tenant().name(),
                                 JobKeyOf(order->catalog, order->graph), WorkOf(order)));
  while (result->wait_for(kPollInterval) != std::future_status::ready) {
    RETURN_IF_ERROR(peer.CheckPresent());
  }
  return result->get();
}

JobQueue::Result Compilations::Compile(Order& order, const std::stop_token& stop) {
  const RequestScope scope(order.request_id);
  Catalog& catalog = order.catalog;
  Counters& counters = catalog.tenant().counters();
  counters.queue_time.Add(JobQueue::Clock::now() - order.placed);
  ASSIGN_OR_RETURN(const std::unique_ptr<cache::Remote::Lease> lease, AwaitReplicas(order, stop));
  // The same job may have ended, here or on a replica, since the worker's miss.
  if (cache::Bytes plan = catalog.FindNativePlan(order.graph)) return plan;
  ASSIGN_OR_RETURN(const sir::Graph graph, catalog.FindGraph(order.graph));
  const spdlog::stopwatch stopwatch;
  absl::StatusOr<std::string> plan = Build(graph, catalog, stop);
  if (!plan.ok() && stop.stop_requested()) return plan.status();
  if (!plan.ok()) {
    ++counters.failed_compilations;
    spdlog::error("graph {:.12} was not compiled: {}", Hex(order.graph), plan.status().ToString());
    return plan.status();
  }
  std::chrono::microseconds cost(0);
  if (!plan->empty()) {
    cost = std::chrono::duration_cast<std::chrono::microseconds>(stopwatch.elapsed());
    ++counters.compilations;
    counters.compilation_time.Add(cost);
    spdlog::info("compiled graph {:.12} of {} ops for tenant {} in {:.3f} s", Hex(order.graph),
                 graph.ops.size(), catalog.tenant().name(), stopwatch.elapsed().count());
  }
  order.was_built = true;
  return catalog.PutNativePlan(order.graph, *std::move(plan), cost);
}

// Gives no lease if there are no replicas, or if one holds it for longer than a compiler may run.
absl::StatusOr<std::unique_ptr<cache::Remote::Lease>> Compilations::AwaitReplicas(
    const Order& order, const std::stop_token& stop) const {
  Tenant& tenant = order.catalog.tenant();
  cache::Remote* remote = tenant.remote();
  const std::string key = JobKeyOf(order.catalog, order.graph);
  const auto deadline = JobQueue::Clock::now() + toolchain_.time_limit;
  while (remote != nullptr && JobQueue::Clock::now() < deadline) {
    if (auto lease = remote->Lead(key, /*has_stalled=*/[] { return false; })) return lease;
    if (stop.stop_requested()) return absl::UnavailableError("the daemon is stopping");
    std::this_thread::sleep_for(kPollInterval);
  }
  return nullptr;
}

absl::StatusOr<std::string> Compilations::Build(const sir::Graph& graph, const Catalog& catalog,
                                                const std::stop_token& stop) {
  const v1::Client& client = catalog.client();
  ASSIGN_OR_RETURN(
      std::optional<compiler::NativePlan> native,
      compiler::BuildNativePlan(graph, client.target(),
                                {.even_if_small = client.backend() == v1::BACKEND_NATIVE,
                                 .expects_derivatives = catalog.expects_derivatives(),
                                 .fixed_sizes = catalog.fixed_sizes()}));
  if (!native.has_value()) return "";
  KernelBuilder builder(toolchain_, catalog.tenant(), client.target(), stop);
  const int share = cores_ / std::max(static_cast<int>(queue_.running()), 1);
  ASSIGN_OR_RETURN(*native->plan.mutable_shared_object(), builder.Build(native->kernels, share));
  return CanonicalBytes(native->plan);
}

}  // namespace sotd::server
