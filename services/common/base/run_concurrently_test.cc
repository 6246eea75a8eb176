#include "services/common/base/run_concurrently.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <set>

namespace whorl::base {
namespace {

TEST(RunConcurrentlyTest, RunsEachTaskOnceOnMaxConcurrencyThreads) {
  std::vector<int> run_counts(50);
  std::vector<std::thread::id> thread_ids(run_counts.size());
  std::latch first_tasks_started(3);
  RunConcurrently(run_counts.size(), 3, [&](size_t i) {
    if (i < 3) first_tasks_started.arrive_and_wait();
    ++run_counts[i];
    thread_ids[i] = std::this_thread::get_id();
  });
  EXPECT_THAT(run_counts, testing::Each(1));
  EXPECT_EQ(std::set(thread_ids.begin(), thread_ids.end()).size(), 3u);
}

}  // namespace
}  // namespace whorl::base
