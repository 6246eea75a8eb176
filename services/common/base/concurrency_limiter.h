#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>

#include <string>

#include "services/common/base/request_context.h"

namespace whorl::base {

// Limits the number of requests in progress. An adaptive limit decreases while requests are slow or
// cancelled, so that admitted requests still meet their deadlines. Thread-safe.
class ConcurrencyLimiter {
 public:
  // The limit starts at `max_concurrency`, and stays there unless `adaptive` is true.
  ConcurrencyLimiter(int max_concurrency, bool adaptive)
      : max_concurrency_(max_concurrency), adaptive_(adaptive), limit_(max_concurrency) {}

  // Runs `task` and returns its status. At the limit, returns OVERLOADED without blocking. During
  // `task`, up to `max_concurrency` requests may leave the limit by `context.TryYieldSlot()`.
  //
  // A `client` with less than an equal share of the limit may exceed the limit by a quarter, so
  // that no client can exclude the others.
  absl::Status Run(RequestContext& context, absl::FunctionRef<absl::Status()> task,
                   const std::string& client = {}) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool CanAdmit(const std::string& client) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseSlot(const std::string& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int max_concurrency_;
  const bool adaptive_;
  absl::Mutex mutex_;
  double limit_ ABSL_GUARDED_BY(mutex_);
  int running_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, int> running_counts_by_client_ ABSL_GUARDED_BY(mutex_);
  int yielded_count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace whorl::base
