#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "services/common/base/errors.h"
#include "services/common/base/request_context.h"

namespace whorl::worker {

// Groups waiting jobs that have the same batch key, so that they share one pass over their data.
// Each key has an independent FIFO queue. There are no internal threads: the caller at the head of
// a queue runs the batch. `Job` must have a member `std::atomic<bool> abandoned`. Thread-safe.
template <typename Job>
class BatchingQueue {
 public:
  struct Limits {
    int max_running_batches = 1;  // Per batch key.
    int max_batch_size = 1;
    int max_waiting_jobs = 1;      // Over all batch keys.
    int max_released_batches = 0;  // Over all batch keys; see ReleaseSlot.
  };
  // The first of `jobs` belongs to the calling thread.
  using BatchFunction = absl::FunctionRef<void(std::span<Job* const> jobs)>;

  explicit BatchingQueue(Limits limits) : limits_(limits) {}

  // Blocks until `job` has been processed, by `process_batch` or by another caller's function.
  // Returns OVERLOADED immediately if the queue is full. If `context` becomes inactive, returns its
  // error: at once while the job is waiting, or, if another caller is running it, after setting
  // `job.abandoned` and waiting for that batch.
  absl::Status RunJob(const base::RequestContext& context, const std::string& batch_key, Job& job,
                      BatchFunction process_batch) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    if (waiting_count_ >= limits_.max_waiting_jobs) {
      return base::MakeError(v1::ERROR_REASON_OVERLOADED, "a worker's queue is full with ",
                             waiting_count_, " waiting searches: retry with backoff");
    }
    KeyQueue& queue = queues_[batch_key];
    Waiter waiter{.job = &job};
    queue.waiters.push_back(&waiter);
    ++queue.caller_count;
    ++waiting_count_;

    absl::Status status;
    while (waiter.state != State::kDone) {
      if (waiter.state == State::kWaiting && !status.ok()) {
        std::erase(queue.waiters, &waiter);
        --waiting_count_;
        break;
      }
      if (CanStartBatch(queue) && queue.waiters.front() == &waiter) {
        RunBatch(queue, process_batch);
        break;
      }
      waiter.wakeup.WaitWithTimeout(&mutex_, base::kCancellationPollInterval);
      mutex_.unlock();
      status.Update(context.CheckActive());
      if (!status.ok()) job.abandoned = true;
      mutex_.lock();
    }
    WakeNextLeader(queue);
    if (--queue.caller_count == 0) queues_.erase(batch_key);
    return status;
  }

  int waiting_count() const ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    return waiting_count_;
  }

  // Stops counting the running batch whose first job is `leader` toward `max_running_batches`, so
  // that a long batch does not block the queue. Returns false, and has no effect, if
  // `max_released_batches` other batches have released their slots.
  bool ReleaseSlot(const Job& leader) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    if (!slot_holders_.contains(&leader)) return true;
    if (released_count_ >= limits_.max_released_batches) return false;
    ++released_count_;
    KeyQueue& queue = *slot_holders_.extract(&leader).mapped();
    --queue.running_batch_count;
    WakeNextLeader(queue);
    return true;
  }

  // Returns the number of running batches that have released their slots.
  int released_count() const ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    return released_count_;
  }

  // Blocks until no job is waiting and no batch holds a slot, or until `timeout` expires.
  void WaitUntilIdle(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(this, &BatchingQueue::IsIdle), timeout);
  }

 private:
  enum class State : uint8_t { kWaiting, kRunning, kDone };

  // All members of Waiter and KeyQueue are guarded by `mutex_`.
  struct Waiter {
    Job* job = nullptr;
    State state = State::kWaiting;
    absl::CondVar wakeup = {};
  };
  struct KeyQueue {
    std::deque<Waiter*> waiters;
    int running_batch_count = 0;
    int caller_count = 0;
  };

  bool IsIdle() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return slot_holders_.empty() && waiting_count_ == 0;
  }

  bool CanStartBatch(const KeyQueue& queue) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return queue.running_batch_count < limits_.max_running_batches && !queue.waiters.empty();
  }

  void WakeNextLeader(KeyQueue& queue) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (CanStartBatch(queue)) queue.waiters.front()->wakeup.Signal();
  }

  // Releases `mutex_` while `process_batch` runs.
  void RunBatch(KeyQueue& queue, BatchFunction process_batch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<Waiter*> waiters;
    std::vector<Job*> jobs;
    for (; !queue.waiters.empty() && std::ssize(jobs) < limits_.max_batch_size; --waiting_count_) {
      waiters.push_back(queue.waiters.front());
      queue.waiters.pop_front();
      waiters.back()->state = State::kRunning;
      jobs.push_back(waiters.back()->job);
    }
    ++queue.running_batch_count;
    slot_holders_[jobs.front()] = &queue;
    WakeNextLeader(queue);
    mutex_.unlock();
    process_batch(jobs);
    mutex_.lock();
    if (slot_holders_.erase(jobs.front()) > 0) {
      --queue.running_batch_count;
    } else {
      --released_count_;
    }
    for (Waiter* waiter : waiters) {
      waiter->state = State::kDone;
      waiter->wakeup.Signal();
    }
  }

  const Limits limits_;
  mutable absl::Mutex mutex_;
  std::map<std::string, KeyQueue> queues_ ABSL_GUARDED_BY(mutex_);
  int waiting_count_ ABSL_GUARDED_BY(mutex_) = 0;
  // The queue of each running batch that has not released its slot, by its first job.
  std::map<const Job*, KeyQueue*> slot_holders_ ABSL_GUARDED_BY(mutex_);
  int released_count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace whorl::worker
