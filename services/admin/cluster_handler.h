#pragma once

#include <absl/status/statusor.h>

#include "services/cluster/routing/router.h"
#include "whorl/v1/cluster.pb.h"

namespace whorl::admin {

// Implements the worker management RPCs of ClusterService, whose contracts and errors are in
// cluster.proto. The constructor's arguments must outlive it. Thread-safe.
class ClusterHandler {
 public:
  ClusterHandler(metadata::ClusterView& view, routing::WorkerDirectory& workers)
      : view_(view), workers_(workers) {}

  absl::StatusOr<v1::GetClusterStatusResponse> GetClusterStatus(
      const base::RequestContext& context, const v1::GetClusterStatusRequest& request);
  absl::StatusOr<v1::DrainWorkerResponse> DrainWorker(const base::RequestContext& context,
                                                      const v1::DrainWorkerRequest& request);
  absl::StatusOr<v1::ResizeClusterResponse> ResizeCluster(const base::RequestContext& context,
                                                          const v1::ResizeClusterRequest& request);

 private:
  metadata::ClusterView& view_;
  routing::WorkerDirectory& workers_;
};

}  // namespace whorl::admin
