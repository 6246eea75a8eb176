#include "services/cluster/placement/layout.h"

#include <gtest/gtest.h>

namespace whorl::placement {
namespace {

class LayoutTest : public testing::Test {
 protected:
  LayoutTest() {
    config_.set_shard_count(4);
    config_.set_replica_count(2);
  }

  pb::ClusterConfig config_;
};

TEST_F(LayoutTest, ShardIdsAreNeverReused) {
  ASSERT_TRUE(BeginResize(config_, 8, 2).ok());
  config_.clear_resize();
  ASSERT_TRUE(BeginResize(config_, 2, 3).ok());
  EXPECT_FALSE(IsShardRetired(config_, 3));
  EXPECT_TRUE(IsShardRetired(config_, 11));
  CompleteResize(config_);
  EXPECT_EQ(GetCurrentLayout(config_),
            (Layout{.first_shard = 12, .shard_count = 2, .replica_count = 3}));
  EXPECT_TRUE(IsShardRetired(config_, 3));
}

TEST_F(LayoutTest, OnlyIdenticalResizeMayBeRepeated) {
  ASSERT_TRUE(BeginResize(config_, 8, 2).ok());
  EXPECT_TRUE(BeginResize(config_, 8, 2).ok());
  EXPECT_EQ(config_.unused_shard(), 12u);
  EXPECT_TRUE(absl::IsFailedPrecondition(BeginResize(config_, 9, 2)));
}

TEST_F(LayoutTest, ReplicaCountChangesWithoutNewShards) {
  ASSERT_TRUE(BeginResize(config_, 4, 1).ok());
  EXPECT_FALSE(config_.has_resize());
  ASSERT_TRUE(BeginResize(config_, 4, 3).ok());
  EXPECT_EQ(ListLayouts(config_), (std::vector<Layout>{{.shard_count = 4, .replica_count = 3}}));
}

}  // namespace
}  // namespace whorl::placement
