#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>

#include <string>

#include "services/cluster/metadata/cluster_view.h"
#include "services/common/base/periodic_task.h"
#include "services/worker/capacity_monitor.h"
#include "services/worker/shard_supervisor.h"

namespace whorl::worker {

// Maintains a worker's member record and lease in the metadata store. All references given to the
// constructor, except `options`, must outlive it. Thread-safe, except that Leave must not run
// concurrently with itself.
class Membership {
 public:
  Membership(std::string worker_id, const WorkerOptions& options, metadata::ClusterView& view,
             const CapacityMonitor& capacity, const ShardSupervisor& supervisor);

  // Starts to publish `address` and the worker's health periodically.
  void Join(std::string address) ABSL_LOCKS_EXCLUDED(mutex_);
  // Publishes the worker's health without waiting for the next interval. Does not block.
  void ScheduleHeartbeat() { heartbeat_task_.Wake(); }
  // Stops publishing permanently and revokes the lease. The member record remains.
  void Leave();
  // Removes the worker from the member list, on a best-effort basis. Call it after Leave.
  void RemoveMemberRecord();

 private:
  void SendHeartbeat() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::string worker_id_;
  const std::string zone_;
  const bool serves_clients_;
  metadata::ClusterView& view_;
  const CapacityMonitor& capacity_;
  const ShardSupervisor& supervisor_;
  absl::Mutex mutex_;
  std::string address_ ABSL_GUARDED_BY(mutex_);  // Empty until Join.
  base::PeriodicTask heartbeat_task_;
};

}  // namespace whorl::worker
