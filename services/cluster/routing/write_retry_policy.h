#pragma once

#include <absl/time/time.h>

#include <algorithm>
#include <optional>

#include "services/cluster/placement/topology.h"
#include "services/cluster/subjects/subject_state_machine.h"

// The decisions of a routed write, which the router and the simulator share.
namespace whorl::routing {

// How long a write is retried: several times the duration of a failover.
inline constexpr absl::Duration kWriteTimeout = absl::Seconds(15);

// Returns the placement of the shard that `operation` applies to, which is empty if `topology`
// lacks that shard.
inline const pb::Placement& FindPlacement(const placement::Topology& topology,
                                          const pb::Operation& operation) {
  const pb::Placement* placement = topology.FindPlacement(
      placement::ComputeShardId(operation, placement::GetCurrentLayout(topology.config)));
  return placement != nullptr ? *placement : pb::Placement::default_instance();
}

// Returns whether the operation must be sent again, because its outcome is unknown.
inline bool IsRetryable(const pb::OperationResult& result) {
  return result.error().reason() == v1::ERROR_REASON_SHARD_UNAVAILABLE;
}

// The exponential backoff between the attempts of one write.
class WriteRetryPolicy {
 public:
  explicit WriteRetryPolicy(absl::Time deadline) : deadline_(deadline) {}

  // Returns the delay before the next attempt, or nothing if too little time remains for one.
  std::optional<absl::Duration> GetNextBackoff(absl::Time now) {
    const absl::Duration backoff = backoff_;
    backoff_ = std::min(2 * backoff_, kMaxBackoff);
    if (now + 2 * backoff >= deadline_) return std::nullopt;
    return backoff;
  }

 private:
  static constexpr absl::Duration kMaxBackoff = absl::Milliseconds(100);

  absl::Time deadline_;
  absl::Duration backoff_ = absl::Milliseconds(5);
};

}  // namespace whorl::routing
