#include "services/admin/cluster_handler.h"

#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/cluster/metadata/schema.h"
#include "services/cluster/placement/replica_plan.h"
#include "services/cluster/replication/replica_state.h"
#include "services/common/base/errors.h"

namespace whorl::admin {
namespace {

using ClusterStatus = v1::GetClusterStatusResponse;
using InspectResults = std::map<std::string, absl::StatusOr<pb::InspectResponse>>;

bool IsReplicaHealthy(const InspectResults& results, uint32_t shard_index,
                      const pb::Replica& replica) {
  const auto matches = results.find(replica.worker());
  if (matches == results.end() || !matches->second.ok()) return false;
  const pb::InspectResponse& response = *matches->second;
  return replication::CanServeReads(routing::GetReplicaState(response, shard_index),
                                    replica.incarnation()) &&
         !std::ranges::contains(response.unusable_shards(), shard_index);
}

ClusterStatus::Worker DescribeWorker(const placement::Topology& topology, const pb::Member& member,
                                     const absl::StatusOr<pb::InspectResponse>& result) {
  ClusterStatus::Worker worker;
  worker.set_worker_id(member.id());
  worker.set_address(member.address());
  worker.set_zone(member.zone());
  worker.set_version(member.version());
  worker.set_reachable(result.ok());
  worker.set_draining(std::ranges::contains(topology.config.draining_workers(), member.id()));
  worker.set_copy_count(topology.CountReplicas(member.id()));
  if (!result.ok()) {
    worker.add_problems(base::ToErrorProto(result.status()).message());
    return worker;
  }
  worker.set_print_count(result->print_count());
  worker.set_stored_replica_count(result->stored_replica_count());
  worker.set_memory_bytes(result->memory_bytes());
  worker.set_encrypted(result->encrypted());
  *worker.mutable_problems() = result->problems();
  if (!member.cluster_id().empty() && member.cluster_id() != topology.config.cluster_id()) {
    worker.add_problems("its data directory belongs to another cluster");
  }
  return worker;
}

void AddGateways(const placement::Topology& topology, ClusterStatus& status) {
  const auto add_gateway = [&](const pb::Member& member) {
    ClusterStatus::Gateway& gateway = *status.add_gateways();
    gateway.set_address(member.address());
    gateway.set_version(member.version());
  };
  for (const auto& [id, member] : topology.gateways) add_gateway(member);
  for (const auto& [id, member] : topology.members) {
    if (member.serves_clients() && !topology.lease_expired_workers.contains(id))
      add_gateway(member);
  }
  std::ranges::sort(*status.mutable_gateways(), {}, &ClusterStatus::Gateway::address);
}

bool IsBalanced(const placement::Topology& topology, const InspectResults& results) {
  if (topology.config.has_resize()) return false;
  // A new worker is registered and responds shortly before it becomes a placement candidate.
  for (const auto& [id, member] : topology.members) {
    if (topology.lease_expired_workers.contains(id) ? results.at(id).ok()
                                                    : member.cluster_id().empty())
      return false;
  }
  auto plan = placement::PlanReplicas(topology.config, topology.ListPlacementCandidates());
  placement::ReplaceFullWorkers(topology, plan);
  return std::ranges::all_of(topology.placements, [&](const pb::Placement& placement) {
    const std::vector<std::string>& targets =
        plan[placement.shard() - topology.config.first_shard()];
    return !targets.empty() && placement.primary() == targets.front() &&
           placement.joining().empty() &&
           std::ranges::is_permutation(placement.in_sync(), targets, {}, &pb::Replica::worker);
  });
}

// Returns the layout that the cluster has after any resize in progress.
v1::ClusterLayout GetFinalLayout(const pb::ClusterConfig& config) {
  const placement::Layout layout = placement::ListLayouts(config).back();
  v1::ClusterLayout message;
  message.set_shard_count(layout.shard_count);
  message.set_replica_count(layout.replica_count);
  return message;
}

absl::Status CheckWorkersCanResize(const placement::Topology& topology, int replica_count) {
  for (const auto& [id, member] : topology.members) {
    if (member.version().empty() &&
        (!topology.lease_expired_workers.contains(id) || topology.CountReplicas(id) > 0)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "worker ", member.address(), " runs release 0.1.0: upgrade every node before a resize"));
    }
  }
  const size_t worker_count = topology.ListPlacementCandidates().size();
  if (std::cmp_greater_equal(worker_count, replica_count)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("replicas is ", replica_count,
                                                    ", but the number of available workers is ",
                                                    worker_count, ": add a worker first"));
}

absl::StatusOr<std::string> FindWorker(const placement::Topology& topology,
                                       const std::string& name) {
  if (topology.members.contains(name)) return name;
  std::vector<std::string> matches;
  for (const auto& [id, member] : topology.members) {
    if (member.address() == name) matches.push_back(id);
  }
  if (matches.empty())
    return absl::NotFoundError(absl::StrCat("no worker has the ID or address ", base::Quote(name)));
  if (matches.size() > 1)
    return base::InvalidFieldError(matches.size(), " workers have had the address ",
                                   base::Quote(name), ": specify a worker ID");
  return matches.front();
}

}  // namespace

absl::StatusOr<ClusterStatus> ClusterHandler::GetClusterStatus(const base::RequestContext& context,
                                                               const v1::GetClusterStatusRequest&) {
  ClusterStatus status;
  if (const auto refreshed = view_.Refresh(); !refreshed.ok()) {
    status.add_problems(base::ToErrorProto(refreshed.status()).message());
  } else if (const absl::Status write_status = view_.store().CheckWritable(); !write_status.ok()) {
    status.add_problems(base::ToErrorProto(write_status).message());
  }
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  const InspectResults results = routing::InspectWorkers(context, workers_, *topology);
  status.set_cluster_id(topology->config.cluster_id());
  status.set_replicas(topology->config.replica_count());
  for (const auto& [id, member] : topology->members) {
    *status.add_workers() = DescribeWorker(*topology, member, results.at(id));
  }
  std::ranges::stable_sort(*status.mutable_workers(), {}, &ClusterStatus::Worker::address);
  AddGateways(*topology, status);
  if (topology->config.has_resize()) *status.mutable_resize() = GetFinalLayout(topology->config);

  int under_replicated_count = 0, unavailable_count = 0;
  for (const pb::Placement& placement : topology->placements) {
    ClusterStatus::Shard& shard = *status.add_shards();
    shard.set_shard(placement.shard() - topology->config.first_shard());
    shard.set_epoch(placement.epoch());
    shard.set_primary(placement.primary());
    shard.set_joining(placement.joining());
    for (const pb::Replica& replica : placement.in_sync()) {
      if (IsReplicaHealthy(results, placement.shard(), replica))
        shard.add_in_sync(replica.worker());
    }
    if (shard.in_sync().empty()) {
      ++unavailable_count;
    } else if (shard.in_sync_size() < std::max(status.replicas(), placement.in_sync_size())) {
      ++under_replicated_count;
    }
  }
  if (unavailable_count > 0) {
    status.add_problems(absl::StrCat("shards with no available replica: ", unavailable_count));
  }
  if (under_replicated_count > 0) {
    status.add_problems(
        absl::StrCat("shards with too few in-sync replicas: ", under_replicated_count));
  }
  status.set_healthy(status.problems().empty());
  status.set_balanced(topology->status.ok() && IsBalanced(*topology, results));
  return status;
}

absl::StatusOr<v1::DrainWorkerResponse> ClusterHandler::DrainWorker(
    const base::RequestContext&, const v1::DrainWorkerRequest& request) {
  std::string id;
  ABSL_RETURN_IF_ERROR(view_.EditConfig(
      [&](const placement::Topology& topology, pb::ClusterConfig& config) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(id, FindWorker(topology, request.worker()));
        auto& draining = *config.mutable_draining_workers();
        if (const auto entry = std::ranges::find(draining, id); entry != draining.end()) {
          if (request.cancel()) draining.erase(entry);
          return absl::OkStatus();
        }
        if (request.cancel()) return absl::OkStatus();
        const auto remaining_worker_count =
            std::ranges::count_if(topology.ListPlacementCandidates(),
                                  [&](const pb::Member* member) { return member->id() != id; });
        const int replica_count =
            std::max<int>(config.replica_count(), config.resize().replica_count());
        if (topology.CountReplicas(id) > 0 && remaining_worker_count < replica_count) {
          return absl::FailedPreconditionError(
              absl::StrCat("draining would leave ", remaining_worker_count, " workers for ",
                           replica_count, " replicas of each shard: add a worker first"));
        }
        config.add_draining_workers(id);
        return absl::OkStatus();
      }));
  // Deregister a stopped worker without replicas, so that no erasure waits for it.
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  if (!request.cancel() && topology->lease_expired_workers.contains(id) &&
      topology->CountReplicas(id) == 0) {
    ABSL_RETURN_IF_ERROR(view_.store().Put(metadata::MakeMemberKey(id), ""));
  }
  v1::DrainWorkerResponse response;
  response.set_worker_id(id);
  return response;
}

absl::StatusOr<v1::ResizeClusterResponse> ClusterHandler::ResizeCluster(
    const base::RequestContext&, const v1::ResizeClusterRequest& request) {
  const v1::ClusterLayout& layout = request.layout();
  if (request.cancel() == (layout.shard_count() != 0 || layout.replica_count() != 0)) {
    return base::InvalidFieldError("a resize needs either a shard or replica count, or cancel");
  }
  v1::ResizeClusterResponse response;
  ABSL_RETURN_IF_ERROR(view_.EditConfig(
      [&](const placement::Topology& topology, pb::ClusterConfig& config) -> absl::Status {
        if (request.cancel()) {
          config.clear_resize();
        } else {
          v1::ClusterLayout requested = GetFinalLayout(config);
          requested.MergeFrom(layout);
          ABSL_RETURN_IF_ERROR(
              placement::BeginResize(config, requested.shard_count(), requested.replica_count()));
          if (!topology.config.has_resize())
            ABSL_RETURN_IF_ERROR(CheckWorkersCanResize(topology, requested.replica_count()));
        }
        *response.mutable_layout() = GetFinalLayout(config);
        return absl::OkStatus();
      }));
  return response;
}

}  // namespace whorl::admin
