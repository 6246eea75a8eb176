#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "services/cluster/routing/resize_protocol.h"
#include "services/cluster/routing/router.h"
#include "services/common/base/periodic_task.h"

namespace whorl::routing {

// Runs the cluster's resizes in the background, while `worker_id` is the primary of the first
// shard. It cancels a resize that fills a worker's memory or disk.
class ResizeDriver {
 public:
  // `view` and `workers` must outlive this object.
  ResizeDriver(std::string worker_id, metadata::ClusterView& view, WorkerDirectory& workers);
  ~ResizeDriver() { is_stopping_ = true; }

 private:
  void AdvanceResize();
  absl::Status UpdateConfig(ResizeProtocol& protocol);
  absl::Status RunCopiers(ResizeProtocol& protocol, const placement::Topology& topology);
  // Performs actions until the round is complete or `end_time` has passed.
  absl::Status RunCopier(ShardCopier& copier, const base::RequestContext& context,
                         absl::Time end_time);

  const std::string worker_id_;
  metadata::ClusterView& view_;
  Router router_;
  std::atomic<bool> is_stopping_ = false;
  std::optional<ResizeProtocol> protocol_;
  base::PeriodicTask task_;
};

}  // namespace whorl::routing
