#include "services/common/auth/rate_limiter.h"

#include <algorithm>

#include "services/common/base/errors.h"

namespace whorl::auth {

absl::Status RateLimiter::TryAcquire(const std::string& identity, double calls_per_second,
                                     absl::Time now) {
  const absl::Duration call_interval = absl::Seconds(1 / calls_per_second);
  const absl::Duration burst_duration = std::max(call_interval, absl::Seconds(1));
  absl::MutexLock lock(mutex_);
  absl::Time& next_arrival_time = next_arrival_times_.try_emplace(identity, now).first->second;
  // The upper bound discards a backlog left by a lower rate or by a backward clock adjustment.
  next_arrival_time = std::clamp(next_arrival_time, now, now + burst_duration);
  if (next_arrival_time + call_interval > now + burst_duration) {
    return base::MakeError(v1::ERROR_REASON_RATE_LIMITED, base::Quote(identity),
                           " exceeded its rate limit of ", calls_per_second,
                           " calls per second; retry with backoff");
  }
  next_arrival_time += call_interval;
  return absl::OkStatus();
}

}  // namespace whorl::auth
