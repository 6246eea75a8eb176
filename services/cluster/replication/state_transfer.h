#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "services/cluster/replication/environment.h"

namespace whorl::replication {

// Splits a shard into chunks for a joining replica, while writes continue. It scans the keys once,
// then resends those that changed after they were scanned. If the replica retains records, the scan
// sends only their digests, and the records that the replica lacks count as changed. It uses no
// snapshot, which would keep erased data on disk.
class StateTransfer {
 public:
  explicit StateTransfer(int max_chunk_subjects) : max_chunk_subjects_(max_chunk_subjects) {}

  void OnKeyChanged(const std::string& key) {
    if (initial_scan_done_ || key <= cursor_) changed_keys_.insert(key);
  }

  // Returns true while keys change faster than they are transferred, and after the final chunk.
  bool BlocksWrites() const { return writes_throttled_ || has_final_chunk(); }
  bool has_final_chunk() const { return chunk_.has_tail(); }
  bool is_complete() const { return has_final_chunk() && acknowledged_; }
  uint64_t incarnation() const { return incarnation_; }

  // Returns the chunk to send, which stays the same until it is acknowledged.
  absl::StatusOr<pb::ReplicateRequest::Chunk> GetCurrentChunk(ReplicaStore& store);
  // `response` accepts the current chunk.
  void OnAcknowledged(const pb::ReplicateResponse& response);

 private:
  absl::Status BuildNextChunk(ReplicaStore& store);
  absl::Status BuildComparison(ReplicaStore& store);

  const int max_chunk_subjects_;
  pb::ReplicateRequest::Chunk chunk_;
  bool acknowledged_ = false;
  uint64_t incarnation_ = 0;
  bool compares_records_ = false;
  std::vector<std::string> compared_keys_;  // Those of the current chunk's digests.
  std::string cursor_;
  bool initial_scan_done_ = false;
  std::set<std::string> changed_keys_;
  size_t min_changed_key_count_ = SIZE_MAX;
  bool writes_throttled_ = false;
};

// Compares the records of a joining replica with the primary's, and sets the comparison's fields of
// `response`. Returns the changes that delete up to `max_deletion_count` outdated records.
absl::StatusOr<std::vector<pb::SubjectChange>> CompareRecords(
    ReplicaStore& store, const pb::ReplicateRequest::Comparison& comparison, int max_deletion_count,
    pb::ReplicateResponse& response);

}  // namespace whorl::replication
