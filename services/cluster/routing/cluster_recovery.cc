#include "services/cluster/routing/cluster_recovery.h"

#include <absl/status/status_macros.h>

#include "services/cluster/metadata/cluster_setup.h"
#include "services/cluster/metadata/schema.h"
#include "services/cluster/replication/replica_state.h"
#include "services/cluster/routing/router.h"

namespace whorl::routing {
namespace {

// Recovery raises epochs and the version above any that an unreachable node may have cached.
constexpr uint64_t kRecoveryIncrement = 1'000'000;

using InspectResponses = std::map<std::string, pb::InspectResponse>;

// Each epoch is proposed by a replica of the previous one, and nothing commits in it until its
// primary has persisted it. So if every replica of the newest placement responds, no later epoch
// was ever used.
absl::StatusOr<pb::Placement> RecoverPlacement(uint32_t shard_index, pb::Placement newest,
                                               const InspectResponses& responses, bool force) {
  for (const auto& [worker, response] : responses) {
    const pb::Placement& reported = GetReplicaState(response, shard_index).placement();
    if (reported.epoch() > newest.epoch()) newest = reported;
  }
  pb::Placement next;
  next.set_shard(shard_index);
  next.set_epoch(newest.epoch() + kRecoveryIncrement);
  for (const pb::Replica& replica : newest.in_sync()) {
    const auto response = responses.find(replica.worker());
    if (response == responses.end() && !force) {
      return absl::FailedPreconditionError(
          absl::StrCat("worker ", replica.worker(), " has a replica of shard ", shard_index,
                       " and is unreachable: start it, or pass --force if it is permanently lost"));
    }
    *next.add_in_sync() = replica;
    if (response != responses.end() &&
        replication::CanServeReads(GetReplicaState(response->second, shard_index),
                                   replica.incarnation()) &&
        (next.primary().empty() || replica.worker() == newest.primary())) {
      next.set_primary(replica.worker());
    }
  }
  if (next.primary().empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("no running worker has a replica of shard ", shard_index,
                     ": start the one that does, or restore a backup into a new cluster"));
  }
  return next;
}

}  // namespace

absl::StatusOr<pb::ClusterConfig> RecoverCluster(metadata::MetadataStore& store,
                                                 const rpc::Transport& transport, bool force) {
  ABSL_ASSIGN_OR_RETURN(const placement::Topology topology, metadata::ReadTopology(store));
  WorkerDirectory workers(transport);
  InspectResponses responses;
  pb::ClusterConfig config;
  bool needs_recovery = false;
  for (auto& [id, response] : InspectWorkers({}, workers, topology)) {
    if (!response.ok() || response->replicas().empty()) continue;
    if (config.version() != 0 && config.cluster_id() != response->config().cluster_id()) {
      return absl::FailedPreconditionError(
          "workers of more than one cluster use this etcd: stop those that do not belong");
    }
    if (response->config().version() > config.version()) config = response->config();
    needs_recovery |= topology.members.at(id).needs_recovery();
    responses[id] = *std::move(response);
  }
  if (!needs_recovery) {
    return absl::FailedPreconditionError(
        "no running worker has newer state than etcd, so there is nothing to recover");
  }
  const bool same_cluster = topology.config.cluster_id() == config.cluster_id();
  if (same_cluster && topology.config.version() > config.version()) config = topology.config;
  config.set_version(config.version() + kRecoveryIncrement);
  config.set_recovery_count(config.recovery_count() + 1);

  std::vector<pb::Placement> placements;
  const auto recover_shard = [&](uint32_t shard_id) {
    const pb::Placement* stored = same_cluster ? topology.FindPlacement(shard_id) : nullptr;
    return RecoverPlacement(shard_id, stored != nullptr ? *stored : pb::Placement(), responses,
                            force);
  };
  for (uint32_t i = 0; i < config.shard_count(); ++i) {
    ABSL_ASSIGN_OR_RETURN(placements.emplace_back(), recover_shard(config.first_shard() + i));
  }
  // A resize is abandoned, but only after every replica of its shards has responded: one of them
  // could know that it was completed.
  const placement::Layout target = placement::GetTargetLayout(config).value_or(placement::Layout());
  for (uint32_t i = 0; i < target.shard_count && !force; ++i) {
    if (const absl::Status status = recover_shard(target.first_shard + i).status(); !status.ok()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "a resize was in progress, and --force would abandon it; ", status.message()));
    }
  }
  config.clear_resize();
  for (const pb::Placement& placement : placements) {
    ABSL_RETURN_IF_ERROR(store.Put(metadata::MakePlacementKey(placement.shard()),
                                   metadata::SerializePlacement(placement)));
  }
  ABSL_RETURN_IF_ERROR(store.Put(metadata::kConfigKey, config.SerializeAsString()));
  return config;
}

}  // namespace whorl::routing
