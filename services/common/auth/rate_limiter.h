#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <string>

namespace whorl::auth {

// Limits the call rate of each identity with the generic cell rate algorithm. The burst size is one
// second of calls, and at least one call. Thread-safe.
class RateLimiter {
 public:
  // Counts one call at time `now`, or returns RATE_LIMITED if it would exceed `calls_per_second`.
  // State is kept for every `identity`, so it must be authenticated.
  absl::Status TryAcquire(const std::string& identity, double calls_per_second, absl::Time now)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Mutex mutex_;
  // The theoretical arrival time of each identity's next call, were its calls evenly spaced.
  absl::flat_hash_map<std::string, absl::Time> next_arrival_times_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::auth
