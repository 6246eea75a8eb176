#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "storage/shard/subject_key.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::routing {

// The state machine of one read. It obtains a result from one in-sync replica of each shard, and
// validates that the replica was in sync after the read began: either every replica confirms the
// epoch, or etcd does. It does no I/O; the router and the simulator drive it. Not thread-safe.
class LinearizableRead {
 public:
  // `placements` are those of the shards to read, and may be stale.
  explicit LinearizableRead(std::span<const pb::Placement* const> placements);

  // Returns the requests to send now, without their query. Workers in `suspects` run the query only
  // if no other replica can.
  std::vector<pb::ReadRequest> PlanRequests(const std::set<std::string>& suspects);
  void OnResponse(const pb::ReadRequest& request, absl::StatusOr<pb::ReadResponse> response);
  // Hedges the queries that are pending on `worker`: PlanRequests sends them to another replica
  // too, and the first result is used.
  void OnWorkerUnresponsive(const std::string& worker);
  // `placements` are those of all shards of the current layout, from a linearizable read of etcd
  // after this read began.
  void OnPlacementsValidated(std::span<const pb::Placement> placements);

  // What the driver knows about the requests that it has sent.
  struct DriverState {
    bool has_pending_requests = false;
    // Whether a pending request went to a worker that is not a suspect.
    bool expects_response = false;
    // Whether a poll for responses timed out while the read was stalled.
    bool confirmations_overdue = false;
    bool metadata_store_reachable = true;
  };

  // Returns the backoff after which the driver must read etcd and call OnPlacementsValidated, or
  // nothing if it should wait for its pending requests. With none pending, the read has failed.
  std::optional<absl::Duration> ScheduleValidation(const DriverState& driver);

  // Returns whether every shard has a validated result.
  bool IsDone() const;
  // Returns whether no needed query is pending, so that only etcd or a confirmation can make
  // progress.
  bool IsStalled() const;
  // Whether a resize has replaced the shards, so that the read must start again.
  bool is_layout_outdated() const { return is_layout_outdated_; }
  // An error, such as overload, that must not be retried on another replica; otherwise OK.
  const absl::Status& rejection() const { return rejection_; }

  struct Result {
    std::vector<pb::QueryResult> shard_results;
    std::vector<uint32_t> missing_shards;
    absl::Status first_error;  // Why the first missing shard has no result.
  };
  Result TakeResult() &&;

 private:
  struct ShardState {
    pb::Placement placement;
    bool epoch_validated = false;
    bool confirmations_requested = false;
    std::set<std::string> confirming_workers;
    std::set<std::string> pending_workers;  // Those that are running the query.
    std::string awaited_worker;             // The one of them that is not hedged, if any.
    std::set<std::string> tried_workers;
    std::optional<pb::QueryResult> result;
    pb::Replica result_source;
    std::string last_error = "it has no replica yet";
  };

  std::map<uint32_t, ShardState> shards_;
  absl::Status rejection_;
  bool is_layout_outdated_ = false;
  size_t validation_count_ = 0;
};

}  // namespace whorl::routing
