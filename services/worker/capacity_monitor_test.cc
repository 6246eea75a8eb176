#include "services/worker/capacity_monitor.h"

#include <gtest/gtest.h>

#include <vector>

#include "services/testing/error_matchers.h"
#include "services/worker/resource_limits.h"

namespace whorl::worker {
namespace {

using test_support::FailsWith;

// Shard 0 has a replica on the worker "local", and shard 1 on the worker "remote".
placement::Topology MakeTwoWorkerTopology() {
  placement::Topology topology;
  for (const char* worker_id : {"local", "remote"}) {
    topology.members[worker_id].set_id(worker_id);
    topology.placements.emplace_back().add_in_sync()->set_worker(worker_id);
  }
  return topology;
}

TEST(CapacityMonitorTest, FullRemoteWorkerBlocksOnlyItsShards) {
  const CapacityMonitor capacity("local", testing::TempDir(), INT64_MAX);
  placement::Topology topology = MakeTwoWorkerTopology();
  topology.members["remote"].set_disk_full(true);
  EXPECT_OK(capacity.CheckWriteCapacity(topology, 0));
  EXPECT_THAT(capacity.CheckWriteCapacity(topology, 1), FailsWith("DISK_FULL"));
  EXPECT_OK(capacity.CheckStateTransferCapacity());
}

TEST(CapacityMonitorTest, ExceededMemoryLimitBlocksWritesAndStateTransfer) {
  CapacityMonitor capacity("local", testing::TempDir(), /*memory_limit_bytes=*/1);
  capacity.RefreshMemoryState();
  EXPECT_THAT(capacity.CheckWriteCapacity(MakeTwoWorkerTopology(), 0), FailsWith("MEMORY_FULL"));
  EXPECT_THAT(capacity.CheckStateTransferCapacity(), FailsWith("SHARD_UNAVAILABLE"));
}

TEST(CapacityMonitorTest, FreedHeapDoesNotCountTowardMemoryLimit) {
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  GTEST_SKIP() << "the sanitizer replaces the allocator";
#endif
  constexpr int kBlockBytes = 16 << 10, kBlockCount = 16 << 10;
  ReleaseFreeHeap();
  CapacityMonitor capacity("local", testing::TempDir(),
                           GetResidentBytes() + kBlockBytes * kBlockCount / 2);
  std::vector<std::string> blocks(kBlockCount, std::string(kBlockBytes, 'x'));
  // The remaining blocks keep the heap from shrinking.
  for (int i = 0; i < kBlockCount; ++i) {
    if (i % 64 != 63) std::string().swap(blocks[i]);
  }
  capacity.RefreshMemoryState();
  EXPECT_FALSE(capacity.is_memory_full());
}

}  // namespace
}  // namespace whorl::worker
