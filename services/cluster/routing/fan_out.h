#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "services/cluster/routing/worker_directory.h"

namespace whorl::routing {

// Concurrent calls to workers, which one thread starts and polls. Instantiated for the Read, Write
// and Inspect RPCs. Not thread-safe.
template <typename Request, typename Response>
class FanOut {
 public:
  struct CompletedCall {
    Request request;
    absl::StatusOr<Response> response;  // SHARD_UNAVAILABLE if the worker did not respond.
  };

  // Both arguments must outlive this object.
  FanOut(WorkerDirectory& directory, const base::RequestContext& context)
      : directory_(directory), context_(context) {}
  // Cancels the pending calls.
  ~FanOut();

  // Starts a call to `request.worker()`, without blocking.
  void Send(const placement::Topology& topology, Request request);

  // Returns the next completed call, or nothing after the cancellation poll interval. A call to the
  // local worker runs inside this function.
  std::optional<CompletedCall> PollNextCall();

  // Returns whether a call is pending on a worker that is not in `suspects`.
  bool ExpectsResponse(const std::set<std::string>& suspects) const;

  bool is_idle() const {
    return local_requests_.empty() && completed_calls_.empty() && remote_calls_.empty();
  }

 private:
  struct RemoteCall {
    RemoteCall(const base::SpanHandle& parent, std::string name);

    std::string worker_name;
    base::ScopedSpan span;
    Request request;
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> reader;
    Response response;
    grpc::Status status;
  };

  void PollRemoteCalls();

  WorkerDirectory& directory_;
  const base::RequestContext& context_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::list<RemoteCall> remote_calls_;
  std::deque<Request> local_requests_;
  std::deque<CompletedCall> completed_calls_;
};

}  // namespace whorl::routing
