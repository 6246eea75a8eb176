#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/shard/subject_key.h"
#include "whorl/internal/v1/worker.pb.h"

// The interfaces through which replication does I/O. The worker and the simulator implement them.
namespace whorl::replication {

// The storage of one replica. A write is durable and searchable when its call returns.
class ReplicaStore {
 public:
  virtual ~ReplicaStore() = default;

  virtual const pb::ReplicaState& state() const = 0;
  // Returns DATA_LOSS once the replica is corrupt, and another error once a write has failed.
  virtual absl::Status health() const = 0;
  virtual void MarkCorrupt(std::string_view reason) = 0;

  // Atomically applies `changes` and replaces the state.
  virtual absl::Status Write(std::span<const pb::SubjectChange* const> changes,
                             pb::ReplicaState state) = 0;
  // Deletes all data, which also clears corruption. If `state` has no incarnation, the worker no
  // longer has a replica of the shard.
  virtual absl::Status Reset(pb::ReplicaState state) = 0;

  // These have the contracts of the shard::ShardStore methods of the same names.
  virtual absl::StatusOr<pb::SubjectRecord> ReadRecord(std::string_view key) = 0;
  virtual absl::StatusOr<pb::SubjectChange> ReadSubject(std::string_view key) = 0;
  virtual absl::StatusOr<std::vector<std::string>> ListKeys(std::string_view after_key,
                                                            int max_count) = 0;
};

// The clock, the network and etcd. Results arrive asynchronously, as ReplicationStateMachine
// events.
class Environment {
 public:
  virtual ~Environment() = default;

  // Returns the current time. Used only for timeouts; safety does not depend on clock accuracy.
  virtual absl::Time Now() = 0;
  // Returns a random value other than 0.
  virtual uint64_t GenerateRandomId() = 0;
  // Causes exactly one call of OnResponse with `message_id`, with an error after a timeout.
  // `traceparent` may be empty.
  virtual void Send(uint64_t message_id, pb::ReplicateRequest request,
                    const std::string& traceparent) = 0;
  // Replaces the placement in etcd if it equals `expected`. Causes exactly one call of
  // OnCompareAndSwapDone.
  virtual void CompareAndSwap(const pb::Placement& expected, const pb::Placement& proposed) = 0;
};

// The default and minimum of PlacementHints::heartbeat_interval.
inline constexpr absl::Duration kHeartbeatInterval = absl::Milliseconds(500);

// A worker's view of the cluster. Stale or wrong hints reduce availability, but never safety.
struct PlacementHints {
  int replica_count = 1;
  // The workers that should store the shard, the primary first. Empty while membership is changing.
  std::vector<std::string> target_workers;
  std::set<std::string> lease_expired_workers;
  // Workers that report that their replica of this shard has failed.
  std::set<std::string> failed_workers;
  bool metadata_store_reachable = true;
  // How often an idle primary contacts each replica.
  absl::Duration heartbeat_interval = kHeartbeatInterval;
  // True while a resize adds replicas to a cluster that had one.
  bool allows_single_replica = false;
  // Safety does depend on the remaining fields, which must all be from one configuration. That may
  // be outdated.
  uint64_t config_version = 0;
  uint64_t seal_version = 0;      // The value that Placement.seal_version should have.
  uint64_t initial_sequence = 0;  // That of the shard's first replica.

  // Returns the number of in-sync replicas that a write needs.
  int GetMinReplicaCount() const { return allows_single_replica || replica_count == 1 ? 1 : 2; }
  bool IsSuspect(const std::string& worker) const {
    return lease_expired_workers.contains(worker) || failed_workers.contains(worker);
  }
  bool operator==(const PlacementHints&) const = default;
};

// An operation that waits for its shard's primary.
struct PendingWrite {
  pb::Operation operation;
  // The write fails if it has not been added to a batch by this time.
  absl::Time deadline = absl::InfiniteFuture();
  // Called once. SHARD_UNAVAILABLE means that the operation may or may not have taken effect.
  std::function<void(pb::OperationResult)> done;
  // The W3C header of a sampled trace, or empty. A batch is replicated in one of its writes'
  // traces.
  std::string traceparent;
};

}  // namespace whorl::replication
