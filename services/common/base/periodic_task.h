#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <functional>
#include <thread>

namespace whorl::base {

// Runs a task on a dedicated thread: immediately, then `interval` after each run ends. Declare it
// after every member that the task uses, so that it is destroyed first.
class PeriodicTask {
 public:
  PeriodicTask(absl::Duration interval, std::function<void()> task);
  ~PeriodicTask() { Stop(); }

  // Starts the next run without waiting for the interval. Has no effect after Stop. Thread-safe.
  void Wake() ABSL_LOCKS_EXCLUDED(mutex_);

  // Prevents further runs and blocks until the current one returns. Idempotent. Must not be called
  // from the task or concurrently with itself.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // Blocks until `timeout` elapses or Wake or Stop is called. Returns false after Stop.
  bool WaitForNextRun(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Mutex mutex_;
  bool wake_requested_ ABSL_GUARDED_BY(mutex_) = false;
  bool stop_requested_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace whorl::base
