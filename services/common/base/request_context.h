#pragma once

#include <absl/status/status.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <algorithm>
#include <functional>
#include <string>

#include "services/common/base/trace.h"

namespace whorl::base {

// The interval at which a blocked thread checks its request for cancellation.
inline constexpr absl::Duration kCancellationPollInterval = absl::Milliseconds(20);

// The deadline, cancellation state and ID of a request. The default has no deadline and is never
// cancelled.
struct RequestContext {
  absl::Time deadline = absl::InfiniteFuture();
  // May be null. May be called from any thread until the request's handler returns.
  std::function<bool()> is_cancelled;
  // Identifies the request in the logs of every node that processes it.
  std::string request_id;
  // Whether the caller is not allowed to learn which subject IDs exist.
  bool conceals_subject_ids = false;
  // Set by admission control, or null. See TryYieldSlot.
  std::function<bool()> yield_slot;
  // The parent of the spans that the holder of this context records.
  SpanHandle span;

  // Declares that the request is about to wait for a failed component, so that it no longer counts
  // toward the concurrency limit. Returns false if too many requests are waiting already.
  // Idempotent and thread-safe.
  bool TryYieldSlot() const { return !yield_slot || yield_slot(); }

  // Returns DEADLINE_EXCEEDED or CANCELLED if the caller no longer needs the result.
  absl::Status CheckActive() const {
    if (absl::Now() >= deadline) return absl::DeadlineExceededError("request deadline exceeded");
    if (is_cancelled && is_cancelled()) return absl::CancelledError("request cancelled by caller");
    return absl::OkStatus();
  }

  // Returns a copy whose deadline is at most `timeout` from now.
  RequestContext WithTimeout(absl::Duration timeout) const {
    RequestContext context = *this;
    context.deadline = std::min(deadline, absl::Now() + timeout);
    return context;
  }
};

}  // namespace whorl::base
