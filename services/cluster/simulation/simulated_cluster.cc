#include "services/cluster/simulation/simulated_cluster.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <memory>

#include "services/cluster/metadata/schema.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"

namespace whorl::simulation {
namespace {

constexpr absl::Duration kTickInterval = absl::Milliseconds(200);
constexpr absl::Duration kLeaseTtl = absl::Seconds(2);
// Small, so that a few subjects take several batches and chunks.
constexpr replication::ReplicationLimits kLimits = {.max_batch_bytes = 400,
                                                    .max_chunk_subjects = 4};
constexpr int kExportPageSubjects = 5;

pb::QueryResult ReadSubjects(const replication::MemoryReplicaStore& store, const pb::Query& query) {
  pb::QueryResult result;
  if (query.has_get()) {
    const std::string key = shard::MakeSubjectKey(query.get().key());
    pb::SubjectChange& subject = *result.add_subjects();
    *subject.mutable_record() = shard::MakeEmptyRecord(key);
    if (store.subjects().contains(key)) subject = store.subjects().at(key);
    return result;
  }
  for (const auto& [key, subject] : store.subjects()) {
    if (key <= query.export_().after_key() ||
        subject.record().sequence() <= query.export_().after_sequence())
      continue;
    *result.add_subjects() = subject;
    if (result.subjects_size() < kExportPageSubjects) continue;
    result.set_next_key(key);
    break;
  }
  return result;
}

}  // namespace

SimulatedCluster::SimulatedCluster(SimulatedEnvironment& environment, int worker_count,
                                   int shard_count, int replica_count,
                                   DisabledSafetyCheck disabled_check)
    : environment_(environment), disabled_check_(disabled_check) {
  pb::ClusterConfig config;
  config.set_shard_count(shard_count);
  config.set_replica_count(replica_count);
  SetConfig(config);
  for (int node = 0; node < worker_count; ++node) {
    Worker& worker = workers_.emplace_back();
    worker.node = node;
    worker.id = absl::StrCat("worker", node);
    worker.config = etcd_.config;
    StartWorker(worker);
  }
  ExpireLeases();
}

void SimulatedCluster::SetConfig(pb::ClusterConfig config) {
  const placement::Topology previous = etcd_;
  config.set_version(previous.config.version() + 1);
  etcd_.config = std::move(config);
  etcd_.LoadPlacements([&](uint32_t shard_id) {
    const pb::Placement* placement = previous.FindPlacement(shard_id);
    return placement != nullptr ? *placement : pb::Placement();
  });
  if (etcd_.config.first_shard() != previous.config.first_shard()) ++completed_resize_count_;
}

void SimulatedCluster::UpdateShards(Worker& worker) {
  for (auto& [shard_id, shard] : worker.shards) {
    if (!placement::IsShardRetired(worker.config, shard_id)) continue;
    shard.state_machine.reset();
    shard.store.Reset({}).IgnoreError();
  }
  for (const placement::Layout& layout : placement::ListLayouts(worker.config)) {
    for (uint32_t shard_id = layout.first_shard; layout.Contains(shard_id); ++shard_id) {
      Shard& shard = worker.shards.try_emplace(shard_id, *this, worker).first->second;
      if (shard.state_machine) continue;
      shard.store.should_fail = [this, &worker] {
        if (worker.writes_until_crash == 0) return false;
        if (--worker.writes_until_crash > 0) return false;
        environment_.ScheduleAfter({}, [this, &worker] {
          Crash(worker.node, environment_.SampleDuration(absl::Seconds(4)));
        });
        return true;
      };
      shard.store.Reopen();
      shard.state_machine.emplace(worker.id, shard_id, shard.store, shard, kLimits);
    }
  }
}

template <typename Response>
void SimulatedCluster::CallNode(int from, int to,
                                std::function<void(ResponseCallback<Response>)> serve,
                                ResponseCallback<Response> callback) {
  const auto pending_callback = std::make_shared<ResponseCallback<Response>>(std::move(callback));
  const auto complete_call = [pending_callback](absl::StatusOr<Response> response) {
    if (*pending_callback) std::exchange(*pending_callback, nullptr)(std::move(response));
  };
  environment_.ScheduleOnNode(from, kRpcTimeout, [complete_call] {
    complete_call(base::ShardUnavailableError("RPC timed out"));
  });
  environment_.DeliverMessage(from, to, [=, this, serve = std::move(serve)] {
    const auto respond = [=, this](const absl::StatusOr<Response>& response) {
      environment_.DeliverMessage(to, from, [=] { complete_call(response); });
    };
    if (to != kEtcd && !workers_[to].is_running)
      return respond(base::ShardUnavailableError("connection refused"));
    serve(respond);
  });
}

void SimulatedCluster::Shard::DeliverEvent(int generation, const std::function<void()>& event) {
  if (!worker.is_running || worker.generation != generation || !state_machine) return;
  event();
  state_machine->Advance();
}

void SimulatedCluster::Shard::Send(uint64_t message_id, pb::ReplicateRequest request,
                                   const std::string&) {
  const int to = GetNodeIndex(request.worker());
  const auto serve = [this, to, request](const ResponseCallback<pb::ReplicateResponse>& respond) {
    const auto entry = cluster.workers_[to].shards.find(request.placement().shard());
    if (entry == cluster.workers_[to].shards.end())
      return respond(base::ShardUnavailableError("unknown shard"));
    Shard& peer = entry->second;
    pb::ReplicateRequest delivered_request = request;
    const pb::Placement& current = peer.store.state().placement();
    if (cluster.disabled_check_ == DisabledSafetyCheck::kEpochCheck &&
        delivered_request.placement().epoch() < current.epoch()) {
      *delivered_request.mutable_placement() = current;
    }
    peer.DeliverEvent(peer.worker.generation, [&] {
      absl::StatusOr<pb::ReplicateResponse> response =
          peer.state_machine->HandleRequest(delivered_request);
      if (response.ok() && cluster.disabled_check_ == DisabledSafetyCheck::kEpochCheck)
        response->clear_placement();
      respond(response);
    });
  };
  cluster.CallNode<pb::ReplicateResponse>(
      worker.node, to, serve,
      [this, generation = worker.generation, message_id](const auto& callback) {
        DeliverEvent(generation, [&] { state_machine->OnResponse(message_id, callback); });
      });
}

void SimulatedCluster::Shard::CompareAndSwap(const pb::Placement& expected,
                                             const pb::Placement& proposed) {
  const auto serve = [this, expected, proposed](const ResponseCallback<pb::Placement>& respond) {
    for (auto* placements : {&cluster.etcd_.placements, &cluster.etcd_.target_placements}) {
      for (pb::Placement& current : *placements) {
        if (current.shard() != proposed.shard()) continue;
        if (metadata::SerializePlacement(current) == metadata::SerializePlacement(expected))
          current = proposed;
        return respond(current);
      }
    }
    respond(pb::Placement());
  };
  cluster.CallNode<pb::Placement>(
      worker.node, kEtcd, serve, [this, generation = worker.generation](const auto& current) {
        DeliverEvent(generation, [&] { state_machine->OnCompareAndSwapDone(current); });
      });
}

void SimulatedCluster::ReadEtcd(int from, ResponseCallback<placement::Topology> callback) {
  CallNode<placement::Topology>(
      from, kEtcd, [this](const auto& respond) { respond(etcd_); }, std::move(callback));
}

void SimulatedCluster::StoreConfig(int from, const pb::ClusterConfig& config) {
  environment_.DeliverMessage(from, kEtcd, [this, config] {
    if (config.version() == etcd_.config.version()) SetConfig(config);
  });
}

void SimulatedCluster::SendWrite(int from, int to, const pb::Operation& operation,
                                 ResponseCallback<pb::OperationResult> callback) {
  const auto serve = [this, to, operation](const ResponseCallback<pb::OperationResult>& respond) {
    Worker& worker = workers_[to];
    const auto entry = worker.shards.find(
        placement::ComputeShardId(operation, placement::GetCurrentLayout(worker.config)));
    if (entry == worker.shards.end() || !entry->second.state_machine)
      return respond(base::ShardUnavailableError("unknown shard"));
    Shard& shard = entry->second;
    shard.DeliverEvent(shard.worker.generation, [&] {
      shard.state_machine->SubmitWrite(
          {operation, shard.Now() + kRpcTimeout, respond, /*traceparent=*/""});
    });
  };
  CallNode<pb::OperationResult>(from, to, serve, std::move(callback));
}

pb::ReadResponse::Part SimulatedCluster::ServeReadPart(const replication::MemoryReplicaStore& store,
                                                       const pb::ReadRequest::Part& request_part,
                                                       const pb::Query& query) const {
  pb::ReadResponse::Part part;
  if (absl::IsDataLoss(store.health()) ||
      !replication::CanServeReads(store.state(), request_part.incarnation()))
    return part;
  part.set_confirmed(disabled_check_ == DisabledSafetyCheck::kReadEpochCheck ||
                     replication::CanConfirmEpoch(store.state(), request_part.incarnation(),
                                                  request_part.epoch()));
  if (!request_part.run_query()) return part;
  if (!query.has_scan()) {
    *part.mutable_result() = ReadSubjects(store, query);
    return part;
  }
  const pb::ScanQuery& scan = query.scan();
  pb::GalleryResult& gallery = *part.mutable_result()->add_galleries();
  for (const auto& [key, subject] : store.subjects()) {
    if (subject.data().empty() || (subject.record().has_pending() && !scan.include_pending()) ||
        (!scan.templates().empty() && scan.templates(0) != subject.data(0).templates(0))) {
      continue;
    }
    pb::Hit& hit = *gallery.add_hits();
    hit.mutable_candidate()->set_subject_id(subject.record().subject_id());
    hit.set_token(subject.record().pending().token());
  }
  return part;
}

void SimulatedCluster::SendRead(int from, const pb::ReadRequest& request,
                                ResponseCallback<pb::ReadResponse> callback) {
  const int to = GetNodeIndex(request.worker());
  const auto serve = [this, to, request](const ResponseCallback<pb::ReadResponse>& respond) {
    pb::ReadResponse response;
    for (const pb::ReadRequest::Part& request_part : request.parts()) {
      const auto entry = workers_[to].shards.find(request_part.shard());
      *response.add_parts() =
          entry == workers_[to].shards.end()
              ? pb::ReadResponse::Part()
              : ServeReadPart(entry->second.store, request_part, request.query());
    }
    respond(response);
  };
  CallNode<pb::ReadResponse>(from, to, serve, std::move(callback));
}

void SimulatedCluster::StartWorker(Worker& worker) {
  worker.is_running = true;
  worker.clock_skew = environment_.SampleDuration(absl::Hours(1));
  worker.planner.emplace(absl::Milliseconds(500), absl::Seconds(4));
  UpdateShards(worker);
  RunTick(worker, worker.generation);
}

void SimulatedCluster::RunTick(Worker& worker, int generation) {
  if (worker.generation != generation) return;
  for (auto& [shard_id, shard] : worker.shards) {
    shard.DeliverEvent(generation, [] {});
    if (disabled_check_ == DisabledSafetyCheck::kFsync && environment_.SampleOneIn(10))
      shard.store.SyncWrites();
  }
  if (environment_.SampleOneIn(2)) RenewLease(worker);
  environment_.ScheduleOnNode(worker.node, kTickInterval,
                              [this, &worker, generation] { RunTick(worker, generation); });
}

void SimulatedCluster::RenewLease(Worker& worker) {
  pb::Member member;
  member.set_id(worker.id);
  for (const auto& [shard_id, shard] : worker.shards) {
    if (shard.state_machine && shard.state_machine->IsListed() && !shard.state_machine->IsInSync())
      member.add_failed_shards(shard_id);
  }
  const auto serve = [this, &worker, member](const ResponseCallback<placement::Topology>& respond) {
    etcd_.members[worker.id] = member;
    etcd_.lease_expired_workers.erase(worker.id);
    worker.lease_renewal_time = environment_.now();
    respond(etcd_);
  };
  CallNode<placement::Topology>(
      worker.node, kEtcd, serve,
      [this, &worker, generation = worker.generation](const auto& topology) {
        if (!topology.ok() || !worker.planner || worker.generation != generation) return;
        if (topology->config.version() > worker.config.version()) {
          worker.config = topology->config;
          UpdateShards(worker);
        }
        std::vector<replication::PlacementHints> all_hints =
            worker.planner->ComputeHints(*topology, true, environment_.now());
        for (size_t i = 0; const pb::Placement* placement : topology->ListAllPlacements()) {
          replication::PlacementHints& hints = all_hints[i++];
          if (disabled_check_ == DisabledSafetyCheck::kSeal) hints.seal_version = 0;
          if (placement::IsShardRetired(worker.config, placement->shard())) continue;
          Shard& shard = worker.shards.at(placement->shard());
          shard.DeliverEvent(generation, [&] {
            shard.state_machine->SetHints(hints);
            shard.state_machine->ApplyPlacement(*placement);
          });
        }
      });
}

void SimulatedCluster::ExpireLeases() {
  for (const Worker& worker : workers_) {
    if (environment_.now() - worker.lease_renewal_time > kLeaseTtl)
      etcd_.lease_expired_workers.insert(worker.id);
  }
  has_recovered_ = has_recovered_ || IsHealthy();
  environment_.ScheduleOnNode(kEtcd, kTickInterval, [this] { ExpireLeases(); });
}

void SimulatedCluster::Crash(int node, absl::Duration downtime, bool is_power_failure) {
  Worker& worker = workers_[node];
  if (!worker.is_running) return;
  worker.is_running = false;
  ++worker.generation;
  for (auto& [shard_id, shard] : worker.shards) {
    shard.state_machine.reset();
    if (is_power_failure && disabled_check_ == DisabledSafetyCheck::kFsync)
      shard.store.DiscardUnsyncedWrites();
  }
  environment_.ScheduleAfter(downtime, [this, &worker] { StartWorker(worker); });
}

void SimulatedCluster::LoseDisk(int node) {
  // A new shard whose only replica is lost never recovers, and its resize must be cancelled.
  const auto has_one_replica = [](const pb::Placement& placement) {
    return placement.in_sync_size() < 2;
  };
  if (std::ranges::any_of(etcd_.target_placements, has_one_replica) ||
      !std::exchange(has_recovered_, false))
    return;
  const bool wipe = environment_.SampleOneIn(2);
  if (wipe) Crash(node, environment_.SampleDuration(absl::Seconds(5)));
  for (auto& [shard_id, shard] : workers_[node].shards)
    wipe ? shard.store.Wipe() : shard.store.Corrupt();
}

void SimulatedCluster::ToggleDrain(int node) {
  pb::ClusterConfig config = etcd_.config;
  if (config.draining_workers().empty()) {
    config.add_draining_workers(workers_[node].id);
  } else {
    config.clear_draining_workers();
  }
  SetConfig(config);
}

void SimulatedCluster::ToggleResize() {
  pb::ClusterConfig config = etcd_.config;
  if (config.has_resize()) {
    if (environment_.SampleOneIn(3)) config.clear_resize();
  } else {
    const int shard_count = 1 + environment_.SampleIndex(4);
    placement::BeginResize(config, shard_count, 2 + environment_.SampleIndex(2)).IgnoreError();
  }
  SetConfig(config);
}

void SimulatedCluster::EndFaults() {
  pb::ClusterConfig config = etcd_.config;
  config.clear_draining_workers();
  SetConfig(config);
  for (Worker& worker : workers_) worker.writes_until_crash = 0;
}

bool SimulatedCluster::IsHealthy() const {
  return !etcd_.config.has_resize() &&
         std::ranges::all_of(etcd_.placements, [&](const pb::Placement& placement) {
           return std::cmp_equal(placement.in_sync_size(), etcd_.config.replica_count()) &&
                  placement.joining().empty() &&
                  std::ranges::all_of(placement.in_sync(), [&](const pb::Replica& replica) {
                    const replication::MemoryReplicaStore& store =
                        workers_[GetNodeIndex(replica.worker())].shards.at(placement.shard()).store;
                    return store.health().ok() &&
                           replication::CanConfirmEpoch(store.state(), replica.incarnation(),
                                                        placement.epoch());
                  });
         });
}

std::vector<std::string> SimulatedCluster::FindStorageViolations() const {
  const auto serialize_store = [](const replication::MemoryReplicaStore& store) {
    std::string serialized;
    for (const auto& [key, subject] : store.subjects()) serialized += subject.SerializeAsString();
    return serialized;
  };
  std::vector<std::string> violations;
  for (const pb::Placement& placement : etcd_.placements) {
    const uint32_t shard_index = placement.shard();
    const std::string expected =
        serialize_store(workers_[GetNodeIndex(placement.primary())].shards.at(shard_index).store);
    for (const Worker& worker : workers_) {
      const replication::MemoryReplicaStore& store = worker.shards.at(shard_index).store;
      const std::string name = absl::StrCat("shard ", shard_index, " of ", worker.id);
      if (!store.false_corruption_reason.empty())
        violations.push_back(absl::StrCat(name, ": ", store.false_corruption_reason));
      if (replication::FindReplica(placement, worker.id) != nullptr) {
        if (serialize_store(store) != expected)
          violations.push_back(name + " differs from the primary's");
      } else if (store.health().ok() && !store.subjects().empty()) {
        violations.push_back(name + " has data but is not in the placement");
      }
    }
  }
  return violations;
}

}  // namespace whorl::simulation
