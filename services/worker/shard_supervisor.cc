#include "services/worker/shard_supervisor.h"

#include <absl/log/log.h>

namespace whorl::worker {

ShardSupervisor::ShardSupervisor(const WorkerOptions& options, DataDirectory& data_directory,
                                 metadata::ClusterView& view, routing::WorkerDirectory& workers,
                                 telemetry::MetricRegistry& metrics)
    : purge_interval_(options.purge_interval),
      data_directory_(data_directory),
      view_(view),
      workers_(workers),
      purged_counter_(
          metrics.AddCounterFamily("purged_erasures_total", "Removals purged from files.").Add({})),
      planner_(options.membership_debounce, options.rebuild_after) {}

ShardRunner* ShardSet::FindRunner(uint32_t shard_id) const {
  if (current_layout.Contains(shard_id))
    return runners[shard_id - current_layout.first_shard].get();
  if (!target_layout.Contains(shard_id)) return nullptr;
  return runners[current_layout.shard_count + shard_id - target_layout.first_shard].get();
}

std::shared_ptr<const ShardSet> ShardSupervisor::GetShardSet() const {
  const absl::MutexLock lock(mutex_);
  return shard_set_;
}

bool ShardSupervisor::UpdateShardSet() {
  const pb::ClusterConfig& config = data_directory_.config();
  const std::shared_ptr<const ShardSet> previous = GetShardSet();
  ShardSet next = {
      .current_layout = placement::GetCurrentLayout(config),
      .target_layout = placement::GetTargetLayout(config).value_or(placement::Layout()),
      .unused_shard = std::max(config.unused_shard(), config.shard_count())};
  if (next.current_layout == previous->current_layout &&
      next.target_layout == previous->target_layout)
    return false;
  std::map<uint32_t, std::shared_ptr<ShardRunner>> previous_runners;
  for (const auto& runner : previous->runners)
    previous_runners[runner->replica().shard_index()] = runner;
  for (const auto& replica : data_directory_.replicas()) {
    const uint32_t shard_id = replica->shard_index();
    std::shared_ptr<ShardRunner>& runner = previous_runners[shard_id];
    if (placement::IsShardRetired(config, shard_id)) {
      retired_runners_.try_emplace(shard_id, std::move(runner));
      has_retired_shards_ = true;
    } else {
      next.runners.push_back(runner ? runner
                                    : std::make_shared<ShardRunner>(data_directory_.worker_id(),
                                                                    *replica, view_, workers_));
    }
  }
  const absl::MutexLock lock(mutex_);
  shard_set_ = std::make_shared<ShardSet>(std::move(next));
  return true;
}

void ShardSupervisor::DeleteRetiredShards() {
  for (auto entry = retired_runners_.begin(); entry != retired_runners_.end();) {
    auto& [shard_id, runner] = *entry;
    if (runner.use_count() == 1) runner.reset();
    last_applied_updates_.erase(shard_id);
    const bool is_deleted = runner == nullptr && data_directory_.DeleteReplica(shard_id).ok();
    entry = is_deleted ? retired_runners_.erase(entry) : std::next(entry);
  }
  has_retired_shards_ = !retired_runners_.empty();
}

void ShardSupervisor::StopRunners() {
  garbage_collector_.reset();
  retired_runners_.clear();
  const absl::MutexLock lock(mutex_);
  shard_set_ = std::make_shared<ShardSet>();
}

bool ShardSupervisor::ReconcilePlacements() {
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  const absl::Status persist_status = data_directory_.PersistTopology(*topology);
  LOG_IF_EVERY_N_SEC(ERROR, !persist_status.ok(), 10) << persist_status.message();
  if (data_directory_.replicas().empty()) return false;
  const bool runners_changed = UpdateShardSet();
  if (!garbage_collector_)
    garbage_collector_.emplace([this] { return runners(); }, view_, purge_interval_,
                               purged_counter_);

  std::vector<replication::PlacementHints> hints = planner_.ComputeHints(
      *topology, view_.store_reachable() && view_.store_writable(), absl::Now());
  const std::shared_ptr<const ShardSet> shard_set = GetShardSet();
  for (size_t i = 0; const pb::Placement* placement : topology->ListAllPlacements()) {
    auto update = std::pair(placement->epoch(), std::move(hints[i++]));
    ShardRunner* runner = shard_set->FindRunner(placement->shard());
    if (runner == nullptr || update == last_applied_updates_[placement->shard()]) continue;
    runner->UpdatePlacement(*placement, update.second);
    last_applied_updates_[placement->shard()] = std::move(update);
  }
  DeleteRetiredShards();
  return runners_changed;
}

}  // namespace whorl::worker
