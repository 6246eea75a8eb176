#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "services/cluster/metadata/cluster_view.h"
#include "services/cluster/replication/state_machine.h"
#include "services/cluster/routing/worker_directory.h"
#include "services/worker/shard_replica.h"

namespace whorl::worker {

// Runs one shard's replication state machine on a dedicated thread, and connects it to the system
// clock, gRPC and the metadata store. Thread-safe.
class ShardRunner : private replication::Environment {
 public:
  // Starts the thread, which first loads `replica`. All references must outlive the runner.
  ShardRunner(std::string worker_id, ShardReplica& replica, metadata::ClusterView& view,
              routing::WorkerDirectory& workers);
  // No call may be in progress.
  ~ShardRunner() override;

  // Replaces any update that the thread has not yet applied. Does not block.
  void UpdatePlacement(pb::Placement placement, replication::PlacementHints hints)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // Enqueues `writes`. While the replica is loading, they fail immediately with SHARD_UNAVAILABLE.
  void SubmitWrites(std::vector<replication::PendingWrite> writes);
  // Blocks until the shard's thread has processed `request`.
  absl::StatusOr<pb::ReplicateResponse> HandleReplicate(const pb::ReplicateRequest& request);

  ShardReplica& replica() const { return replica_; }
  // Returns whether the replica's indexes are being built from disk.
  bool is_loading() const { return is_loading_; }
  bool is_primary() const { return is_primary_; }
  // Returns whether the placement lists a replica here that is corrupt, unwritable or missing.
  bool has_failed() const { return has_failed_; }

 private:
  using Event = std::function<void()>;

  absl::Time Now() override { return absl::Now(); }
  uint64_t GenerateRandomId() override;
  void Send(uint64_t message_id, pb::ReplicateRequest request,
            const std::string& traceparent) override;
  void CompareAndSwap(const pb::Placement& expected, const pb::Placement& proposed) override;

  void PostEvent(Event event) ABSL_LOCKS_EXCLUDED(mutex_);
  void RunEventLoop(const std::stop_token& stop_token);
  // Waits at most one tick for work, applies `pending_update_`, and returns the queued events.
  std::vector<Event> WaitForEvents(const std::stop_token& stop_token) ABSL_LOCKS_EXCLUDED(mutex_);
  void ProcessEvents(const std::vector<Event>& events);
  void RestartStateMachine(const std::stop_token& stop_token);

  const std::string worker_id_;
  ShardReplica& replica_;
  metadata::ClusterView& view_;
  routing::WorkerDirectory& workers_;
  std::atomic<bool> is_loading_ = true;
  std::atomic<bool> is_primary_ = false;
  std::atomic<bool> has_failed_ = false;

  absl::Mutex mutex_;
  absl::CondVar state_changed_;
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
  std::set<std::shared_ptr<grpc::ClientContext>> active_calls_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::pair<pb::Placement, replication::PlacementHints>> pending_update_
      ABSL_GUARDED_BY(mutex_);

  // Accessed only by the shard's thread.
  std::optional<replication::ReplicationStateMachine> state_machine_;
  pb::Placement placement_;
  replication::PlacementHints hints_;
  std::jthread compare_and_swap_thread_;

  std::jthread thread_;
};

// The runners of a worker, by ascending shard ID. Holding one keeps its replica from being deleted.
using ShardRunners = std::vector<std::shared_ptr<ShardRunner>>;

}  // namespace whorl::worker
