#include "services/worker/worker.h"

#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>

#include <algorithm>
#include <map>
#include <vector>

#include "services/cluster/replication/replica_state.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/worker/queries.h"
#include "services/worker/resource_limits.h"

namespace whorl::worker {
namespace {

constexpr absl::Duration kReconcileInterval = absl::Milliseconds(100);
constexpr int64_t kScrubBytesPerSecond = 8 << 20;

// Collects the results of one request's operations from the shards' threads. Thread-safe.
class WriteResultCollector {
 public:
  explicit WriteResultCollector(int operation_count) : remaining_count_(operation_count) {
    for (int i = 0; i < operation_count; ++i) response_.add_results();
  }

  void SetResult(int operation_index, pb::OperationResult result) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    *response_.mutable_results(operation_index) = std::move(result);
    --remaining_count_;
  }

  // Returns SHARD_UNAVAILABLE if `context` becomes inactive before all results are set.
  absl::StatusOr<pb::WriteResponse> WaitForResponse(const base::RequestContext& context)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    while (!mutex_.AwaitWithTimeout(absl::Condition(this, &WriteResultCollector::IsComplete),
                                    base::kCancellationPollInterval)) {
      if (!context.CheckActive().ok()) {
        return base::ShardUnavailableError("a shard is waiting for a replica's acknowledgment");
      }
    }
    return std::move(response_);
  }

 private:
  bool IsComplete() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return remaining_count_ == 0; }

  absl::Mutex mutex_;
  int remaining_count_ ABSL_GUARDED_BY(mutex_);
  pb::WriteResponse response_ ABSL_GUARDED_BY(mutex_);
};

absl::Status CheckGalleryNotDeleted(const placement::Topology& topology, uint64_t gallery_id) {
  if (!topology.IsGalleryDeleted(gallery_id)) return absl::OkStatus();
  return base::MakeError(v1::ERROR_REASON_GALLERY_NOT_FOUND, "the gallery has been deleted");
}

absl::Status CheckPolicyCurrent(const placement::Topology& topology, uint64_t gallery_id,
                                uint64_t sender_version) {
  const pb::GalleryRecord* gallery = topology.FindGallery(gallery_id);
  if (sender_version == 0 || gallery == nullptr || gallery->update_version() <= sender_version) {
    return absl::OkStatus();
  }
  return base::MakeError(v1::ERROR_REASON_CLUSTER_UNAVAILABLE,
                         "the gallery's policy changed in configuration version ",
                         gallery->update_version(), ", but this node has version ", sender_version,
                         ": retry, and check its connection to etcd");
}

absl::Status CheckWorkerId(std::string_view expected_id, std::string_view actual_id) {
  if (expected_id == actual_id) return absl::OkStatus();
  return base::ShardUnavailableError("worker ID mismatch: expected ", expected_id, ", actual ",
                                     actual_id);
}

absl::StatusOr<ShardRunner*> GetRunner(const ShardSet& shards, uint32_t shard_id) {
  if (ShardRunner* runner = shards.FindRunner(shard_id)) return runner;
  if (shard_id < shards.unused_shard)
    return base::ShardUnavailableError("shard ", shard_id, " has been replaced by a resize");
  return base::InvalidFieldError("shard ", shard_id, " is out of range; the highest ID is ",
                                 shards.unused_shard - 1);
}

// Returns whether the worker's files of one shard may hold data that `tombstone` lists, now or
// later.
bool MayStoreErasedData(const ShardSet& shards, const placement::Layout& layout,
                        const pb::SubjectRecord& tombstone) {
  if (layout.shard_count == 0) return false;
  const std::string key = shard::MakeSubjectKey(tombstone);
  const ShardReplica::View replica =
      shards.FindRunner(layout.ComputeShardId(key))->replica().GetView();
  // A resize may still deliver an earlier version of the record.
  if (layout == shards.target_layout && replica.data != nullptr &&
      replica.data->store().ReadRecord(key).value_or(pb::SubjectRecord()).sequence() <
          tombstone.sequence()) {
    return true;
  }
  return MayContainErasedData(replica, tombstone);
}

absl::Status ReplicaUnavailableError(const ShardRunner& runner, const ShardReplica::View& replica) {
  if (!replica.health.ok()) {
    return base::ShardUnavailableError("the replica has failed: ", replica.health.message());
  }
  return base::ShardUnavailableError(runner.is_loading() ? "the replica is loading"
                                                         : "the replica is missing or not in sync");
}

}  // namespace

Worker::Worker(const WorkerOptions& options, DataDirectory& data_directory,
               metadata::ClusterView& view, routing::WorkerDirectory& workers,
               telemetry::MetricRegistry& metrics)
    : data_directory_(data_directory),
      view_(view),
      scan_queue_(options.thread_count, metrics),
      capacity_(data_directory.worker_id(), data_directory.path(), options.memory_limit_bytes),
      supervisor_(options, data_directory, view, workers, metrics),
      membership_(data_directory.worker_id(), options, view, capacity_, supervisor_),
      transfer_bytes_counter_(metrics
                                  .AddCounterFamily("state_transfer_received_bytes_total",
                                                    "Bytes received by joining replicas.")
                                  .Add({})),
      scrubber_(data_directory.worker_id(), options.scrub_interval, metrics),
      reconcile_task_(kReconcileInterval, [this] { ReconcileState(); }),
      scrub_task_(absl::Seconds(1), [this] { ScrubReplicas(); }) {
  view_.SetListener([this] { reconcile_task_.Wake(); });
}

Worker::~Worker() {
  view_.SetListener(nullptr);
  scrub_task_.Stop();
  reconcile_task_.Stop();
  membership_.Leave();
  supervisor_.StopRunners();
  // An erasure is not reported as purged until every member confirms it, even one that is down.
  if (IsDrained()) membership_.RemoveMemberRecord();
}

void Worker::ReconcileState() {
  capacity_.RefreshDiskState();
  capacity_.RefreshMemoryState();
  const bool started_runners = supervisor_.ReconcilePlacements();
  if (started_runners) membership_.ScheduleHeartbeat();
}

void Worker::ScrubReplicas() {
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  int64_t remaining_bytes = kScrubBytesPerSecond;
  for (const auto& runner : shard_runners()) {
    if (remaining_bytes <= 0) break;
    remaining_bytes -= scrubber_.ScrubReplica(runner->replica(), *topology, remaining_bytes);
  }
}

bool Worker::IsDrained() const {
  return !data_directory_.replicas().empty() &&
         std::ranges::contains(view_.GetTopology()->config.draining_workers(), id()) &&
         std::ranges::none_of(data_directory_.replicas(),
                              [](const auto& replica) { return replica->GetView().has_files; });
}

absl::Status Worker::CheckReady() const {
  ABSL_RETURN_IF_ERROR(AdmitRequest(id()).status());
  for (const auto& runner : ListCurrentRunners()) {
    if (runner->is_loading()) {
      return base::ShardUnavailableError("the worker is loading its replicas");
    }
  }
  return absl::OkStatus();
}

bool Worker::IsCatchingUp() const {
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  const auto is_live_peer = [&](const pb::Replica& replica) {
    return replica.worker() != id() && !topology->lease_expired_workers.contains(replica.worker());
  };
  return std::ranges::any_of(topology->placements, [&](const pb::Placement& placement) {
    const ShardRunner* runner = shards->FindRunner(placement.shard());
    // A restarted worker retains records before the primary begins its transfer.
    const bool is_expected =
        placement.joining() == id() || (replication::FindReplica(placement, id()) == nullptr &&
                                        runner != nullptr && runner->replica().GetView().has_files);
    return is_expected && std::ranges::count_if(placement.in_sync(), is_live_peer) <
                              topology->config.replica_count();
  });
}

absl::Status Worker::CheckPrimaryOfAllShards() const {
  ABSL_RETURN_IF_ERROR(CheckReady());
  for (const auto& runner : ListCurrentRunners()) {
    if (runner->is_primary()) continue;
    const ShardReplica& replica = runner->replica();
    const absl::Status health = replica.health();
    if (health.ok() && !runner->has_failed()) {
      return base::ShardUnavailableError("shard ", replica.shard_index(), " has no primary yet");
    }
    return absl::DataLossError(absl::StrCat(replica.directory().string(), " cannot be used: ",
                                            health.ok() ? "it is missing" : health.message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const placement::Topology>> Worker::AdmitRequest(
    const std::string& target_worker_id) const {
  ABSL_RETURN_IF_ERROR(CheckWorkerId(target_worker_id, id()));
  std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  // The error is retryable, because the caller may have newer metadata than this worker.
  if (!topology->status.ok()) return base::ShardUnavailableError(topology->status.message());
  if (!supervisor_.is_started()) return base::ShardUnavailableError("the worker is starting");
  return topology;
}

ShardRunners Worker::ListCurrentRunners() const {
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  return {shards->runners.begin(), shards->runners.begin() + shards->current_layout.shard_count};
}

absl::StatusOr<pb::ReadResponse> Worker::Read(const base::RequestContext& context,
                                              const pb::ReadRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const auto topology, AdmitRequest(request.worker()));
  for (const pb::ScanQuery::Gallery& gallery : request.query().scan().galleries()) {
    ABSL_RETURN_IF_ERROR(CheckGalleryNotDeleted(*topology, gallery.id()));
  }
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  pb::ReadResponse response;
  std::vector<std::shared_ptr<ReplicaData>> queried_replicas;
  std::vector<pb::ReadResponse::Part*> queried_parts;
  for (const pb::ReadRequest::Part& request_part : request.parts()) {
    pb::ReadResponse::Part& response_part = *response.add_parts();
    response_part.set_shard(request_part.shard());
    const absl::StatusOr<ShardRunner*> found_runner = GetRunner(*shards, request_part.shard());
    if (absl::IsUnavailable(found_runner.status())) {
      *response_part.mutable_rejection() = base::ToErrorProto(found_runner.status());
      continue;
    }
    ABSL_RETURN_IF_ERROR(found_runner.status());
    const ShardRunner& runner = **found_runner;
    ShardReplica::View replica = runner.replica().GetView();
    response_part.set_confirmed(!absl::IsDataLoss(replica.health) &&
                                replication::CanConfirmEpoch(replica.state,
                                                             request_part.incarnation(),
                                                             request_part.epoch()));
    if (!request_part.run_query()) continue;
    if (replica.data == nullptr ||
        !replication::CanServeReads(replica.state, request_part.incarnation())) {
      *response_part.mutable_rejection() =
          base::ToErrorProto(ReplicaUnavailableError(runner, replica));
      continue;
    }
    queried_replicas.push_back(std::move(replica.data));
    queried_parts.push_back(&response_part);
  }

  std::vector<absl::StatusOr<pb::QueryResult>> results;
  if (!request.query().has_scan()) {
    for (const auto& data : queried_replicas) {
      results.push_back(ExecuteQuery(*data, request.query()));
    }
  } else if (!queried_replicas.empty()) {
    const base::ScopedSpan span(context.span, "scan");
    ABSL_ASSIGN_OR_RETURN(results,
                          scan_queue_.RunScan(context, request.query().scan(), queried_replicas));
  }
  for (size_t i = 0; i < queried_parts.size(); ++i) {
    pb::ReadResponse::Part& response_part = *queried_parts[i];
    shards->FindRunner(response_part.shard())->replica().RecordReadStatus(results[i].status());
    if (results[i].ok()) {
      *response_part.mutable_result() = *std::move(results[i]);
    } else {
      *response_part.mutable_rejection() = base::ToErrorProto(results[i].status());
    }
  }
  return response;
}

absl::StatusOr<pb::WriteResponse> Worker::Write(const base::RequestContext& context,
                                                const pb::WriteRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const auto topology, AdmitRequest(request.worker()));
  capacity_.RefreshDiskState();
  const base::ScopedSpan span(context.span, "commit");
  const std::optional<base::TraceContext> trace = span.handle().GetContext();
  const std::string traceparent = trace && trace->is_sampled ? trace->FormatTraceparent() : "";
  const auto collector = std::make_shared<WriteResultCollector>(request.operations_size());
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  std::map<uint32_t, std::vector<replication::PendingWrite>> writes_by_shard;
  for (int i = 0; i < request.operations_size(); ++i) {
    const pb::Operation& operation = request.operations(i);
    const uint32_t shard_index = placement::ComputeShardId(operation, shards->current_layout);
    absl::Status status = GetRunner(*shards, shard_index).status();
    status.Update(CheckGalleryNotDeleted(*topology, operation.key().gallery_id()));
    if (operation.has_enroll()) {
      status.Update(
          CheckPolicyCurrent(*topology, operation.key().gallery_id(), request.config_version()));
    }
    if (status.ok() && (operation.enroll().has_data() || !operation.restore().data().empty() ||
                        !operation.migrate().subject().data().empty())) {
      status = capacity_.CheckWriteCapacity(*topology, shard_index);
    }
    if (!status.ok()) {
      collector->SetResult(i, subjects::MakeErrorResult(status));
      continue;
    }
    writes_by_shard[shard_index].emplace_back(
        operation, context.deadline,
        [collector, i](pb::OperationResult result) { collector->SetResult(i, std::move(result)); },
        traceparent);
  }
  for (auto& [shard_index, writes] : writes_by_shard) {
    shards->FindRunner(shard_index)->SubmitWrites(std::move(writes));
  }
  return collector->WaitForResponse(context);
}

absl::StatusOr<pb::ReplicateResponse> Worker::Replicate(const base::RequestContext&,
                                                        const pb::ReplicateRequest& request) {
  ABSL_RETURN_IF_ERROR(AdmitRequest(request.worker()).status());
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  ABSL_ASSIGN_OR_RETURN(ShardRunner* const runner, GetRunner(*shards, request.placement().shard()));
  // Rebuilding a failed worker's replicas must not exhaust the remaining workers. The last chunk is
  // always accepted, because writes are blocked until it is stored.
  if (!request.chunk().changes().empty() && !request.chunk().has_tail()) {
    ABSL_RETURN_IF_ERROR(capacity_.CheckStateTransferCapacity());
  }
  transfer_bytes_counter_.Increment(request.chunk().ByteSizeLong());
  return runner->HandleReplicate(request);
}

absl::StatusOr<pb::InspectResponse> Worker::Inspect(const base::RequestContext&,
                                                    const pb::InspectRequest& request) {
  ABSL_RETURN_IF_ERROR(CheckWorkerId(request.worker(), id()));
  pb::InspectResponse response;
  *response.mutable_config() = view_.GetTopology()->config;
  response.set_memory_bytes(GetResidentBytes());
  response.set_encrypted(data_directory_.is_encrypted());
  if (capacity_.is_disk_full()) response.add_problems("its disk is full");
  if (capacity_.is_memory_full()) response.add_problems("it is near its memory limit");
  if (!supervisor_.is_started()) {
    response.set_has_erased_bytes(true);
    return response;
  }
  const std::shared_ptr<const ShardSet> shards = supervisor_.GetShardSet();
  for (const auto& runner : shards->runners) {
    const ShardReplica::View replica = runner->replica().GetView();
    const uint32_t shard_index = runner->replica().shard_index();
    *response.add_replicas() = replica.state;
    response.add_replica_shards(shard_index);
    if (replica.has_files) response.set_stored_replica_count(response.stored_replica_count() + 1);
    if (replica.data == nullptr || !replica.health.ok()) response.add_unusable_shards(shard_index);
    if (!replica.health.ok() || runner->has_failed() || runner->is_loading()) {
      response.add_problems(
          absl::StrCat("shard ", shard_index, ": ",
                       base::ToErrorProto(ReplicaUnavailableError(*runner, replica)).message()));
    } else if (const absl::Status corruption = scrubber_.GetCorruption(runner->replica());
               !corruption.ok()) {
      response.add_problems(absl::StrCat(
          "shard ", shard_index,
          ": the only replica has corrupt data: ", base::ToErrorProto(corruption).message()));
    }
    if (replica.data != nullptr) {
      for (const auto& [gallery_id, size] : replica.data->GetIndexSizes()) {
        response.set_print_count(response.print_count() + size.print_count);
      }
    }
  }
  if (request.has_erased()) {
    response.set_has_erased_bytes(
        supervisor_.has_retired_shards() ||
        MayStoreErasedData(*shards, shards->current_layout, request.erased()) ||
        MayStoreErasedData(*shards, shards->target_layout, request.erased()));
  }
  return response;
}

}  // namespace whorl::worker
