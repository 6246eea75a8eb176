#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::index {

// An immutable version of an index, for the functions of search.h. It may outlive the index.
struct IndexSnapshot;

// The new state of one subject. To add, replace or remove an encounter, list all that remain.
struct SubjectUpdate {
  std::string subject_id;
  // The result of MakeIndexEntry for each encounter. If empty, the subject is removed.
  std::vector<std::string> entries;
  // Opaque data for search filters, such as the subject's attributes. Kept in RAM.
  std::string tag;
};

struct IndexSize {
  int64_t subject_count = 0;
  int64_t print_count = 0;
  int64_t memory_bytes = 0;
};

// The search index of one gallery's subjects in one shard. Thread-safe: writes are serialized, and
// taking a snapshot never waits for a write.
class GalleryIndex {
 public:
  GalleryIndex();
  ~GalleryIndex();

  // Applies `updates` in order and atomically: a snapshot has all of them or none. Returns
  // DATA_LOSS for a corrupt entry and FAILED_PRECONDITION for an entry of another version; the
  // index is then unchanged.
  absl::Status ApplyUpdates(std::span<const SubjectUpdate> updates);

  // Like ApplyUpdates, but snapshots have `updates` only after the next call of ApplyUpdates. That
  // makes a bulk load, of a few thousand subjects per call, faster.
  absl::Status StageUpdates(std::span<const SubjectUpdate> updates);

  // Returns the current snapshot in constant time.
  std::shared_ptr<const IndexSnapshot> GetSnapshot() const;

  // Returns the snapshot indexes of those `subject_ids` that exist, in unspecified order. A
  // subject's index is stable until it is removed. Blocks while a write is in progress.
  std::vector<uint32_t> FindSubjectIndexes(std::span<const std::string_view> subject_ids) const;

  IndexSize GetSize() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace whorl::index
