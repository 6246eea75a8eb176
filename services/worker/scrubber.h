#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <cstdint>
#include <map>
#include <string>

#include "services/cluster/placement/topology.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/shard_replica.h"

namespace whorl::worker {

// Reads all data of a worker's replicas, a part at a time, to find corruption before a request or a
// state transfer does. A corrupt replica is failed, and so rebuilt, only if the shard has another:
// the only replica keeps serving the data that is intact.
class Scrubber {
 public:
  // Each replica is read once per `interval`. `metrics` must outlive this object.
  Scrubber(std::string worker_id, absl::Duration interval, telemetry::MetricRegistry& metrics);

  // Reads about `max_bytes` of `replica` if it is due, and returns the number of bytes read. Must
  // not be called concurrently with itself.
  int64_t ScrubReplica(ShardReplica& replica, const placement::Topology& topology,
                       int64_t max_bytes) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the corruption that was found in `replica`, or OK. Thread-safe.
  absl::Status GetCorruption(const ShardReplica& replica) const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Progress {
    uint64_t incarnation = 0;
    shard::ShardStore::ScrubCursor cursor;
    absl::Time due_time = absl::InfinitePast();
    absl::Status corruption;
  };

  bool HasOtherReplica(const placement::Topology& topology, uint32_t shard_index) const;

  const std::string worker_id_;
  const absl::Duration interval_;
  prometheus::Counter& bytes_counter_;
  mutable absl::Mutex mutex_;
  std::map<uint32_t, Progress> progress_by_shard_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::worker
