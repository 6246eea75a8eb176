#include "services/worker/membership.h"

#include <utility>

#include "services/cluster/metadata/schema.h"
#include "services/common/base/version.h"

namespace whorl::worker {
namespace {

// Returns whether `topology` lists `member` with its address, version and cluster ID, and a live
// lease.
bool IsRegistered(const placement::Topology& topology, const pb::Member& member) {
  const auto entry = topology.members.find(member.id());
  return entry != topology.members.end() && entry->second.address() == member.address() &&
         entry->second.version() == member.version() &&
         entry->second.cluster_id() == member.cluster_id() &&
         !topology.lease_expired_workers.contains(member.id());
}

}  // namespace

Membership::Membership(std::string worker_id, const WorkerOptions& options,
                       metadata::ClusterView& view, const CapacityMonitor& capacity,
                       const ShardSupervisor& supervisor)
    : worker_id_(std::move(worker_id)),
      zone_(options.zone),
      serves_clients_(options.serves_clients),
      view_(view),
      capacity_(capacity),
      supervisor_(supervisor),
      heartbeat_task_(metadata::kLeaseRenewalInterval, [this] { SendHeartbeat(); }) {}

void Membership::Join(std::string address) {
  const absl::MutexLock lock(mutex_);
  address_ = std::move(address);
  heartbeat_task_.Wake();
}

void Membership::Leave() {
  heartbeat_task_.Stop();
  view_.store().RevokeLease();
}

void Membership::RemoveMemberRecord() {
  view_.store().Put(metadata::MakeMemberKey(worker_id_), "").IgnoreError();
}

void Membership::SendHeartbeat() {
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  pb::Member member;
  {
    const absl::MutexLock lock(mutex_);
    member.set_address(address_);
  }
  if (member.address().empty()) return;
  member.set_id(worker_id_);
  member.set_zone(zone_);
  member.set_version(base::kVersion);
  member.set_serves_clients(serves_clients_);
  member.set_cluster_id(topology->config.cluster_id());
  // Errors are not logged here, because ClusterView reports an unreachable metadata store.
  if (!IsRegistered(*topology, member) &&
      !view_.store().Put(metadata::MakeMemberKey(worker_id_), member.SerializeAsString()).ok()) {
    return;
  }
  member.set_disk_full(capacity_.is_disk_full());
  member.set_memory_full(capacity_.is_memory_full());
  member.set_needs_recovery(view_.store_rolled_back());
  for (const auto& runner : supervisor_.runners()) {
    // A loading replica is reported as failed, because it is equally unavailable to other workers.
    if (runner->has_failed() || runner->is_loading()) {
      member.add_failed_shards(runner->replica().shard_index());
    }
  }
  view_.store()
      .RenewLease(metadata::MakeLeaseKey(worker_id_), member.SerializeAsString())
      .IgnoreError();
}

}  // namespace whorl::worker
