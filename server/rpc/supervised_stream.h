#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <mutex>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/host/thread.h"
#include "server/telemetry/request_scope.h"
#include "server/work/peer.h"

namespace sotd::server {

// A conversation on a gRPC stream. It has a thread of its own, while gRPC's thread keeps time: it
// tells the worker that the daemon is alive, and hangs up on a worker that is not.
template <typename Request, typename Reply>
class SupervisedStream final : public Peer<Request, Reply> {
 public:
  using Clock = std::chrono::steady_clock;

  SupervisedStream(grpc::ServerContext& context, grpc::ServerReaderWriter<Reply, Request>& stream)
      : context_(context), stream_(stream) {}

  absl::Status Run(const std::function<absl::Status()>& conversation, Clock::duration patience) {
    std::packaged_task<absl::Status()> task([&, request = RequestScope::CurrentId()] {
      const RequestScope scope(request);
      return CatchExceptions(conversation);
    });
    std::future<absl::Status> status = task.get_future();
    ASSIGN_OR_RETURN(const std::unique_ptr<Thread> thread, Thread::Start(std::ref(task)));
    while (status.wait_for(kHeartbeat) != std::future_status::ready) {
      if (const std::unique_lock lock(exchanging_, std::try_to_lock); lock.owns_lock()) {
        stream_.Write(Reply());
      } else if (Clock::now() - exchanging_since_.load() > patience) {
        context_.TryCancel();
      }
    }
    return status.get();
  }

  absl::StatusOr<Request> Receive() override {
    exchanging_since_ = Clock::now();
    const std::lock_guard lock(exchanging_);
    if (Request request; stream_.Read(&request)) return request;
    RETURN_IF_ERROR(CheckPresent());
    return absl::InvalidArgumentError("a message is missing, malformed or nested too deeply");
  }

  absl::Status Send(const Reply& reply) override {
    exchanging_since_ = Clock::now();
    const std::lock_guard lock(exchanging_);
    return stream_.Write(reply) ? absl::OkStatus() : Left();
  }

  absl::Status CheckPresent() override {
    return context_.IsCancelled() ? Left() : absl::OkStatus();
  }

 private:
  static constexpr std::chrono::milliseconds kHeartbeat{200};

  static absl::Status Left() { return absl::CancelledError("the worker has left"); }

  grpc::ServerContext& context_;
  grpc::ServerReaderWriter<Reply, Request>& stream_;
  std::mutex exchanging_;
  std::atomic<Clock::time_point> exchanging_since_ = Clock::now();
};

}  // namespace sotd::server
