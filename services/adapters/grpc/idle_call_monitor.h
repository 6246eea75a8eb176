#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>
#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "services/common/base/periodic_task.h"

namespace whorl::grpc_adapter {

// Cancels calls whose thread is blocked on an idle client, so that such clients cannot exhaust the
// server's threads. Must outlive the server. Thread-safe.
class IdleCallMonitor {
 public:
  struct Options {
    absl::Duration idle_timeout = absl::Minutes(5);
    // Beyond this many waits of calls that no concurrency limit covers, the oldest one of the
    // connection that has the most is cancelled.
    int max_unadmitted_count = 256;
  };

  // Marks a call as waiting for its client, until it is destroyed.
  class ScopedWait {
   public:
    // `is_admitted` means that a concurrency limit covers the call. The timeout restarts while
    // `is_busy`, if set, returns true; it is called from another thread.
    ScopedWait(IdleCallMonitor& monitor, grpc::ServerContextBase& context, bool is_admitted,
               std::function<bool()> is_busy = nullptr);
    ScopedWait(const ScopedWait&) = delete;
    ScopedWait& operator=(const ScopedWait&) = delete;
    ~ScopedWait();

   private:
    IdleCallMonitor& monitor_;
    uint64_t id_ = 0;
  };

  explicit IdleCallMonitor(const Options& options);

  // Also monitors the streams of gRPC's reflection service in the server that `builder` builds.
  void MonitorReflection(grpc::ServerBuilder& builder);

 private:
  struct Wait {
    grpc::ServerContextBase* context;
    bool is_admitted;
    std::function<bool()> is_busy;
    absl::Time start_time;
    std::string peer;  // Looked up only when a call must be evicted.
  };
  using WaitMap = std::map<uint64_t, Wait>;

  void RemoveWait(WaitMap::iterator wait) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EvictUnadmittedCall() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CancelTimedOutCalls() ABSL_LOCKS_EXCLUDED(mutex_);

  const Options options_;
  absl::Mutex mutex_;
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  WaitMap waits_ ABSL_GUARDED_BY(mutex_);  // By ID, so the oldest is first.
  int unadmitted_count_ ABSL_GUARDED_BY(mutex_) = 0;
  base::PeriodicTask timeout_task_;
};

}  // namespace whorl::grpc_adapter
