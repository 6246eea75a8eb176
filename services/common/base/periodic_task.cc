#include "services/common/base/periodic_task.h"

#include <utility>

namespace whorl::base {

PeriodicTask::PeriodicTask(absl::Duration interval, std::function<void()> task)
    : thread_([this, interval, task = std::move(task)] {
        for (absl::Duration delay; WaitForNextRun(delay); delay = interval) task();
      }) {}

void PeriodicTask::Wake() {
  absl::MutexLock lock(mutex_);
  wake_requested_ = true;
}

void PeriodicTask::Stop() {
  {
    absl::MutexLock lock(mutex_);
    stop_requested_ = true;
  }
  if (thread_.joinable()) thread_.join();
}

bool PeriodicTask::WaitForNextRun(absl::Duration timeout) {
  const auto is_signaled = [this] {
    mutex_.AssertReaderHeld();
    return wake_requested_ || stop_requested_;
  };
  absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&is_signaled), timeout);
  wake_requested_ = false;
  return !stop_requested_;
}

}  // namespace whorl::base
