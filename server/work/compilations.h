#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cache/remote.h"
#include "server/storage/catalog.h"
#include "server/work/job_queue.h"
#include "server/work/peer.h"
#include "server/work/toolchain.h"
#include "sotd/v1/service.pb.h"

namespace sotd::server {

using CompilePeer = Peer<v1::CompileRequest, v1::CompileReply>;

// Gives workers the native plans of stored graphs, each compiled once for all replicas. Safe to
// call from many threads.
class Compilations {
 public:
  // The running compilations share the `cores`.
  Compilations(Toolchain toolchain, JobQueue::Options queue, int cores = 1)
      : toolchain_(std::move(toolchain)), cores_(cores), queue_(queue) {}

  absl::Status Serve(Tenant& tenant, CompilePeer& peer);
  absl::Status Hasten(Tenant& tenant, const v1::HastenRequest& request);
  // Starts on a new graph before its worker asks, in place of the earlier ones that it generalizes.
  void Anticipate(Catalog& catalog, const sir::Graph& graph,
                  const std::vector<v1::Variant>& earlier, v1::Bundle& bundle);

  const Toolchain& toolchain() const { return toolchain_; }
  JobQueue& queue() { return queue_; }

 private:
  // What one request asks for. Its job may outlive the request.
  struct Order {
    Catalog catalog;
    Digest graph;
    std::string request_id;
    JobQueue::Clock::time_point placed = JobQueue::Clock::now();
    bool was_built = false;  // By the job of this very order.
  };

  JobQueue::Work WorkOf(const std::shared_ptr<Order>& order);
  JobQueue::Result Await(const std::shared_ptr<Order>& order, CompilePeer& peer);
  JobQueue::Result Compile(Order& order, const std::stop_token& stop);
  absl::StatusOr<std::unique_ptr<cache::Remote::Lease>> AwaitReplicas(
      const Order& order, const std::stop_token& stop) const;
  absl::StatusOr<std::string> Build(const sir::Graph& graph, const Catalog& catalog,
                                    const std::stop_token& stop);

  const Toolchain toolchain_;
  const int cores_;
  JobQueue queue_;
};

}  // namespace sotd::server
