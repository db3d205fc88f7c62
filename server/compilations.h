#pragma once

#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "server/catalog.h"
#include "server/job_queue.h"
#include "server/peer.h"
#include "server/toolchain.h"
#include "sotd/v1/service.pb.h"

namespace sotd::server {

using CompilePeer = Peer<v1::CompileRequest, v1::CompileReply>;

// Gives workers the native plans of stored graphs. Safe to call from many threads.
class Compilations {
 public:
  Compilations(Library& library, Toolchain toolchain, JobQueue::Options queue)
      : library_(library), toolchain_(std::move(toolchain)), queue_(queue) {}

  absl::Status Serve(CompilePeer& peer);

  const Toolchain& toolchain() const { return toolchain_; }
  JobQueue& queue() { return queue_; }

 private:
  JobQueue::Result Compile(Catalog catalog, const Digest& digest, const std::stop_token& stop);
  absl::StatusOr<std::string> Build(const sir::Graph& graph, const v1::Client& client,
                                    const std::stop_token& stop) const;

  Library& library_;
  const Toolchain toolchain_;
  JobQueue queue_;
};

}  // namespace sotd::server
