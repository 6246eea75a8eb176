#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "matcher/index/search.h"
#include "services/worker/replica_data.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::worker {

// Reads the templates for the last search stage from one gallery of `store`, which must outlive it.
class StoredTemplateSource : public index::TemplateSource {
 public:
  StoredTemplateSource(const shard::ShardStore& store, uint64_t gallery_id, bool include_pending)
      : store_(store), gallery_id_(gallery_id), include_pending_(include_pending) {}

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> subject_ids) const override;

 private:
  const shard::ShardStore& store_;
  const uint64_t gallery_id_;
  const bool include_pending_;
};

// A ScanQuery with its probe decoded. Converts the query to index search options, and search
// results to protos. Thread-safe.
class PreparedScan {
 public:
  // `query` must outlive the result. Returns INVALID_ARGUMENT if a probe template is malformed.
  static absl::StatusOr<std::unique_ptr<PreparedScan>> Create(const pb::ScanQuery& query);

  const index::Probe& probe() const { return probe_; }

  // Returns options that refer to this object and leave `is_cancelled` unset.
  index::SearchOptions MakeSearchOptions(const ReplicaData& data,
                                         const pb::ScanQuery::Gallery& gallery) const;

  // Converts `result`, reading the current record of each candidate from `data`.
  absl::StatusOr<pb::GalleryResult> ToGalleryResult(const ReplicaData& data, uint64_t gallery_id,
                                                    const index::SearchResult& result) const;

 private:
  PreparedScan(const pb::ScanQuery& query, std::vector<compare::FingerTemplate> fingers);
  bool MatchesFilters(std::string_view subject_id, std::string_view tag) const;
  absl::Status AddHit(const shard::ShardStore& store, const index::Candidate& candidate,
                      const pb::SubjectRecord& record, pb::GalleryResult& gallery_result) const;

  const pb::ScanQuery& query_;
  const index::Probe probe_;
  std::vector<std::string> required_tags_;
  std::vector<std::string_view> requested_ids_;  // Sorted and distinct.
  absl::flat_hash_set<std::string> excluded_keys_;
};

}  // namespace whorl::worker
