#include "services/worker/garbage_collector.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

#include <algorithm>
#include <future>

#include "services/cluster/subjects/subject_state_machine.h"

namespace whorl::worker {
namespace {

constexpr absl::Duration kCollectionInterval = absl::Seconds(1);
// Longer than a duplicate check. An enrollment that is aborted too early restarts its check.
constexpr absl::Duration kPendingEnrollmentTimeout = absl::Seconds(60);
constexpr absl::Duration kCommitTimeout = absl::Seconds(5);
// Bounds the delay of client writes, which wait for at most one such batch.
constexpr size_t kMaxErasuresPerBatch = 1000;

// Returns whether all `operations` succeed within kCommitTimeout. A later collection finds and
// retries those that fail.
bool CommitOperations(ShardRunner& runner, std::vector<pb::Operation> operations) {
  std::vector<replication::PendingWrite> writes;
  std::vector<std::future<bool>> success_futures;
  const absl::Time deadline = absl::Now() + kCommitTimeout;
  for (pb::Operation& operation : operations) {
    const auto success = std::make_shared<std::promise<bool>>();
    success_futures.push_back(success->get_future());
    writes.emplace_back(
        std::move(operation), deadline,
        [success](const pb::OperationResult& result) { success->set_value(!result.has_error()); });
  }
  if (!writes.empty()) runner.SubmitWrites(std::move(writes));
  return std::ranges::all_of(success_futures, [&](std::future<bool>& success) {
    return success.wait_until(absl::ToChronoTime(deadline)) == std::future_status::ready &&
           success.get();
  });
}

}  // namespace

GarbageCollector::GarbageCollector(std::function<ShardRunners()> list_runners,
                                   const metadata::ClusterView& view, absl::Duration purge_interval,
                                   prometheus::Counter& purged_counter)
    : list_runners_(std::move(list_runners)),
      view_(view),
      purged_counter_(purged_counter),
      purge_task_(purge_interval, [this] { PurgeReplicas(); }),
      collection_task_(kCollectionInterval, [this] { CollectGarbage(); }) {}

GarbageCollector::~GarbageCollector() {
  stopping_ = true;
  for (const auto& runner : list_runners_()) {
    if (const auto data = runner->replica().GetView().data) data->BeginClosing();
  }
}

void GarbageCollector::PurgeReplicas() {
  for (const auto& runner : list_runners_()) {
    const ShardReplica::View replica = runner->replica().GetView();
    if (stopping_ || replica.data == nullptr || !replica.health.ok()) continue;
    const int64_t removal_count = replica.data->store().CountUnpurgedRemovals().value_or(0);
    const absl::Status status = replica.data->Purge();
    if (status.ok()) purged_counter_.Increment(removal_count);
    runner->replica().RecordReadStatus(status);
    LOG_IF(ERROR, !status.ok() && !replica.data->is_closing())
        << "shard " << runner->replica().shard_index() << " cannot purge: " << status.message();
  }
}

void GarbageCollector::AppendAbortOperations(const ReplicaData& data,
                                             const PendingTokenTimes& previous_times,
                                             std::vector<pb::Operation>& operations) {
  const absl::Time now = absl::Now();
  for (const std::string& key : data.GetPendingKeys()) {
    const absl::StatusOr<pb::SubjectRecord> record = data.store().ReadRecord(key);
    if (!record.ok() || !record->has_pending()) continue;
    const uint64_t token = record->pending().token();
    pending_token_times_[token] = previous_times.contains(token) ? previous_times.at(token) : now;
    if (now - pending_token_times_[token] < kPendingEnrollmentTimeout) continue;
    pb::Operation& abort_operation = operations.emplace_back();
    *abort_operation.mutable_key() =
        subjects::MakeSubjectKeyProto(record->gallery_id(), record->subject_id());
    abort_operation.mutable_resolve_pending()->set_token(token);
  }
}

absl::Status GarbageCollector::AppendEraseOperations(const ReplicaData& data, uint64_t gallery_id,
                                                     GalleryDeletionProgress& progress,
                                                     std::vector<pb::Operation>& operations) {
  const std::string after_key = std::exchange(progress.cursor, {});
  bool found_subject = false;
  ABSL_RETURN_IF_ERROR(data.store().VisitRecords(
      std::max(after_key, shard::MakeSubjectKey(gallery_id, "")),
      [&](const pb::SubjectRecord& record) {
        if (record.gallery_id() != gallery_id) return false;
        found_subject = true;
        pb::Operation& erase_operation = operations.emplace_back();
        *erase_operation.mutable_key() =
            subjects::MakeSubjectKeyProto(gallery_id, record.subject_id());
        erase_operation.mutable_erase();
        if (operations.size() >= kMaxErasuresPerBatch) {
          progress.cursor = shard::MakeSubjectKey(record);
        }
        return progress.cursor.empty();
      }));
  progress.is_complete = after_key.empty() && !found_subject;
  return absl::OkStatus();
}

bool GarbageCollector::CollectShardGarbage(ShardRunner& runner,
                                           const PendingTokenTimes& previous_times) {
  std::shared_ptr<const ReplicaData> data = runner.replica().GetView().data;
  if (data == nullptr || !runner.is_primary()) return false;
  std::vector<pb::Operation> operations;
  AppendAbortOperations(*data, previous_times, operations);
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  const std::map<uint64_t, index::IndexSize> index_sizes = data->GetIndexSizes();
  bool has_more = false;
  for (const uint64_t gallery_id : topology->config.deleted_gallery_ids()) {
    GalleryDeletionProgress& progress =
        deletion_progress_[{runner.replica().shard_index(), gallery_id}];
    // A write that was in flight may add a subject after the scan is complete.
    if (progress.is_complete &&
        (!index_sizes.contains(gallery_id) || index_sizes.at(gallery_id).subject_count == 0)) {
      continue;
    }
    runner.replica().RecordReadStatus(
        AppendEraseOperations(*data, gallery_id, progress, operations));
    has_more = !progress.cursor.empty();
    if (has_more) break;
  }
  data.reset();  // The shard's thread may be waiting to close the store.
  return CommitOperations(runner, std::move(operations)) && has_more;
}

void GarbageCollector::CollectGarbage() {
  for (bool has_more = true; has_more && !stopping_;) {
    const PendingTokenTimes previous_times = std::exchange(pending_token_times_, {});
    has_more = false;
    for (const auto& runner : list_runners_()) {
      has_more |= !stopping_ && CollectShardGarbage(*runner, previous_times);
    }
  }
}

}  // namespace whorl::worker
