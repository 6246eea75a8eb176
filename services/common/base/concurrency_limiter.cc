#include "services/common/base/concurrency_limiter.h"

#include <algorithm>

#include "services/common/base/compute_pool.h"
#include "services/common/base/errors.h"

namespace whorl::base {
namespace {

// A request that takes longer has spent most of that time queued.
constexpr absl::Duration kSlowRequestThreshold = absl::Seconds(1);

}  // namespace

bool ConcurrencyLimiter::CanAdmit(const std::string& client) const {
  if (running_count_ < limit_) return true;
  if (running_count_ >= 1.25 * limit_) return false;
  const auto entry = running_counts_by_client_.find(client);
  return entry == running_counts_by_client_.end() ||
         entry->second < limit_ / running_counts_by_client_.size();
}

void ConcurrencyLimiter::ReleaseSlot(const std::string& client) {
  --running_count_;
  if (--running_counts_by_client_[client] == 0) running_counts_by_client_.erase(client);
}

absl::Status ConcurrencyLimiter::Run(RequestContext& context,
                                     absl::FunctionRef<absl::Status()> task,
                                     const std::string& client) {
  {
    absl::MutexLock lock(mutex_);
    if (!CanAdmit(client)) {
      return MakeError(v1::ERROR_REASON_OVERLOADED, "concurrency limit reached: ", running_count_,
                       " requests of this class are in progress; retry with backoff");
    }
    ++running_count_;
    ++running_counts_by_client_[client];
  }
  bool has_yielded = false;
  context.yield_slot = [&] {
    absl::MutexLock lock(mutex_);
    if (!has_yielded && yielded_count_ < max_concurrency_) {
      has_yielded = true;
      ++yielded_count_;
      ReleaseSlot(client);
    }
    return has_yielded;
  };
  const absl::Time start_time = absl::Now();
  const absl::Status status = task();
  const absl::Duration elapsed = absl::Now() - start_time;
  context.yield_slot = nullptr;

  absl::MutexLock lock(mutex_);
  if (has_yielded) {
    --yielded_count_;
    return status;  // Its duration says nothing about this node's load.
  }
  const bool overloaded = absl::IsCancelled(status) ||
                          elapsed > (context.deadline - start_time) / 2 ||
                          GetErrorReason(status) == v1::ERROR_REASON_OVERLOADED;
  // Requests that are slow but well within their deadlines tolerate a longer queue.
  const int min_limit = overloaded ? GetCoreCount() + 2 : 4 * GetCoreCount() + 24;
  if (adaptive_ && (overloaded || elapsed > kSlowRequestThreshold) && running_count_ > min_limit) {
    limit_ = std::min(limit_, std::max<double>(running_count_ - 1, min_limit));
  } else if (!overloaded) {
    limit_ = std::min<double>(limit_ + 0.25, max_concurrency_);
  }
  ReleaseSlot(client);
  return status;
}

}  // namespace whorl::base
