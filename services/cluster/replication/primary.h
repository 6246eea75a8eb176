#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "services/cluster/replication/environment.h"
#include "services/cluster/replication/peer_connection.h"
#include "services/cluster/replication/state_transfer.h"

namespace whorl::replication {

struct ReplicationLimits {
  int max_queued_writes = 20'000;
  size_t max_batch_bytes = 8 << 20;
  int max_chunk_subjects = 1000;
};

// The primary's state for one epoch. It catches the replicas up, commits one batch at a time,
// transfers the shard to the joining replica, and computes placement changes. Not thread-safe.
class Primary {
 public:
  // `store`, `environment` and `hints` must outlive this object. `restarted` abandons any state
  // transfer, because chunks that were sent before the restart may still be in flight.
  Primary(ReplicaStore& store, Environment& environment, const PlacementHints& hints,
          const ReplicationLimits& limits, bool restarted);
  // Fails the remaining writes with SHARD_UNAVAILABLE, so that their callers retry.
  ~Primary();

  void SubmitWrite(PendingWrite write);
  void OnResponse(uint64_t message_id, const absl::StatusOr<pb::ReplicateResponse>& response);

  // Completes committed writes, starts the next batch and sends requests. Returns the store's
  // errors.
  absl::Status Advance();

  // Returns the placement to propose, or nothing if the current one should stay.
  std::optional<pb::Placement> ComputeNextPlacement() const;

 private:
  struct Peer {
    PeerConnection connection;
    std::optional<uint64_t> sequence;
    uint64_t round_sent = 0;
    uint64_t round_acknowledged = 0;
    bool has_wrong_incarnation = false;
  };

  uint64_t sequence() const { return store_.state().tail().sequence(); }
  bool IsCaughtUp(const Peer& peer) const;
  bool AllPeersCaughtUp() const;
  bool IsFailed(const std::string& worker) const;

  absl::Status StoreBatch(pb::Batch batch);
  absl::Status BeginBatch();
  absl::Status SendAppends();
  absl::Status SendChunk();
  void DropExpiredWrites();
  pb::ReplicateRequest MakeRequest(const std::string& worker) const;

  bool RemoveFailedReplicas(pb::Placement& next) const;
  bool PlanRebalance(pb::Placement& next) const;

  ReplicaStore& store_;
  Environment& environment_;
  const PlacementHints& hints_;
  const ReplicationLimits limits_;
  const pb::Placement placement_;
  const absl::Time start_time_;

  std::map<std::string, Peer> peers_;
  // Increases with each batch, even an empty one: its results are valid only if every replica
  // acknowledges this primary afterwards.
  uint64_t round_ = 1;
  std::optional<pb::Batch> latest_batch_;
  std::string batch_traceparent_;
  std::deque<PendingWrite> queue_;
  std::vector<std::pair<std::function<void(pb::OperationResult)>, pb::OperationResult>>
      uncommitted_;

  std::optional<StateTransfer> transfer_;
  PeerConnection transfer_connection_;
};

}  // namespace whorl::replication
