#include "services/worker/resource_limits.h"

#include <gtest/gtest.h>

#include "storage/testing/test_files.h"

namespace whorl::worker {
namespace {

class CgroupLimitTest : public testing::Test {
 protected:
  void WriteSystemFile(const std::string& relative_path, const std::string& content) const {
    const std::filesystem::path path = root_ / relative_path;
    std::filesystem::create_directories(path.parent_path());
    storage_testing::WriteFile(path, content + "\n");
  }

  const storage_testing::TemporaryDirectory root_;
};

TEST_F(CgroupLimitTest, MemoryIsUnlimitedWithoutCgroup) {
  EXPECT_EQ(ReadCgroupMemoryLimit(root_.path()), INT64_MAX);
}

TEST_F(CgroupLimitTest, LimitIsMinimumOverAncestors) {
  WriteSystemFile("proc/self/cgroup", "0::/pods/whorl");
  WriteSystemFile("sys/fs/cgroup/pods/whorl/memory.max", "max");
  WriteSystemFile("sys/fs/cgroup/pods/memory.max", "5000");
  WriteSystemFile("sys/fs/cgroup/memory.max", "7000");
  EXPECT_EQ(ReadCgroupMemoryLimit(root_.path()), 5000);
}

TEST(MemoryLimitTest, ZeroSelectsSystemLimit) {
  EXPECT_EQ(ResolveMemoryLimit(123), 123);
  EXPECT_GT(ResolveMemoryLimit(0), GetResidentBytes());
}

}  // namespace
}  // namespace whorl::worker
