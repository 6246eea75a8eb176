#include "services/cluster/placement/planner.h"

#include <algorithm>

#include "services/cluster/placement/replica_plan.h"
#include "services/cluster/replication/replica_state.h"

namespace whorl::placement {
namespace {

// Creating every replica of a large cluster at once would make all the transfers time out.
constexpr int kMaxIncomingTransfers = 16;
// The interval grows with the number of shards, so that idle workers send few heartbeats.
constexpr int kTargetHeartbeatsPerSecond = 100;
constexpr absl::Duration kMaxHeartbeatInterval = absl::Seconds(4);  // Well below kFailureTimeout.

absl::Duration ComputeHeartbeatInterval(const pb::ClusterConfig& config, size_t worker_count) {
  const int64_t peers_per_worker = int64_t{config.shard_count()} * (config.replica_count() - 1) /
                                   std::max<size_t>(worker_count, 1);
  return std::clamp(absl::Seconds(peers_per_worker) / kTargetHeartbeatsPerSecond,
                    replication::kHeartbeatInterval, kMaxHeartbeatInterval);
}

int CountLiveReplicas(const pb::Placement& placement, const replication::PlacementHints& hints) {
  return std::ranges::count_if(placement.in_sync(), [&](const pb::Replica& replica) {
    return !hints.IsSuspect(replica.worker());
  });
}

// Withholds the targets of the shards that would exceed kMaxIncomingTransfers on a worker. Shards
// with the fewest live replicas have priority.
void LimitTransfers(const std::vector<const pb::Placement*>& placements,
                    std::vector<replication::PlacementHints>& hints_by_shard) {
  std::map<std::string, std::vector<std::pair<int, size_t>>> transfers_by_receiver;
  for (size_t shard_index = 0; shard_index < hints_by_shard.size(); ++shard_index) {
    const pb::Placement& placement = *placements[shard_index];
    const replication::PlacementHints& hints = hints_by_shard[shard_index];
    const auto receiver = std::ranges::find_if(hints.target_workers, [&](const std::string& id) {
      return replication::FindReplica(placement, id) == nullptr;
    });
    if (receiver == hints.target_workers.end()) continue;
    // A transfer in progress sorts first.
    transfers_by_receiver[*receiver].emplace_back(
        placement.joining() == *receiver ? -1 : CountLiveReplicas(placement, hints), shard_index);
  }
  for (auto& [receiver, transfers] : transfers_by_receiver) {
    std::ranges::sort(transfers);
    for (size_t i = kMaxIncomingTransfers; i < transfers.size(); ++i) {
      hints_by_shard[transfers[i].second].target_workers.clear();
    }
  }
}

}  // namespace

bool PlacementPlanner::IsInRebuildGracePeriod(const Topology& topology, absl::Time now) {
  std::erase_if(rebuild_deadlines_, [&](const auto& entry) {
    return !topology.lease_expired_workers.contains(entry.first);
  });
  bool in_grace_period = false;
  for (const std::string& id : topology.lease_expired_workers) {
    // Includes leases that expired before this worker started: after a power failure all workers
    // restart.
    const auto [deadline, is_new] = rebuild_deadlines_.try_emplace(id, now);
    if (is_new && topology.CountReplicas(id) > 0) deadline->second += rebuild_after_;
    in_grace_period |=
        now < deadline->second && !std::ranges::contains(topology.config.draining_workers(), id);
  }
  return in_grace_period;
}

std::vector<replication::PlacementHints> PlacementPlanner::ComputeHints(const Topology& topology,
                                                                        bool store_reachable,
                                                                        absl::Time now) {
  const std::vector<const pb::Member*> members = topology.ListPlacementCandidates();
  std::set<std::string> workers;
  for (const pb::Member* member : members) workers.insert(member->id());
  const std::vector<Layout> layouts = ListLayouts(topology.config);
  if (workers != workers_ || layouts != layouts_) {
    layouts_ = layouts;
    workers_ = std::move(workers);
    membership_change_time_ = now;
    plan_ = PlanReplicas(topology.config, members);
  }
  std::vector<std::vector<std::string>> plan = plan_;
  ReplaceFullWorkers(topology, plan);
  const bool in_grace_period = IsInRebuildGracePeriod(topology, now);

  std::map<uint32_t, std::set<std::string>> failed_workers_by_shard;
  for (const auto& [id, member] : topology.members) {
    for (const uint32_t shard_id : member.failed_shards())
      failed_workers_by_shard[shard_id].insert(id);
  }
  const std::vector<const pb::Placement*> placements = topology.ListAllPlacements();
  std::vector<replication::PlacementHints> hints_by_shard(placements.size());
  for (size_t shard_index = 0; shard_index < hints_by_shard.size(); ++shard_index) {
    const pb::Placement& placement = *placements[shard_index];
    const bool is_current = shard_index < topology.placements.size();
    const Layout& layout = is_current ? layouts.front() : layouts.back();
    replication::PlacementHints& hints = hints_by_shard[shard_index];
    hints.replica_count = layout.replica_count;
    hints.lease_expired_workers = topology.lease_expired_workers;
    hints.failed_workers = std::move(failed_workers_by_shard[placement.shard()]);
    hints.metadata_store_reachable = store_reachable && topology.status.ok();
    hints.initial_sequence = layout.GetInitialSequence();
    hints.config_version = topology.config.version();
    if (is_current) {
      hints.seal_version = topology.config.resize().seal_version();
      hints.allows_single_replica = topology.config.replica_count() == 1;
    }
    const int live_count = CountLiveReplicas(placement, hints);
    if (live_count == placement.in_sync_size()) {
      hints.heartbeat_interval = ComputeHeartbeatInterval(topology.config, workers_.size());
    }
    // A shard that cannot be written does not wait for a worker to return.
    const bool is_urgent = live_count < hints.GetMinReplicaCount();
    if (now - membership_change_time_ >= membership_debounce_ && (!in_grace_period || is_urgent))
      hints.target_workers = std::move(plan[shard_index]);
  }
  LimitTransfers(placements, hints_by_shard);
  return hints_by_shard;
}

}  // namespace whorl::placement
