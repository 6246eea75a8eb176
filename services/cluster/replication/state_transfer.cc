#include "services/cluster/replication/state_transfer.h"

#include <absl/container/flat_hash_set.h>
#include <absl/status/status_macros.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

namespace whorl::replication {
namespace {

constexpr size_t kMaxChunkBytes = 4 << 20;

// A record identifies its templates, which are immutable, by their random UIDs.
absl::StatusOr<uint64_t> ComputeRecordDigest(ReplicaStore& store, const std::string& key) {
  ABSL_ASSIGN_OR_RETURN(pb::SubjectRecord record, store.ReadRecord(key));
  record.clear_slot();
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream string_stream(&bytes);
    google::protobuf::io::CodedOutputStream stream(&string_stream);
    stream.SetSerializationDeterministic(true);
    if (!record.SerializeToCodedStream(&stream)) {
      return absl::InternalError("cannot serialize a subject record");
    }
  }
  return shard::ComputeStableHash(bytes);
}

}  // namespace

absl::StatusOr<pb::ReplicateRequest::Chunk> StateTransfer::GetCurrentChunk(ReplicaStore& store) {
  if (acknowledged_) ABSL_RETURN_IF_ERROR(BuildNextChunk(store));
  return chunk_;
}

void StateTransfer::OnAcknowledged(const pb::ReplicateResponse& response) {
  if (response.comparison_incomplete()) return;
  if (chunk_.index() == 0) compares_records_ = response.retains_records();
  for (const uint32_t index : response.missing_record_indexes()) {
    if (index < compared_keys_.size()) changed_keys_.insert(compared_keys_[index]);
  }
  incarnation_ = response.incarnation();
  acknowledged_ = true;
}

absl::Status StateTransfer::BuildComparison(ReplicaStore& store) {
  pb::ReplicateRequest::Comparison& comparison = *chunk_.mutable_comparison();
  comparison.set_after_key(cursor_);
  ABSL_ASSIGN_OR_RETURN(compared_keys_, store.ListKeys(cursor_, max_chunk_subjects_));
  for (const std::string& key : compared_keys_) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t digest, ComputeRecordDigest(store, key));
    comparison.add_record_digests(digest);
  }
  initial_scan_done_ = std::ssize(compared_keys_) < max_chunk_subjects_;
  if (!initial_scan_done_) comparison.set_last_key(cursor_ = compared_keys_.back());
  return absl::OkStatus();
}

absl::Status StateTransfer::BuildNextChunk(ReplicaStore& store) {
  acknowledged_ = false;
  chunk_.set_index(chunk_.index() + 1);
  chunk_.set_incarnation(incarnation_);
  chunk_.clear_changes();
  chunk_.clear_comparison();
  if (compares_records_ && !initial_scan_done_) return BuildComparison(store);

  size_t bytes = 0;
  const auto is_full = [&] {
    return bytes >= kMaxChunkBytes || chunk_.changes_size() >= max_chunk_subjects_;
  };
  const auto add_subject = [&](const std::string& key) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(*chunk_.add_changes(), store.ReadSubject(key));
    bytes += chunk_.changes().rbegin()->ByteSizeLong();
    return absl::OkStatus();
  };
  if (!initial_scan_done_) {
    ABSL_ASSIGN_OR_RETURN(const auto keys, store.ListKeys(cursor_, max_chunk_subjects_));
    for (size_t i = 0; i < keys.size() && !is_full(); ++i)
      ABSL_RETURN_IF_ERROR(add_subject(cursor_ = keys[i]));
    initial_scan_done_ = keys.empty();
    if (!initial_scan_done_) return absl::OkStatus();
  }
  while (!changed_keys_.empty() && !is_full()) {
    ABSL_RETURN_IF_ERROR(add_subject(changed_keys_.extract(changed_keys_.begin()).value()));
  }
  writes_throttled_ = changed_keys_.size() >= min_changed_key_count_;
  min_changed_key_count_ = std::min(min_changed_key_count_, changed_keys_.size());
  if (changed_keys_.empty()) *chunk_.mutable_tail() = store.state().tail();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<pb::SubjectChange>> CompareRecords(
    ReplicaStore& store, const pb::ReplicateRequest::Comparison& comparison, int max_deletion_count,
    pb::ReplicateResponse& response) {
  absl::flat_hash_set<uint64_t> missing_digests(comparison.record_digests().begin(),
                                                comparison.record_digests().end());
  // At most this many records are current, so any further ones are outdated.
  const int max_key_count = comparison.record_digests_size() + max_deletion_count;
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                        store.ListKeys(comparison.after_key(), max_key_count));
  if (!comparison.last_key().empty()) {
    keys.erase(std::ranges::upper_bound(keys, comparison.last_key()), keys.end());
  }
  response.set_comparison_incomplete(std::ssize(keys) == max_key_count);
  std::vector<pb::SubjectChange> deletions;
  for (const std::string& key : keys) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t digest, ComputeRecordDigest(store, key));
    if (missing_digests.erase(digest) > 0) continue;
    if (std::ssize(deletions) == max_deletion_count) {
      response.set_comparison_incomplete(true);
      break;
    }
    *deletions.emplace_back().mutable_record() = shard::MakeEmptyRecord(key);
  }
  for (int i = 0; i < comparison.record_digests_size(); ++i) {
    if (missing_digests.contains(comparison.record_digests(i)))
      response.add_missing_record_indexes(i);
  }
  return deletions;
}

}  // namespace whorl::replication
