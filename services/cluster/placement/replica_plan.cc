#include "services/cluster/placement/replica_plan.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <tuple>

namespace whorl::placement {
namespace {

// A lower value is preferred.
double ComputeRendezvousHash(size_t shard_index, const pb::Member& worker) {
  return shard::ComputeStableHash(absl::StrCat(worker.id(), "/", shard_index));
}

// An assignment of shards to workers, both by index.
class ReplicaAssignment {
 public:
  // Rendezvous hashing: each shard takes its best-ranked workers, from different zones.
  ReplicaAssignment(std::span<const pb::Member* const> workers, size_t shard_count,
                    size_t replica_count)
      : workers_(workers), workers_by_shard_(shard_count), shards_by_worker_(workers.size()) {
    for (size_t shard_index = 0; shard_index < shard_count; ++shard_index) {
      std::vector<size_t> candidates = ListWorkerIndexes();
      while (workers_by_shard_[shard_index].size() < replica_count) {
        const auto best = std::ranges::min_element(candidates, {}, [&](size_t worker) {
          return std::tuple(CountReplicasInZone(shard_index, worker),
                            ComputeRank(shard_index, worker));
        });
        workers_by_shard_[shard_index].insert(*best);
        shards_by_worker_[*best].insert(shard_index);
        candidates.erase(best);
      }
    }
  }

  // Moves one replica to a worker that has at least two fewer. Returns false if zones forbid that.
  bool RebalanceOnce() {
    std::vector<size_t> order = ListWorkerIndexes();
    std::ranges::stable_sort(order, {},
                             [&](size_t worker) { return shards_by_worker_[worker].size(); });
    for (auto from = order.rbegin(); from != order.rend(); ++from) {
      for (auto to = order.begin();
           shards_by_worker_[*to].size() + 1 < shards_by_worker_[*from].size(); ++to) {
        if (TryMoveReplica(*from, *to)) return true;
      }
    }
    return false;
  }

  const std::set<size_t>& GetWorkerIndexes(size_t shard_index) const {
    return workers_by_shard_[shard_index];
  }

 private:
  std::vector<size_t> ListWorkerIndexes() const {
    std::vector<size_t> indexes(workers_.size());
    std::iota(indexes.begin(), indexes.end(), 0);
    return indexes;
  }

  double ComputeRank(size_t shard_index, size_t worker) const {
    return ComputeRendezvousHash(shard_index, *workers_[worker]);
  }

  // Returns the number of the shard's replicas on other workers in the zone of `worker`.
  int CountReplicasInZone(size_t shard_index, size_t worker) const {
    const std::string& zone = workers_[worker]->zone();
    return std::ranges::count_if(workers_by_shard_[shard_index], [&](size_t other) {
      return other != worker && !zone.empty() && workers_[other]->zone() == zone;
    });
  }

  // Moves the shard whose rank worsens least, which keeps the plan stable across membership
  // changes.
  bool TryMoveReplica(size_t from, size_t to) {
    const bool same_zone = workers_[from]->zone() == workers_[to]->zone();
    std::optional<std::pair<double, size_t>> best;
    for (const size_t shard_index : shards_by_worker_[from]) {
      if (workers_by_shard_[shard_index].contains(to)) continue;
      if (!same_zone &&
          CountReplicasInZone(shard_index, to) > CountReplicasInZone(shard_index, from))
        continue;
      const std::pair move(ComputeRank(shard_index, to) - ComputeRank(shard_index, from),
                           shard_index);
      best = std::min(move, best.value_or(move));
    }
    if (!best) return false;
    const size_t shard_index = best->second;
    workers_by_shard_[shard_index].erase(from);
    workers_by_shard_[shard_index].insert(to);
    shards_by_worker_[to].insert(shards_by_worker_[from].extract(shard_index));
    return true;
  }

  const std::span<const pb::Member* const> workers_;
  std::vector<std::set<size_t>> workers_by_shard_;
  std::vector<std::set<size_t>> shards_by_worker_;
};

std::vector<std::vector<std::string>> PlanLayout(const Layout& layout,
                                                 const std::vector<const pb::Member*>& workers) {
  std::vector<std::vector<std::string>> plan(layout.shard_count);
  const size_t replica_count = std::min<size_t>(layout.replica_count, workers.size());
  if (replica_count == 0) return plan;
  ReplicaAssignment assignment(workers, plan.size(), replica_count);
  while (assignment.RebalanceOnce()) {
  }
  std::map<std::string, size_t> primary_counts;
  for (size_t shard_index = 0; shard_index < plan.size(); ++shard_index) {
    std::vector<std::string>& worker_ids = plan[shard_index];
    for (const size_t worker : assignment.GetWorkerIndexes(shard_index))
      worker_ids.push_back(workers[worker]->id());
    std::iter_swap(worker_ids.begin(),
                   std::ranges::min_element(worker_ids, {},
                                            [&](const auto& id) { return primary_counts[id]; }));
    ++primary_counts[worker_ids.front()];
  }
  return plan;
}

}  // namespace

std::vector<std::vector<std::string>> PlanReplicas(const pb::ClusterConfig& config,
                                                   const std::vector<const pb::Member*>& workers) {
  std::vector<std::vector<std::string>> plan;
  for (const Layout& layout : ListLayouts(config)) plan.append_range(PlanLayout(layout, workers));
  return plan;
}

void ReplaceFullWorkers(const Topology& topology, std::vector<std::vector<std::string>>& plan) {
  const std::vector<const pb::Member*> workers = topology.ListPlacementCandidates();
  if (std::ranges::none_of(workers, &pb::Member::disk_full)) return;
  const std::vector<const pb::Placement*> placements = topology.ListAllPlacements();
  for (size_t i = 0; i < plan.size(); ++i) {
    const uint32_t shard_id = placements[i]->shard();
    std::vector<std::string>& targets = plan[i];
    const auto can_store = [&](const pb::Member& worker) {
      return !worker.disk_full() || topology.HasWorkingReplica(worker, shard_id);
    };
    // Zones come first, and then a worker that needs no transfer.
    const auto compute_cost = [&](const pb::Member* worker) {
      const auto zone_replica_count = std::ranges::count_if(targets, [&](const std::string& id) {
        return !worker->zone().empty() && topology.members.at(id).zone() == worker->zone();
      });
      return std::tuple(zone_replica_count, !topology.HasWorkingReplica(*worker, shard_id),
                        ComputeRendezvousHash(shard_id, *worker));
    };
    const size_t replica_count = targets.size();
    std::erase_if(targets,
                  [&](const std::string& id) { return !can_store(topology.members.at(id)); });
    while (targets.size() < replica_count) {
      const pb::Member* best = nullptr;
      for (const pb::Member* worker : workers) {
        if (!can_store(*worker) || std::ranges::contains(targets, worker->id())) continue;
        if (best == nullptr || compute_cost(worker) < compute_cost(best)) best = worker;
      }
      if (best == nullptr) break;
      targets.push_back(best->id());
    }
  }
}

}  // namespace whorl::placement
