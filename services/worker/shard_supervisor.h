#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "services/cluster/metadata/cluster_view.h"
#include "services/cluster/placement/planner.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/data_directory.h"
#include "services/worker/garbage_collector.h"
#include "services/worker/shard_runner.h"
#include "services/worker/worker_options.h"

namespace whorl::worker {

// A worker's runners for one configuration that it has persisted. Writes are routed by it, so that
// a recovery finds the layout of every acknowledged write on a disk.
struct ShardSet {
  placement::Layout current_layout, target_layout;  // The second is usually empty.
  uint32_t unused_shard = 0;
  ShardRunners runners;

  // Returns null if neither layout has the shard.
  ShardRunner* FindRunner(uint32_t shard_id) const;
};

// Starts a ShardRunner for each shard and passes placement changes to them. All references given to
// the constructor, except `options`, must outlive it.
class ShardSupervisor {
 public:
  ShardSupervisor(const WorkerOptions& options, DataDirectory& data_directory,
                  metadata::ClusterView& view, routing::WorkerDirectory& workers,
                  telemetry::MetricRegistry& metrics);

  // Persists the current cluster configuration, starts and stops runners to match it, and updates
  // each runner whose placement or hints changed. Returns true if this call started a runner.
  // Must not be called concurrently with itself.
  bool ReconcilePlacements();

  // Stops and destroys the runners. No other call may be in progress or follow.
  void StopRunners();

  // The remaining methods are thread-safe. The set is empty until the runners are started.
  std::shared_ptr<const ShardSet> GetShardSet() const ABSL_LOCKS_EXCLUDED(mutex_);
  ShardRunners runners() const { return GetShardSet()->runners; }
  bool is_started() const { return !GetShardSet()->runners.empty(); }
  // Whether shards that an earlier result of GetShardSet omitted may still have files.
  bool has_retired_shards() const { return has_retired_shards_; }

 private:
  // Publishes the runners of the persisted configuration, and returns whether they have changed.
  bool UpdateShardSet() ABSL_LOCKS_EXCLUDED(mutex_);
  void DeleteRetiredShards();

  const absl::Duration purge_interval_;
  DataDirectory& data_directory_;
  metadata::ClusterView& view_;
  routing::WorkerDirectory& workers_;
  prometheus::Counter& purged_counter_;
  placement::PlacementPlanner planner_;

  mutable absl::Mutex mutex_;
  std::shared_ptr<const ShardSet> shard_set_ ABSL_GUARDED_BY(mutex_) = std::make_shared<ShardSet>();
  // By shard ID. A runner becomes null once no call uses it.
  std::map<uint32_t, std::shared_ptr<ShardRunner>> retired_runners_;
  std::atomic<bool> has_retired_shards_ = false;
  std::optional<GarbageCollector> garbage_collector_;
  // The placement epoch and hints last passed to each runner, by shard ID.
  std::map<uint32_t, std::pair<uint64_t, replication::PlacementHints>> last_applied_updates_;
};

}  // namespace whorl::worker
