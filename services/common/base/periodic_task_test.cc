#include "services/common/base/periodic_task.h"

#include <gtest/gtest.h>

#include <atomic>

#include "storage/testing/wait_until.h"

namespace whorl::base {
namespace {

using storage_testing::WaitUntil;

TEST(PeriodicTaskTest, RepeatsAfterInterval) {
  std::atomic<int> run_count = 0;
  const PeriodicTask task(absl::Milliseconds(1), [&] { ++run_count; });
  EXPECT_TRUE(WaitUntil([&] { return run_count >= 3; }));
}

TEST(PeriodicTaskTest, RunsAtStartAndOnWakeUntilStopped) {
  std::atomic<int> run_count = 0;
  PeriodicTask task(absl::Hours(1), [&] { ++run_count; });
  ASSERT_TRUE(WaitUntil([&] { return run_count == 1; }));
  task.Wake();
  ASSERT_TRUE(WaitUntil([&] { return run_count == 2; }));
  task.Stop();
  task.Wake();
  EXPECT_EQ(run_count, 2);
}

}  // namespace
}  // namespace whorl::base
