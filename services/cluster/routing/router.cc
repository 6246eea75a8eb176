#include "services/cluster/routing/router.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <numeric>

#include "services/cluster/routing/fan_out.h"
#include "services/cluster/routing/liveness_prober.h"
#include "services/cluster/routing/write_retry_policy.h"
#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

// Keeps a request to one worker well below the message size limit.
constexpr size_t kMaxWriteRequestBytes = 16 << 20;
constexpr absl::Duration kInspectTimeout = absl::Seconds(3);

bool RunsQuery(const pb::ReadRequest& request) {
  return std::ranges::any_of(request.parts(), &pb::ReadRequest::Part::run_query);
}

// Does the I/O of one LinearizableRead, on the calling thread.
class LinearizableReadDriver {
 public:
  LinearizableReadDriver(const base::RequestContext& context, const pb::Query& query,
                         metadata::ClusterView& view, WorkerDirectory& workers,
                         std::shared_ptr<const placement::Topology> topology,
                         LinearizableRead& read)
      : context_(context),
        query_(query),
        view_(view),
        workers_(workers),
        topology_(std::move(topology)),
        read_(read),
        fan_out_(workers, context) {}

  // Returns OK once the read is done, is outdated or has no replica left to try.
  absl::Status Run() {
    while (!read_.IsDone() && !read_.is_layout_outdated()) {
      ABSL_RETURN_IF_ERROR(read_.rejection());
      ABSL_RETURN_IF_ERROR(context_.CheckActive());
      const std::set<std::string> suspects = workers_.ListSuspects(*topology_);
      SendRequests(suspects);
      const std::optional<absl::Duration> backoff =
          read_.ScheduleValidation({.has_pending_requests = !fan_out_.is_idle(),
                                    .expects_response = fan_out_.ExpectsResponse(suspects),
                                    .confirmations_overdue = confirmations_overdue_,
                                    .metadata_store_reachable = view_.store_reachable()});
      if (backoff) {
        absl::SleepFor(*backoff);
        ABSL_RETURN_IF_ERROR(ValidatePlacements());
      } else if (fan_out_.is_idle()) {
        break;
      } else {
        WaitForResponse();
      }
    }
    return absl::OkStatus();
  }

 private:
  void SendRequests(const std::set<std::string>& suspects) {
    for (pb::ReadRequest& request : read_.PlanRequests(suspects)) {
      if (RunsQuery(request)) {
        prober_.OnQuerySent(request.worker(), absl::Now());
        *request.mutable_query() = query_;
      }
      fan_out_.Send(*topology_, std::move(request));
    }
  }

  // Reads the placements from etcd. Returns an error only if the cluster cannot serve.
  absl::Status ValidatePlacements() {
    const base::ScopedSpan span(context_.span, "etcd");
    auto refreshed = view_.Refresh();
    if (!refreshed.ok()) return view_.GetTopology()->status;
    topology_ = *std::move(refreshed);
    read_.OnPlacementsValidated(topology_->placements);
    return absl::OkStatus();
  }

  void WaitForResponse() {
    if (auto completed_call = fan_out_.PollNextCall()) {
      const pb::ReadRequest& request = completed_call->request;
      if (request.parts().empty()) prober_.OnProbeDone(request.worker(), absl::Now());
      if (RunsQuery(request)) prober_.OnQueryDone(request.worker());
      read_.OnResponse(request, std::move(completed_call->response));
    } else {
      confirmations_overdue_ = read_.IsStalled();
      ProbeWorkers();
    }
  }

  void ProbeWorkers() {
    const LivenessProber::Actions actions = prober_.GetDueActions(absl::Now());
    for (const std::string& worker : actions.workers_to_probe) {
      pb::ReadRequest probe;
      probe.set_worker(worker);
      fan_out_.Send(*topology_, std::move(probe));
    }
    for (const std::string& worker : actions.unresponsive_workers) {
      workers_.SetReachable(worker, false);
      read_.OnWorkerUnresponsive(worker);
    }
  }

  const base::RequestContext& context_;
  const pb::Query& query_;
  metadata::ClusterView& view_;
  WorkerDirectory& workers_;
  std::shared_ptr<const placement::Topology> topology_;
  LinearizableRead& read_;
  FanOut<pb::ReadRequest, pb::ReadResponse> fan_out_;
  LivenessProber prober_;
  bool confirmations_overdue_ = false;
};

// Keeps writes to shards with a failed replica from filling the node's concurrency limit. If too
// many are waiting, fails those in `pending_indexes` that cannot commit before a worker recovers or
// is replaced, and removes them.
void YieldOrShedBlockedWrites(const base::RequestContext& context, const WorkerDirectory& workers,
                              const placement::Topology& topology,
                              const std::vector<pb::Operation>& operations,
                              std::vector<size_t>& pending_indexes,
                              std::vector<pb::OperationResult>& results) {
  const std::set<std::string> suspects = workers.ListSuspects(topology);
  if (suspects.empty()) return;
  std::erase_if(pending_indexes, [&](size_t i) {
    const pb::Placement& placement = FindPlacement(topology, operations[i]);
    const auto live_count = std::ranges::count_if(
        placement.in_sync(),
        [&](const pb::Replica& replica) { return !suspects.contains(replica.worker()); });
    if (live_count == placement.in_sync_size() || context.TryYieldSlot() ||
        (live_count >= 2 && !suspects.contains(placement.primary()))) {
      return false;
    }
    results[i] = subjects::MakeErrorResult(base::ShardUnavailableError(
        "shard ", placement.shard(), " has ", live_count, " of its ", placement.in_sync_size(),
        " replicas reachable, and too many writes are already waiting for a failover"));
    return true;
  });
}

// Sends each operation in `pending_indexes` to its primary, once. Operations are moved into the
// requests and back. Returns CANCELLED if the call is cancelled, which leaves those operations and
// results unspecified.
absl::Status WriteOnce(const base::RequestContext& context, WorkerDirectory& workers,
                       const placement::Topology& topology,
                       const std::vector<size_t>& pending_indexes,
                       std::vector<pb::Operation>& operations,
                       std::vector<pb::OperationResult>& results) {
  struct WorkerBatch {
    pb::WriteRequest request;
    std::vector<size_t> operation_indexes;
    size_t bytes = 0;
  };
  std::map<std::string, WorkerBatch> batches;
  for (const size_t i : pending_indexes) {
    const pb::Placement& placement = FindPlacement(topology, operations[i]);
    const std::string& primary = placement.primary();
    if (primary.empty() || batches[primary].bytes > kMaxWriteRequestBytes) {
      results[i] = subjects::MakeErrorResult(
          base::ShardUnavailableError("shard ", placement.shard(), " has no available primary"));
      continue;
    }
    WorkerBatch& batch = batches[primary];
    batch.bytes += operations[i].ByteSizeLong();
    batch.operation_indexes.push_back(i);
    *batch.request.add_operations() = std::move(operations[i]);
  }
  FanOut<pb::WriteRequest, pb::WriteResponse> fan_out(workers, context);
  for (auto& [worker, batch] : batches) {
    batch.request.set_worker(worker);
    batch.request.set_config_version(topology.config.version());
    fan_out.Send(topology, std::move(batch.request));
  }
  while (!fan_out.is_idle()) {
    // The deadline also applies to the requests, whose errors are more specific.
    if (absl::Status status = context.CheckActive(); absl::IsCancelled(status)) return status;
    auto completed_call = fan_out.PollNextCall();
    if (!completed_call) continue;
    const std::vector<size_t>& operation_indexes =
        batches[completed_call->request.worker()].operation_indexes;
    absl::StatusOr<pb::WriteResponse>& response = completed_call->response;
    if (response.ok() && response->results_size() != std::ssize(operation_indexes)) {
      response =
          absl::InternalError("the worker's response does not have one result per operation");
    }
    for (size_t n = 0; n < operation_indexes.size(); ++n) {
      operations[operation_indexes[n]] = std::move(*completed_call->request.mutable_operations(n));
      results[operation_indexes[n]] = response.ok() ? std::move(*response->mutable_results(n))
                                                    : subjects::MakeErrorResult(response.status());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LinearizableRead::Result> Router::Read(const base::RequestContext& context,
                                                      const pb::Query& query,
                                                      std::vector<uint32_t> shard_ids,
                                                      bool allow_partial) {
  return ReadShards(
      context, query, [&](const placement::Layout&) { return shard_ids; }, allow_partial);
}

absl::StatusOr<LinearizableRead::Result> Router::ReadShards(
    const base::RequestContext& context, const pb::Query& query,
    absl::FunctionRef<std::vector<uint32_t>(const placement::Layout&)> select_shards,
    bool allow_partial) {
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const auto topology, view_.GetServingTopology());
    const placement::Layout layout = placement::GetCurrentLayout(topology->config);
    std::vector<const pb::Placement*> placements;
    for (const uint32_t shard_id : select_shards(layout)) {
      if (!layout.Contains(shard_id)) {
        return base::ShardUnavailableError("shard ", shard_id,
                                           " has been replaced by a resize: retry");
      }
      placements.push_back(topology->FindPlacement(shard_id));
    }
    if (placements.empty()) {
      for (const pb::Placement& placement : topology->placements) placements.push_back(&placement);
    }
    LinearizableRead read(placements);
    ABSL_RETURN_IF_ERROR(
        LinearizableReadDriver(context, query, view_, workers_, topology, read).Run());
    if (read.is_layout_outdated()) continue;
    LinearizableRead::Result result = std::move(read).TakeResult();
    if (!allow_partial || result.shard_results.empty()) ABSL_RETURN_IF_ERROR(result.first_error);
    for (uint32_t& shard : result.missing_shards) shard -= layout.first_shard;
    return result;
  }
}

absl::StatusOr<pb::SubjectChange> Router::ReadSubject(const base::RequestContext& context,
                                                      uint64_t gallery_id,
                                                      const std::string& subject_id,
                                                      bool with_templates) {
  pb::Query query;
  *query.mutable_get()->mutable_key() = subjects::MakeSubjectKeyProto(gallery_id, subject_id);
  query.mutable_get()->set_with_templates(with_templates);
  const auto select_shard = [&](const placement::Layout& layout) {
    return std::vector{layout.ComputeShardId(shard::MakeSubjectKey(gallery_id, subject_id))};
  };
  ABSL_ASSIGN_OR_RETURN(LinearizableRead::Result result,
                        ReadShards(context, query, select_shard, /*allow_partial=*/false));
  return std::move(*result.shard_results.front().mutable_subjects(0));
}

absl::StatusOr<std::vector<pb::SubjectRecord>> Router::ListSubjects(
    const base::RequestContext& context, uint64_t gallery_id, const std::string& after_subject_id,
    int limit) {
  // IDs are distributed uniformly, so each shard needs to return only a fraction of `limit`.
  const int shard_count = std::max<int>(view_.GetTopology()->config.shard_count(), 1);
  const int per_shard_limit = std::min(limit, 2 * limit / shard_count + 16);
  pb::Query query;
  query.mutable_list()->set_gallery_id(gallery_id);
  query.mutable_list()->set_after_subject_id(after_subject_id);
  query.mutable_list()->set_limit(per_shard_limit);
  std::vector<pb::SubjectRecord> records;
  while (std::ssize(records) < limit) {
    ABSL_ASSIGN_OR_RETURN(LinearizableRead::Result result, Read(context, query));
    // The merged list is complete only up to the smallest last ID of a shard that reached its
    // limit.
    std::string last_complete_id;
    for (const pb::QueryResult& shard_result : result.shard_results) {
      if (shard_result.subjects_size() < per_shard_limit) continue;
      const std::string& last = shard_result.subjects().rbegin()->record().subject_id();
      if (last_complete_id.empty() || last < last_complete_id) last_complete_id = last;
    }
    for (pb::QueryResult& shard_result : result.shard_results) {
      for (pb::SubjectChange& subject : *shard_result.mutable_subjects()) {
        if (!last_complete_id.empty() && subject.record().subject_id() > last_complete_id) break;
        records.push_back(std::move(*subject.mutable_record()));
      }
    }
    if (last_complete_id.empty()) break;
    query.mutable_list()->set_after_subject_id(last_complete_id);
  }
  std::ranges::sort(records, {}, &pb::SubjectRecord::subject_id);
  if (std::ssize(records) > limit) records.resize(limit);
  return records;
}

absl::StatusOr<std::map<uint64_t, pb::GalleryResult>> Router::CountSubjects(
    const base::RequestContext& context) {
  pb::Query query;
  query.mutable_count();
  ABSL_ASSIGN_OR_RETURN(const LinearizableRead::Result result, Read(context, query));
  std::map<uint64_t, pb::GalleryResult> totals;
  for (const pb::QueryResult& shard_result : result.shard_results) {
    for (const pb::GalleryResult& gallery_result : shard_result.galleries()) {
      pb::GalleryResult& total = totals[gallery_result.gallery_id()];
      total.set_subject_count(total.subject_count() + gallery_result.subject_count());
      total.set_print_count(total.print_count() + gallery_result.print_count());
    }
  }
  return totals;
}

std::vector<pb::OperationResult> Router::Write(const base::RequestContext& context,
                                               std::vector<pb::Operation> operations,
                                               bool allow_retry) {
  const base::RequestContext write_context = context.WithTimeout(kWriteTimeout);
  WriteRetryPolicy retry_policy(write_context.deadline);
  std::vector<pb::OperationResult> results(operations.size());
  std::vector<size_t> pending_indexes(operations.size());
  std::iota(pending_indexes.begin(), pending_indexes.end(), 0);
  while (!pending_indexes.empty()) {
    const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
    absl::Status status = topology->status;
    status.Update(context.CheckActive());
    if (status.ok()) {
      YieldOrShedBlockedWrites(context, workers_, *topology, operations, pending_indexes, results);
      status = WriteOnce(write_context, workers_, *topology, pending_indexes, operations, results);
    }
    if (!status.ok()) {
      for (const size_t i : pending_indexes) results[i] = subjects::MakeErrorResult(status);
      break;
    }
    std::erase_if(pending_indexes, [&](size_t i) { return !IsRetryable(results[i]); });
    const std::optional<absl::Duration> backoff = retry_policy.GetNextBackoff(absl::Now());
    if (pending_indexes.empty() || !allow_retry || !backoff || !context.TryYieldSlot()) break;
    const base::ScopedSpan span(context.span, "write_backoff");
    absl::SleepFor(*backoff);
  }
  return results;
}

absl::StatusOr<pb::OperationResult> Router::WriteOne(const base::RequestContext& context,
                                                     pb::Operation operation) {
  std::vector<pb::Operation> operations;
  operations.push_back(std::move(operation));
  pb::OperationResult result = std::move(Write(context, std::move(operations)).front());
  ABSL_RETURN_IF_ERROR(base::FromErrorProto(result.error()));
  return result;
}

std::map<std::string, absl::StatusOr<pb::InspectResponse>> InspectWorkers(
    const base::RequestContext& context, WorkerDirectory& workers,
    const placement::Topology& topology, const pb::InspectRequest& request) {
  const base::RequestContext inspect_context = context.WithTimeout(kInspectTimeout);
  FanOut<pb::InspectRequest, pb::InspectResponse> fan_out(workers, inspect_context);
  for (const auto& [id, member] : topology.members) {
    pb::InspectRequest worker_request = request;
    worker_request.set_worker(id);
    fan_out.Send(topology, std::move(worker_request));
  }
  std::map<std::string, absl::StatusOr<pb::InspectResponse>> responses;
  while (!fan_out.is_idle()) {
    if (auto completed_call = fan_out.PollNextCall())
      responses[completed_call->request.worker()] = std::move(completed_call->response);
  }
  return responses;
}

const pb::ReplicaState& GetReplicaState(const pb::InspectResponse& response, uint32_t shard_id) {
  const auto& shard_ids = response.replica_shards();
  const int64_t index =
      shard_ids.empty() ? shard_id : std::ranges::find(shard_ids, shard_id) - shard_ids.begin();
  return index < response.replicas_size() ? response.replicas(index)
                                          : pb::ReplicaState::default_instance();
}

}  // namespace whorl::routing
