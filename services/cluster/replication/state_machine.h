#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>

#include "services/cluster/replication/environment.h"
#include "services/cluster/replication/primary.h"
#include "services/cluster/replication/replica_state.h"

namespace whorl::replication {

// The replication protocol of one worker for one shard, whether or not the worker has a replica;
// see docs/cluster.md. Not thread-safe: deliver events one at a time, and call Advance after each
// and a few times per second. After a failed write, reopen the store and create a new state
// machine.
class ReplicationStateMachine {
 public:
  // `store` and `environment` must outlive this object.
  ReplicationStateMachine(std::string worker, uint32_t shard_index, ReplicaStore& store,
                          Environment& environment, ReplicationLimits limits = {});

  // Adopts a placement that was stored in etcd, unless a newer one is known.
  void ApplyPlacement(const pb::Placement& placement);
  void SetHints(const PlacementHints& hints);
  // Queues `write`, or fails it with SHARD_UNAVAILABLE if this worker is not the primary.
  void SubmitWrite(PendingWrite write);
  absl::StatusOr<pb::ReplicateResponse> HandleRequest(const pb::ReplicateRequest& request);
  void OnResponse(uint64_t message_id, const absl::StatusOr<pb::ReplicateResponse>& response);
  // `current` is etcd's value after the compare-and-swap. An error means that the outcome is
  // unknown.
  void OnCompareAndSwapDone(const absl::StatusOr<pb::Placement>& current);

  // Processes timeouts, starts batches and proposes placement changes.
  void Advance();

  bool is_primary() const { return primary_.has_value(); }
  bool IsListed() const { return FindReplica(placement_, worker_) != nullptr; }
  // Returns whether the store has the incarnation that the newest known placement lists.
  bool IsInSync() const;

 private:
  bool IsStoreUsable() const;
  absl::Status HandleAppend(const pb::ReplicateRequest::Append& append,
                            pb::ReplicateResponse& response);
  absl::Status HandleChunk(const pb::ReplicateRequest::Chunk& chunk,
                           pb::ReplicateResponse& response);
  // Starts a new incarnation that is not in sync, and keeps the records of a healthy store so that
  // a state transfer needs to send only those that differ.
  void BeginIncarnation();
  // Returns whether the store holds retained records that no state transfer is expected to use.
  bool HasUnneededRecords() const;
  void PlaceNewShard();
  void ProposePlacement(const pb::Placement& next);

  const std::string worker_;
  ReplicaStore& store_;
  Environment& environment_;
  const ReplicationLimits limits_;
  PlacementHints hints_;
  bool has_hints_ = false;
  pb::Placement placement_;
  absl::Time last_primary_contact_;
  bool compare_and_swap_pending_ = false;
  absl::Time next_compare_and_swap_time_ = absl::InfinitePast();
  std::optional<Primary> primary_;
};

}  // namespace whorl::replication
