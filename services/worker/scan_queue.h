#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "services/common/base/compute_pool.h"
#include "services/common/base/request_context.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/batching_queue.h"
#include "services/worker/replica_data.h"
#include "services/worker/scan.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::worker {

// Schedules a worker's searches on its compute threads; see docs/search.md. Waiting bulk searches
// of the same galleries are batched into one pass over the index. They, and interactive searches
// that have used their time slice, yield to the other interactive ones. Thread-safe.
class ScanQueue {
 public:
  using ReplicaSpan = std::span<const std::shared_ptr<ReplicaData>>;

  ScanQueue(int thread_count, telemetry::MetricRegistry& metrics);

  // Blocks until it has one result per element of `replicas`, covering all data that the replica
  // held when the call started. An outer error, such as OVERLOADED, fails the request; after an
  // error of one replica, the coordinator retries that shard on another.
  absl::StatusOr<std::vector<absl::StatusOr<pb::QueryResult>>> RunScan(
      const base::RequestContext& context, const pb::ScanQuery& query, ReplicaSpan replicas);

 private:
  struct Job {
    const pb::ScanQuery& query;
    absl::StatusOr<std::unique_ptr<PreparedScan>> scan = nullptr;  // Set when its batch starts.
    absl::Time deadline;
    std::vector<absl::StatusOr<pb::QueryResult>> results;  // One per replica.
    std::atomic<bool> abandoned = false;
  };
  using JobBatch = std::span<Job* const>;
  class BatchMonitor;
  struct StageCounters {
    prometheus::Counter& items;
    prometheus::Counter& seconds;
  };

  // The search threads call `on_poll` frequently.
  void SearchReplica(JobBatch jobs, const ReplicaData& replica, size_t replica_index,
                     absl::FunctionRef<void()> on_poll);
  void RunBatch(const base::RequestContext& leader_context, JobBatch jobs, ReplicaSpan replicas,
                bool is_bulk);
  void RecordSearchMetrics(const index::SearchResult& result);

  base::ComputePool pool_;
  BatchingQueue<Job> interactive_queue_;
  BatchingQueue<Job> bulk_queue_;
  prometheus::Counter& prints_searched_;
  prometheus::Gauge& queue_depth_;
  // Resolved once, because a lookup by label takes a lock.
  std::vector<StageCounters> stage_counters_;
};

}  // namespace whorl::worker
