#include "services/cluster/placement/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <ranges>

#include "services/cluster/placement/replica_plan.h"

namespace whorl::placement {
namespace {

using testing::IsEmpty;

TEST(PlacementPlannerTest, PlanIsBalancedSpreadsZonesAndMovesFewReplicas) {
  std::mt19937_64 generator(1);
  int moved_count = 0, required_move_count = 0;
  for (int round = 0; round < 300; ++round) {
    pb::ClusterConfig config;
    config.set_shard_count(1 + generator() % (round % 2 == 0 ? 8 : 64));
    config.set_replica_count(1 + generator() % 3);
    const int zone_count = round % 3 == 0 ? 3 : 0,
              worker_count = zone_count > 0 ? 3 + generator() % 3 * 3 : 4 + generator() % 6;
    std::deque<pb::Member> members(worker_count);
    std::vector<const pb::Member*> workers;
    std::map<std::string, int> replica_counts;
    for (pb::Member& member : members) {
      if (zone_count > 0) member.set_zone(std::to_string(workers.size() % zone_count));
      member.set_id(member.zone() + std::to_string(generator()));
      workers.push_back(&member);
      replica_counts[member.id()] = 0;
    }
    const auto plan = PlanReplicas(config, workers);
    workers.pop_back();
    const auto previous_plan = PlanReplicas(config, workers);
    for (size_t shard_index = 0; shard_index < plan.size(); ++shard_index) {
      std::set<std::string> failure_domains;
      for (const std::string& id : plan[shard_index]) {
        failure_domains.insert(zone_count > 0 ? id.substr(0, 1) : id);
        ++replica_counts[id];
        moved_count += !std::ranges::contains(previous_plan[shard_index], id);
      }
      ASSERT_EQ(failure_domains.size(), config.replica_count()) << "round " << round;
    }
    const auto [min_count, max_count] = std::ranges::minmax(replica_counts | std::views::values);
    EXPECT_LE(max_count - min_count, 1) << "round " << round;
    required_move_count += replica_counts[members.back().id()];
  }
  EXPECT_LT(moved_count, 1.5 * required_move_count);
}

TEST(PlacementPlannerTest, GracePeriodCoversLeaseThatExpiredBeforeStart) {
  Topology topology;
  topology.config.set_shard_count(1);
  topology.config.set_replica_count(3);
  pb::Placement& placement = topology.placements.emplace_back();
  for (const char* id : {"a", "b", "late", "spare", "retired"}) {
    topology.members[id].set_id(id);
    if (placement.in_sync_size() < 3) placement.add_in_sync()->set_worker(id);
  }
  PlacementPlanner planner(absl::Seconds(1), absl::Seconds(30));
  const auto compute_targets = [&](int second) {
    return planner.ComputeHints(topology, true, absl::FromUnixSeconds(second))
        .front()
        .target_workers;
  };
  topology.lease_expired_workers = {"late", "retired"};
  EXPECT_THAT(compute_targets(0), IsEmpty());
  EXPECT_THAT(compute_targets(29), IsEmpty());
  EXPECT_THAT(compute_targets(30), testing::UnorderedElementsAre("a", "b", "spare"));
}

// Returns a cluster of the workers "a", "b" and "c", whose shards are all in sync on `holders`.
Topology MakeThreeWorkerTopology(int shard_count, int replica_count,
                                 const std::vector<std::string>& holders) {
  Topology topology;
  topology.config.set_shard_count(shard_count);
  topology.config.set_replica_count(replica_count);
  for (const char* id : {"a", "b", "c"}) topology.members[id].set_id(id);
  for (int shard_index = 0; shard_index < shard_count; ++shard_index) {
    pb::Placement& placement = topology.placements.emplace_back();
    placement.set_shard(shard_index);
    for (const std::string& id : holders) placement.add_in_sync()->set_worker(id);
  }
  return topology;
}

std::vector<replication::PlacementHints> ComputeHintsWithoutDelay(const Topology& topology) {
  return PlacementPlanner({}, {}).ComputeHints(topology, /*store_reachable=*/true, absl::Time());
}

TEST(PlacementPlannerTest, WorkerReceivesFewShardsAtOnceAndTheLeastReplicatedFirst) {
  Topology topology = MakeThreeWorkerTopology(100, 3, {"a", "b"});
  topology.members["b"].add_failed_shards(99);
  const auto hints = ComputeHintsWithoutDelay(topology);
  EXPECT_EQ(std::ranges::count_if(hints, [](auto& hint) { return !hint.target_workers.empty(); }),
            16);
  EXPECT_FALSE(hints[99].target_workers.empty());
}

TEST(PlacementPlannerTest, HealthyShardsOfLargeClusterHaveInfrequentHeartbeats) {
  Topology topology = MakeThreeWorkerTopology(1024, 3, {"a", "b", "c"});
  topology.members["b"].add_failed_shards(1);
  const auto hints = ComputeHintsWithoutDelay(topology);
  EXPECT_EQ(hints[0].heartbeat_interval, absl::Seconds(4));
  EXPECT_EQ(hints[1].heartbeat_interval, replication::kHeartbeatInterval);
}

TEST(PlacementPlannerTest, FullWorkerKeepsOnlyItsWorkingReplicas) {
  Topology topology = MakeThreeWorkerTopology(8, 2, {"a", "b"});
  const auto original_hints = ComputeHintsWithoutDelay(topology);
  topology.members["a"].set_disk_full(true);
  EXPECT_EQ(ComputeHintsWithoutDelay(topology), original_hints);
  for (int i = 0; i < 8; ++i) topology.members["a"].add_failed_shards(i);
  for (const auto& hints : ComputeHintsWithoutDelay(topology)) {
    EXPECT_THAT(hints.target_workers, testing::UnorderedElementsAre("b", "c"));
  }
}

TEST(TopologyTest, PlacementChangeNamesWorkersByAddress) {
  Topology topology;
  topology.members["a"].set_address("host-a:7420");
  pb::Placement before, after;
  before.set_primary("a");
  before.add_in_sync()->set_worker("a");
  after.set_epoch(2);
  after.set_primary("b");
  EXPECT_EQ(DescribePlacementChange(topology, before, after),
            "shard 0, epoch 2; b replaces host-a:7420 as primary; host-a:7420 is removed");
}

}  // namespace

}  // namespace whorl::placement
