#include "server/compilations.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include "base/status_macros.h"
#include "translator/compiler/native_plan.h"

namespace sotd::server {

absl::Status Compilations::Serve(CompilePeer& peer) {
  ASSIGN_OR_RETURN(const v1::CompileRequest request, peer.Receive());
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.client(), library_));
  const Digest& digest = request.graph_digest();
  if (digest.empty() || request.client().backend() == v1::BACKEND_REPLAY) {
    return absl::InvalidArgumentError("a compilation needs a graph and a back end that compiles");
  }
  cache::Bytes plan = catalog.FindNativePlan(digest);
  if (plan == nullptr) {
    RETURN_IF_ERROR(toolchain_.Find().status());
    ASSIGN_OR_RETURN(const JobQueue::Ticket job,
                     queue_.Submit(catalog.NativePlanId(digest),
                                   [this, catalog, digest](const std::stop_token& stop) {
                                     return Compile(catalog, digest, stop);
                                   }));
    const std::shared_future<JobQueue::Result> result = job->result;
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      RETURN_IF_ERROR(peer.CheckPresent());
    }
    ASSIGN_OR_RETURN(plan, result.get());
  }
  v1::CompileReply reply;
  reply.set_native_plan(*plan);
  return peer.Send(reply);
}

JobQueue::Result Compilations::Compile(Catalog catalog, const Digest& digest,
                                       const std::stop_token& stop) {
  // The same job may have ended between the worker's miss and this one's start.
  if (cache::Bytes plan = catalog.FindNativePlan(digest)) return plan;
  ASSIGN_OR_RETURN(const sir::Graph graph, catalog.FindGraph(digest));
  const spdlog::stopwatch stopwatch;
  absl::StatusOr<std::string> plan = Build(graph, catalog.client(), stop);
  if (!plan.ok()) {
    ++library_.counters.failed_compilations;
    spdlog::error("graph {:.12} was not compiled: {}", Hex(digest), plan.status().ToString());
    return plan.status();
  }
  if (!plan->empty()) {
    ++library_.counters.compilations;
    spdlog::info("compiled graph {:.12} of {} ops in {:.3f} s", Hex(digest), graph.ops.size(),
                 stopwatch.elapsed().count());
  }
  return catalog.PutNativePlan(digest, *std::move(plan));
}

absl::StatusOr<std::string> Compilations::Build(const sir::Graph& graph, const v1::Client& client,
                                                const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(
      std::optional<compiler::NativePlan> native,
      compiler::BuildNativePlan(graph, client.target(), client.backend() == v1::BACKEND_NATIVE));
  if (!native.has_value()) return "";
  ASSIGN_OR_RETURN(*native->plan.mutable_shared_object(),
                   toolchain_.Build(native->source, native->compiler_flags, stop));
  return CanonicalBytes(native->plan);
}

}  // namespace sotd::server
