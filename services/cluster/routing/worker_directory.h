#pragma once

#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <map>
#include <memory>
#include <set>
#include <string>

#include "services/cluster/placement/topology.h"
#include "services/common/base/request_context.h"
#include "services/common/rpc/transport.h"
#include "whorl/internal/v1/worker.grpc.pb.h"

namespace whorl::routing {

// The RPCs of WorkerService that other roles call, for a worker in the same process. Calls block,
// and are thread-safe.
class WorkerApi {
 public:
  virtual ~WorkerApi() = default;
  virtual const std::string& id() const = 0;
  virtual absl::StatusOr<pb::ReadResponse> Read(const base::RequestContext& context,
                                                const pb::ReadRequest& request) = 0;
  virtual absl::StatusOr<pb::WriteResponse> Write(const base::RequestContext& context,
                                                  const pb::WriteRequest& request) = 0;
  virtual absl::StatusOr<pb::InspectResponse> Inspect(const base::RequestContext& context,
                                                      const pb::InspectRequest& request) = 0;
};

// A node's connections to workers, and their reachability. Thread-safe.
class WorkerDirectory {
 public:
  // `transport` must outlive this object.
  explicit WorkerDirectory(const rpc::Transport& transport) : transport_(transport) {}

  // The worker in this process, if any, which is called without gRPC. Set it before any call.
  void set_local(WorkerApi* local) { local_ = local; }
  WorkerApi* local() const { return local_; }

  // Returns a stub that lives as long as this object, or null if `worker` is not in `topology`.
  pb::WorkerService::Stub* GetStub(const placement::Topology& topology, const std::string& worker);

  // Records whether the latest RPC to `worker` got a response.
  void SetReachable(const std::string& worker, bool reachable);

  // Returns the IDs of workers whose lease has expired in `topology` or whose last RPC got no
  // response.
  std::set<std::string> ListSuspects(const placement::Topology& topology) const;

 private:
  struct Connection {
    explicit Connection(const std::shared_ptr<grpc::Channel>& grpc_channel)
        : channel(grpc_channel), stub(grpc_channel) {}
    rpc::ReconnectingChannel channel;
    pb::WorkerService::Stub stub;
  };

  const rpc::Transport& transport_;
  WorkerApi* local_ = nullptr;
  mutable absl::Mutex mutex_;
  // By address and certificate generation. Never removed, because calls may be using them; gRPC
  // closes idle connections.
  std::map<std::pair<std::string, int>, std::unique_ptr<Connection>> connections_
      ABSL_GUARDED_BY(mutex_);
  std::set<std::string> unreachable_workers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::routing
