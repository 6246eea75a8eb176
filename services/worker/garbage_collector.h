#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "services/cluster/metadata/cluster_view.h"
#include "services/common/base/periodic_task.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/shard_runner.h"

namespace whorl::worker {

// Background threads that purge removed encounters from the files, abort abandoned pending
// enrollments, and erase the subjects of deleted galleries.
class GarbageCollector {
 public:
  // Starts the threads. `list_runners` must be thread-safe. `view` and `purged_counter` must
  // outlive the collector.
  GarbageCollector(std::function<ShardRunners()> list_runners, const metadata::ClusterView& view,
                   absl::Duration purge_interval, prometheus::Counter& purged_counter);
  // Cancels all current and future searches and purges of the replicas.
  ~GarbageCollector();

 private:
  // Maps the token of each pending enrollment to the time when it was first observed.
  using PendingTokenTimes = std::map<uint64_t, absl::Time>;
  // The position of one shard's scan of a deleted gallery. The scan restarts at the gallery's end.
  struct GalleryDeletionProgress {
    std::string cursor;
    bool is_complete = false;  // True if a full scan found no subject.
  };

  void PurgeReplicas();
  void CollectGarbage();
  // Returns true if it erased a batch of subjects and more remain.
  bool CollectShardGarbage(ShardRunner& runner, const PendingTokenTimes& previous_times);
  void AppendAbortOperations(const ReplicaData& data, const PendingTokenTimes& previous_times,
                             std::vector<pb::Operation>& operations);
  static absl::Status AppendEraseOperations(const ReplicaData& data, uint64_t gallery_id,
                                            GalleryDeletionProgress& progress,
                                            std::vector<pb::Operation>& operations);

  const std::function<ShardRunners()> list_runners_;
  const metadata::ClusterView& view_;
  prometheus::Counter& purged_counter_;
  std::atomic<bool> stopping_ = false;
  // These two are accessed only by `collection_task_`.
  PendingTokenTimes pending_token_times_;
  // Keyed by shard ID and gallery ID.
  std::map<std::pair<uint32_t, uint64_t>, GalleryDeletionProgress> deletion_progress_;
  base::PeriodicTask purge_task_;
  base::PeriodicTask collection_task_;
};

}  // namespace whorl::worker
