#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "matcher/index/gallery_index.h"
#include "storage/shard/shard_store.h"

namespace whorl::worker {

// The store of one replica and the in-memory index of each of its galleries, kept consistent with
// each other. Supports one loader or writer, one purger and any number of readers concurrently.
class ReplicaData {
 public:
  explicit ReplicaData(std::unique_ptr<shard::ShardStore> store) : store_(std::move(store)) {}

  // Builds the indexes from the store, recomputing index entries that have another version. Returns
  // CANCELLED if `stop_token` interrupts it.
  absl::Status LoadIndexes(const std::stop_token& stop_token);

  // Applies `changes`, which are durable and searchable on successful return.
  absl::Status Write(std::span<const pb::SubjectChange* const> changes,
                     const pb::ReplicaState& state);

  // Deletes removed encounters from the files. Write has already removed them from the indexes.
  absl::Status Purge() { return store_->Purge(); }

  const shard::ShardStore& store() const { return *store_; }
  // Returns null if this replica has no index for `gallery_id`.
  std::shared_ptr<const index::IndexSnapshot> GetSnapshot(uint64_t gallery_id) const;
  // See GalleryIndex::FindSubjectIndexes.
  std::vector<uint32_t> FindSubjectIndexes(uint64_t gallery_id,
                                           std::span<const std::string_view> subject_ids) const;
  // Returns the size of each index, by gallery ID.
  std::map<uint64_t, index::IndexSize> GetIndexSizes() const ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns the keys of the subjects that have a pending enrollment.
  std::set<std::string> GetPendingKeys() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Cancels searches and purges, so that their references to this object are released promptly.
  void BeginClosing();
  bool is_closing() const { return is_closing_; }

 private:
  const index::GalleryIndex* FindIndex(uint64_t gallery_id) const ABSL_LOCKS_EXCLUDED(mutex_);
  index::GalleryIndex& GetOrCreateIndex(uint64_t gallery_id) ABSL_LOCKS_EXCLUDED(mutex_);
  // Records which of `rows` are pending. Removes those that the indexes already contain: the commit
  // of a pending enrollment usually changes only its record.
  void UpdatePendingRows(std::vector<pb::IndexRow>& rows) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status UpdateIndexes(std::vector<pb::IndexRow> rows, bool should_publish = true);
  absl::Status RebuildIndexEntries(std::span<const std::string> keys);

  const std::unique_ptr<shard::ShardStore> store_;
  std::atomic<bool> is_closing_ = false;
  mutable absl::Mutex mutex_;
  // Entries are never removed, so an index may be used without holding `mutex_`.
  std::map<uint64_t, std::unique_ptr<index::GalleryIndex>> indexes_ ABSL_GUARDED_BY(mutex_);
  // The hash of the indexed tag and entries of each subject with a pending enrollment, by key.
  std::map<std::string, size_t> pending_row_hashes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::worker
