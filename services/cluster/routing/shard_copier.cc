#include "services/cluster/routing/shard_copier.h"

#include <absl/status/status_macros.h>

#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"

namespace whorl::routing {

ShardCopier::ShardCopier(uint32_t shard_id, const placement::Layout& target)
    : shard_id_(shard_id), target_(target) {
  BeginRound();
}

void ShardCopier::BeginRound() {
  action_.emplace<std::vector<pb::Operation>>(1).front().mutable_barrier()->set_shard(shard_id_);
  previously_deferred_keys_ = std::exchange(deferred_keys_, {});
}

void ShardCopier::PlanNextRead() {
  pb::Query& query = action_.emplace<pb::Query>();
  if (is_exporting_) {
    query.mutable_export_()->set_after_key(export_cursor_);
    query.mutable_export_()->set_after_sequence(copied_sequence_);
  } else if (!previously_deferred_keys_.empty()) {
    const pb::SubjectRecord record = shard::MakeEmptyRecord(*previously_deferred_keys_.begin());
    *query.mutable_get()->mutable_key() =
        subjects::MakeSubjectKeyProto(record.gallery_id(), record.subject_id());
    query.mutable_get()->set_with_templates(true);
  } else {
    ++round_count_;
    last_round_record_count_ = std::exchange(record_count_, 0);
    copied_sequence_ = barrier_.sequence();
    copied_seal_version_ = deferred_keys_.empty() ? barrier_.seal_version() : 0;
    BeginRound();
  }
}

absl::Status ShardCopier::OnWriteDone(std::span<const pb::OperationResult> results) {
  for (const pb::OperationResult& result : results) {
    if (result.error().reason() == v1::ERROR_REASON_GALLERY_NOT_FOUND) continue;
    ABSL_RETURN_IF_ERROR(base::FromErrorProto(result.error()));
  }
  if (std::get<std::vector<pb::Operation>>(action_).front().has_barrier()) {
    barrier_ = results.front();
    is_exporting_ = barrier_.sequence() != copied_sequence_;
  }
  PlanNextRead();
  return absl::OkStatus();
}

void ShardCopier::OnReadDone(pb::QueryResult result) {
  export_cursor_ = result.next_key();
  is_exporting_ = !export_cursor_.empty();
  std::vector<pb::Operation> operations;
  for (pb::SubjectChange& subject : *result.mutable_subjects()) {
    pb::SubjectRecord& record = *subject.mutable_record();
    const std::string key = shard::MakeSubjectKey(record);
    previously_deferred_keys_.erase(key);
    if (record.sequence() > barrier_.sequence()) {
      deferred_keys_.insert(key);
      continue;
    }
    if (record.has_pending()) subject.mutable_data()->RemoveLast();
    record.clear_pending();
    if (shard::IsEmptyRecord(record)) continue;
    pb::Operation& operation = operations.emplace_back();
    *operation.mutable_key() =
        subjects::MakeSubjectKeyProto(record.gallery_id(), record.subject_id());
    operation.mutable_migrate()->set_shard(target_.ComputeShardId(key));
    *operation.mutable_migrate()->mutable_subject() = std::move(subject);
  }
  record_count_ += std::ssize(operations);
  if (operations.empty()) return PlanNextRead();
  action_ = std::move(operations);
}

}  // namespace whorl::routing
