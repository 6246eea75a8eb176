#include "services/worker/replica_data.h"

#include <absl/hash/hash.h>
#include <absl/log/log.h>
#include <absl/status/status_macros.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <deque>
#include <future>
#include <ranges>

#include "matcher/index/index_entry.h"
#include "services/samples/stored_templates.h"

namespace whorl::worker {
namespace {

// The size of the entries per index update during loading, which fills several index blocks.
constexpr size_t kLoadBatchBytes = 16 << 20;
constexpr size_t kRebuildBatchSize = 2048;

absl::Status RefreshIndexEntries(std::deque<pb::SubjectChange>& subjects) {
  std::vector<absl::Status> statuses(subjects.size());
  tbb::parallel_for(size_t{0}, subjects.size(), [&](size_t i) {
    for (auto& data : *subjects[i].mutable_data()) {
      statuses[i].Update(samples::RefreshIndexEntry(data));
    }
  });
  for (const absl::Status& status : statuses) ABSL_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

size_t HashIndexedContent(const pb::IndexRow& row) {
  size_t hash = absl::HashOf(row.tag());
  for (const std::string& entry : row.entries()) hash = absl::HashOf(hash, entry);
  return hash;
}

}  // namespace

void ReplicaData::UpdatePendingRows(std::vector<pb::IndexRow>& rows) {
  std::erase_if(rows, [this](const pb::IndexRow& row) {
    const absl::MutexLock lock(mutex_);
    if (!row.pending() && pending_row_hashes_.empty()) return false;
    const std::string key = shard::MakeSubjectKey(row);
    const auto previous = pending_row_hashes_.extract(key);
    if (!row.pending() && previous.empty()) return false;
    const size_t hash = HashIndexedContent(row);
    if (row.pending()) pending_row_hashes_[key] = hash;
    return !previous.empty() && previous.mapped() == hash;
  });
}

index::GalleryIndex& ReplicaData::GetOrCreateIndex(uint64_t gallery_id) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<index::GalleryIndex>& gallery_index = indexes_[gallery_id];
  if (gallery_index == nullptr) gallery_index = std::make_unique<index::GalleryIndex>();
  return *gallery_index;
}

absl::Status ReplicaData::UpdateIndexes(std::vector<pb::IndexRow> rows, bool should_publish) {
  UpdatePendingRows(rows);
  std::map<uint64_t, std::vector<index::SubjectUpdate>> updates_by_gallery;
  for (pb::IndexRow& row : rows) {
    auto& entries = *row.mutable_entries();
    updates_by_gallery[row.gallery_id()].push_back(
        {.subject_id = std::move(*row.mutable_subject_id()),
         .entries = {std::move_iterator(entries.begin()), std::move_iterator(entries.end())},
         .tag = row.tag()});
  }
  for (const auto& [gallery_id, updates] : updates_by_gallery) {
    index::GalleryIndex& gallery_index = GetOrCreateIndex(gallery_id);
    ABSL_RETURN_IF_ERROR(should_publish ? gallery_index.ApplyUpdates(updates)
                                        : gallery_index.StageUpdates(updates));
  }
  return absl::OkStatus();
}

absl::Status ReplicaData::RebuildIndexEntries(std::span<const std::string> keys) {
  std::deque<pb::SubjectChange> subjects;
  for (const std::string& key : keys) {
    ABSL_ASSIGN_OR_RETURN(subjects.emplace_back(), store_->ReadSubject(key));
  }
  ABSL_RETURN_IF_ERROR(RefreshIndexEntries(subjects));
  std::vector<pb::IndexRow> rows;
  for (const pb::SubjectChange& subject : subjects) {
    ABSL_ASSIGN_OR_RETURN(rows.emplace_back(), store_->ReplaceIndexEntries(subject));
  }
  return UpdateIndexes(std::move(rows), /*should_publish=*/false);
}

absl::Status ReplicaData::LoadIndexes(const std::stop_token& stop_token) {
  absl::Status cancelled_error = absl::CancelledError("the worker is stopping");
  std::vector<pb::IndexRow> rows;
  std::vector<std::string> outdated_keys;
  size_t batch_bytes = 0;
  // Each batch is indexed in the background while the next one is read.
  std::future<absl::Status> index_update = std::async(std::launch::deferred, absl::OkStatus);
  ABSL_RETURN_IF_ERROR(store_->VisitIndexRows([&](pb::IndexRow& row) -> absl::Status {
    if (!std::ranges::all_of(row.entries(), index::IsCurrentIndexEntry)) {
      outdated_keys.push_back(shard::MakeSubjectKey(row));
      return absl::OkStatus();
    }
    for (const std::string& entry : row.entries()) batch_bytes += entry.size();
    rows.push_back(std::move(row));
    if (batch_bytes < kLoadBatchBytes) return absl::OkStatus();
    batch_bytes = 0;
    ABSL_RETURN_IF_ERROR(index_update.get());
    index_update = std::async(std::launch::async, &ReplicaData::UpdateIndexes, this,
                              std::exchange(rows, {}), /*should_publish=*/false);
    return stop_token.stop_requested() ? cancelled_error : absl::OkStatus();
  }));
  ABSL_RETURN_IF_ERROR(index_update.get());
  ABSL_RETURN_IF_ERROR(UpdateIndexes(std::move(rows), /*should_publish=*/false));

  LOG_IF(INFO, !outdated_keys.empty()) << "reindexing " << outdated_keys.size()
                                       << " subjects whose index entries have another version";
  for (std::span<const std::string> remaining_keys = outdated_keys; !remaining_keys.empty();) {
    if (stop_token.stop_requested()) return cancelled_error;
    const size_t batch_size = std::min(remaining_keys.size(), kRebuildBatchSize);
    ABSL_RETURN_IF_ERROR(RebuildIndexEntries(remaining_keys.first(batch_size)));
    remaining_keys = remaining_keys.subspan(batch_size);
  }
  for (const auto& [gallery_id, size] : GetIndexSizes()) {
    ABSL_RETURN_IF_ERROR(GetOrCreateIndex(gallery_id).ApplyUpdates({}));
  }
  return absl::OkStatus();
}

absl::Status ReplicaData::Write(std::span<const pb::SubjectChange* const> changes,
                                const pb::ReplicaState& state) {
  std::vector<const pb::SubjectChange*> current_changes(changes.begin(), changes.end());
  std::deque<pb::SubjectChange> refreshed_changes;
  for (const pb::SubjectChange*& change : current_changes) {
    if (!std::ranges::all_of(change->data(), index::IsCurrentIndexEntry,
                             &pb::EncounterData::index_entry)) {
      change = &refreshed_changes.emplace_back(*change);
    }
  }
  ABSL_RETURN_IF_ERROR(RefreshIndexEntries(refreshed_changes));
  ABSL_ASSIGN_OR_RETURN(std::vector<pb::IndexRow> rows, store_->Write(current_changes, state));
  return UpdateIndexes(std::move(rows));
}

const index::GalleryIndex* ReplicaData::FindIndex(uint64_t gallery_id) const {
  const absl::ReaderMutexLock lock(mutex_);
  const auto entry = indexes_.find(gallery_id);
  return entry == indexes_.end() ? nullptr : entry->second.get();
}

std::shared_ptr<const index::IndexSnapshot> ReplicaData::GetSnapshot(uint64_t gallery_id) const {
  const index::GalleryIndex* gallery_index = FindIndex(gallery_id);
  return gallery_index == nullptr ? nullptr : gallery_index->GetSnapshot();
}

std::vector<uint32_t> ReplicaData::FindSubjectIndexes(
    uint64_t gallery_id, std::span<const std::string_view> subject_ids) const {
  const index::GalleryIndex* gallery_index = FindIndex(gallery_id);
  return gallery_index == nullptr ? std::vector<uint32_t>()
                                  : gallery_index->FindSubjectIndexes(subject_ids);
}

std::map<uint64_t, index::IndexSize> ReplicaData::GetIndexSizes() const {
  std::map<uint64_t, index::IndexSize> sizes;
  const absl::MutexLock lock(mutex_);
  for (const auto& [gallery_id, gallery_index] : indexes_) {
    sizes[gallery_id] = gallery_index->GetSize();
  }
  return sizes;
}

std::set<std::string> ReplicaData::GetPendingKeys() const {
  const absl::MutexLock lock(mutex_);
  return {std::from_range, pending_row_hashes_ | std::views::keys};
}

void ReplicaData::BeginClosing() {
  is_closing_ = true;
  store_->DisablePurging();
}

}  // namespace whorl::worker
