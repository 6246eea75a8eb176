#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

namespace whorl::base {

// Calls `task` with each index below `task_count`, starting in ascending order, on the calling
// thread and at most `max_concurrency` - 1 new threads. Returns when all calls have returned. Use
// it for tasks that block on I/O, which must not occupy the threads of a ComputePool.
inline void RunConcurrently(size_t task_count, size_t max_concurrency,
                            absl::FunctionRef<void(size_t task_index)> task) {
  std::atomic<size_t> next_index = 0;
  const auto run_tasks = [&] {
    for (size_t i = next_index++; i < task_count; i = next_index++) task(i);
  };
  std::vector<std::jthread> threads;
  while (threads.size() + 1 < std::min(task_count, max_concurrency))
    threads.emplace_back(run_tasks);
  run_tasks();
}

}  // namespace whorl::base
