#include "services/worker/shard_replica.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

namespace whorl::worker {

ShardReplica::ShardReplica(std::filesystem::path directory, pb::StoreIdentity identity,
                           shard::StorageContext context)
    : directory_(std::move(directory)),
      identity_(std::move(identity)),
      context_(std::move(context)) {}

ShardReplica::~ShardReplica() { CloseStore(); }

void ShardReplica::AttachStore(std::unique_ptr<shard::ShardStore> store) {
  const auto release_notifier = std::make_shared<std::promise<void>>();
  data_released_ = release_notifier->get_future();
  data_.reset(new ReplicaData(std::move(store)), [release_notifier](ReplicaData* data) {
    delete data;
    release_notifier->set_value();
  });
}

void ShardReplica::CloseStore() {
  is_loaded_ = false;
  PublishView();
  if (data_ != nullptr) {
    std::exchange(data_, nullptr)->BeginClosing();
    data_released_.wait();
  }
  const absl::MutexLock lock(mutex_);
  view_.health = absl::OkStatus();
}

void ShardReplica::PublishView() {
  pb::ReplicaState state = state_;
  state.mutable_tail()->clear_applied_keys();
  state.mutable_tail()->clear_deferred_removals();
  std::error_code error;
  const bool has_files = data_ != nullptr || std::filesystem::exists(directory_, error);
  const absl::MutexLock lock(mutex_);
  view_.state = std::move(state);
  view_.data = is_loaded_ && !absl::IsDataLoss(view_.health) ? data_ : nullptr;
  view_.has_files = has_files;
}

absl::Status ShardReplica::RecordStatus(absl::Status status) {
  const absl::MutexLock lock(mutex_);
  if (status.ok() || absl::IsDataLoss(view_.health)) return status;
  LOG_IF(ERROR, !absl::IsCancelled(status))
      << "shard " << shard_index() << ": " << status.message();
  view_.health = status;
  // After a failed write the replica still holds all acknowledged data, so it keeps serving reads.
  if (absl::IsDataLoss(status)) view_.data = nullptr;
  return status;
}

absl::Status ShardReplica::OpenStore() {
  auto store = shard::ShardStore::Open(directory_, identity_, context_);
  if (absl::IsNotFound(store.status())) {
    state_.Clear();
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(store.status());
  ABSL_ASSIGN_OR_RETURN(state_, (*store)->ReadState());
  AttachStore(*std::move(store));
  return absl::OkStatus();
}

absl::Status ShardReplica::Open() {
  CloseStore();
  const absl::Status status = OpenStore();
  PublishView();
  return RecordStatus(status);
}

void ShardReplica::LoadIndexes(const std::stop_token& stop_token) {
  is_loaded_ = data_ != nullptr && RecordStatus(data_->LoadIndexes(stop_token)).ok();
  PublishView();
}

ShardReplica::View ShardReplica::GetView() const {
  const absl::MutexLock lock(mutex_);
  return view_;
}

absl::Status ShardReplica::health() const {
  const absl::MutexLock lock(mutex_);
  return view_.health;
}

void ShardReplica::MarkCorrupt(std::string_view reason) {
  RecordReadStatus(absl::DataLossError(reason));
}

void ShardReplica::RecordReadStatus(const absl::Status& status) {
  if (absl::IsDataLoss(status)) RecordStatus(status).IgnoreError();
}

absl::Status ShardReplica::Write(std::span<const pb::SubjectChange* const> changes,
                                 pb::ReplicaState state) {
  ABSL_RETURN_IF_ERROR(health());
  ABSL_RETURN_IF_ERROR(RecordStatus(data_->Write(changes, state)));
  state_ = std::move(state);
  PublishView();
  return absl::OkStatus();
}

absl::Status ShardReplica::Reset(pb::ReplicaState state) {
  state_.Clear();
  CloseStore();
  absl::Status status;
  if (state.incarnation() == 0) {
    status = shard::ShardStore::Destroy(directory_);
  } else if (auto store = shard::ShardStore::Create(directory_, identity_, state, context_);
             store.ok()) {
    AttachStore(*std::move(store));
    state_ = std::move(state);
    is_loaded_ = true;
  } else {
    status = store.status();
  }
  PublishView();
  return RecordStatus(status);
}

absl::StatusOr<pb::SubjectRecord> ShardReplica::ReadRecord(std::string_view key) {
  absl::StatusOr<pb::SubjectRecord> record = data_->store().ReadRecord(key);
  ABSL_RETURN_IF_ERROR(RecordStatus(record.status()));
  return record;
}

absl::StatusOr<pb::SubjectChange> ShardReplica::ReadSubject(std::string_view key) {
  absl::StatusOr<pb::SubjectChange> subject = data_->store().ReadSubject(key);
  ABSL_RETURN_IF_ERROR(RecordStatus(subject.status()));
  // Include the index entries: recomputing them would be most of the receiving replica's work.
  ABSL_RETURN_IF_ERROR(RecordStatus(data_->store().ReadIndexEntries(*subject)));
  return subject;
}

absl::StatusOr<std::vector<std::string>> ShardReplica::ListKeys(std::string_view after_key,
                                                                int max_count) {
  std::vector<std::string> keys;
  ABSL_RETURN_IF_ERROR(
      RecordStatus(data_->store().VisitRecords(after_key, [&](pb::SubjectRecord& record) {
        keys.push_back(shard::MakeSubjectKey(record));
        return std::ssize(keys) < max_count;
      })));
  return keys;
}

}  // namespace whorl::worker
