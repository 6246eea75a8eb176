#pragma once

#include <absl/time/time.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "services/cluster/replication/environment.h"

namespace whorl::replication {

inline constexpr absl::Duration kRetryBackoff = absl::Milliseconds(200);
// A worker is unresponsive after the first timeout if etcd also reports it as failed, and otherwise
// after the second. An expired lease alone is not enough: a pause of etcd expires every lease.
inline constexpr absl::Duration kSuspectTimeout = absl::Milliseconds(1500);
inline constexpr absl::Duration kFailureTimeout = absl::Seconds(10);

inline bool IsUnresponsive(const PlacementHints& hints, const std::string& worker,
                           absl::Duration unacknowledged_time) {
  return unacknowledged_time >= (hints.IsSuspect(worker) ? kSuspectTimeout : kFailureTimeout);
}

// A primary's request state for one other worker, with at most one request in flight.
class PeerConnection {
 public:
  bool IsReadyToSend(absl::Time now) const { return pending_message_id_ == 0 && now >= retry_at_; }
  bool IsHeartbeatDue(absl::Time now, absl::Duration interval) const {
    return now - sent_at_ >= interval;
  }
  bool IsWaitingFor(uint64_t message_id) const { return pending_message_id_ == message_id; }
  // Returns the time since the first request that has not been followed by an accepting response.
  absl::Duration GetTimeSinceUnacknowledged(absl::Time now) const {
    return std::max(now - unacknowledged_since_, absl::ZeroDuration());
  }

  void Send(Environment& environment, pb::ReplicateRequest request,
            const std::string& traceparent = "") {
    pending_message_id_ = environment.GenerateRandomId();
    sent_at_ = environment.Now();
    unacknowledged_since_ = std::min(unacknowledged_since_, sent_at_);
    environment.Send(pending_message_id_, std::move(request), traceparent);
  }

  void OnResponse(bool accepted, absl::Time now) {
    pending_message_id_ = 0;
    if (accepted) {
      unacknowledged_since_ = absl::InfiniteFuture();
    } else {
      retry_at_ = now + kRetryBackoff;
    }
  }

 private:
  uint64_t pending_message_id_ = 0;
  absl::Time sent_at_ = absl::InfinitePast();
  absl::Time retry_at_ = absl::InfinitePast();
  absl::Time unacknowledged_since_ = absl::InfiniteFuture();
};

}  // namespace whorl::replication
