#pragma once

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace whorl::base {

// Returns the number of hardware threads, at least 1.
inline int GetCoreCount() { return std::max<int>(std::thread::hardware_concurrency(), 1); }

// Limits the number of threads that process samples or search concurrently, and thereby their
// memory use. Thread-safe.
class ComputePool {
 public:
  // Up to `max_callers` calling threads run concurrently, even if all `thread_count` threads are
  // busy. Further callers block.
  explicit ComputePool(int thread_count, int max_callers = 1)
      : interactive_arena_(thread_count - 1 + max_callers, max_callers),
        bulk_arena_(thread_count - 1 + max_callers, max_callers, tbb::task_arena::priority::low) {}

  // Runs `task` in the pool, blocks until it finishes, and returns its result.
  template <typename Task>
  auto Run(Task&& task) {
    return interactive_arena_.execute(std::forward<Task>(task));
  }

  // Like Run, at low priority: oneTBB's threads join `task` only when otherwise idle.
  template <typename Task>
  auto RunBulk(Task&& task) {
    return bulk_arena_.execute(std::forward<Task>(task));
  }

 private:
  tbb::task_arena interactive_arena_;
  tbb::task_arena bulk_arena_;
};

}  // namespace whorl::base
