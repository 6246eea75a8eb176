#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <filesystem>
#include <future>
#include <memory>
#include <stop_token>

#include "services/cluster/replication/environment.h"
#include "services/worker/replica_data.h"

namespace whorl::worker {

// Manages a worker's replica of one shard, which may be absent, across incarnations and failures.
// Methods are for the shard's thread only, unless they are marked thread-safe.
class ShardReplica : public replication::ReplicaStore {
 public:
  // A consistent snapshot for readers on other threads.
  struct View {
    absl::Status health;
    pb::ReplicaState state;  // Its tail holds only the sequence number.
    // Null unless the replica exists, is loaded and is not corrupt. Holding the pointer keeps the
    // store open and blocks Open and Reset.
    std::shared_ptr<ReplicaData> data;
    bool has_files = false;
  };

  ShardReplica(std::filesystem::path directory, pb::StoreIdentity identity,
               shard::StorageContext context);
  ~ShardReplica() override;

  // Opens or reopens the store, if one exists. The result also becomes the health.
  absl::Status Open();
  // Builds the indexes of the open store and publishes it to readers.
  void LoadIndexes(const std::stop_token& stop_token);

  // These methods are thread-safe.
  uint32_t shard_index() const { return identity_.shard(); }
  const std::filesystem::path& directory() const { return directory_; }
  View GetView() const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status health() const override ABSL_LOCKS_EXCLUDED(mutex_);
  void MarkCorrupt(std::string_view reason) override;

  // Marks the replica corrupt if `status` is DATA_LOSS. The caller must still hold the View::data
  // that it read, so that the error is not attributed to a later incarnation. Thread-safe.
  void RecordReadStatus(const absl::Status& status);

  const pb::ReplicaState& state() const override { return state_; }
  absl::Status Write(std::span<const pb::SubjectChange* const> changes,
                     pb::ReplicaState state) override;
  absl::Status Reset(pb::ReplicaState state) override;
  absl::StatusOr<pb::SubjectRecord> ReadRecord(std::string_view key) override;
  absl::StatusOr<pb::SubjectChange> ReadSubject(std::string_view key) override;
  absl::StatusOr<std::vector<std::string>> ListKeys(std::string_view after_key,
                                                    int max_count) override;

 private:
  absl::Status OpenStore();
  void AttachStore(std::unique_ptr<shard::ShardStore> store);
  // Waits until all readers have released the store, closes it, and resets the health to OK.
  void CloseStore() ABSL_LOCKS_EXCLUDED(mutex_);
  void PublishView() ABSL_LOCKS_EXCLUDED(mutex_);
  // Makes an error `status` the health, unless the replica is already corrupt. Returns `status`.
  absl::Status RecordStatus(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_);

  const std::filesystem::path directory_;
  const pb::StoreIdentity identity_;
  const shard::StorageContext context_;
  pb::ReplicaState state_;
  std::shared_ptr<ReplicaData> data_;
  std::future<void> data_released_;
  bool is_loaded_ = false;

  mutable absl::Mutex mutex_;
  View view_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::worker
