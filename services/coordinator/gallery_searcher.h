#pragma once

#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "services/cluster/routing/router.h"

namespace whorl::coordinator {

// Sends a probe to every shard, merges the candidates and applies the match threshold. The result
// does not depend on the number of shards. Thread-safe.
class GallerySearcher {
 public:
  struct Options {
    std::span<const pb::GalleryRecord> galleries;
    double fpir = 0;  // Divided equally among the galleries.
    bool include_non_matches = false;
    bool allow_partial = false;
    // The number of searched subjects whose hits the caller ignores, so that they must not raise
    // the threshold.
    int64_t ignored_subject_count = 0;
  };

  struct MergedSearchResult {
    std::vector<pb::Hit> hits;  // In the order of IdentifyResponse.
    double threshold = 0;       // The minimum over the galleries.
    double max_threshold = 0;
    int64_t subject_count = 0;
    int64_t print_count = 0;
    std::vector<uint32_t> missing_shards;

    bool has_match() const { return !hits.empty() && hits.front().candidate().matched(); }
  };

  explicit GallerySearcher(routing::Router& router) : router_(router) {}

  // Searches `options.galleries` with `scan`, whose `galleries` field is ignored. Covers every
  // enrollment acknowledged before the call. Returns UNAVAILABLE if a shard has no available
  // replica, unless `options.allow_partial` is set.
  absl::StatusOr<MergedSearchResult> SearchGalleries(const base::RequestContext& context,
                                                     pb::ScanQuery scan, const Options& options);

 private:
  struct GallerySize {
    int64_t subject_count = 0;
    int64_t print_count = 0;

    bool operator==(const GallerySize&) const = default;
  };

  std::optional<GallerySize> FindCachedSize(const pb::ScanQuery& scan, uint64_t gallery_id);
  // Returns the cached size or else the current size; zero if neither is available.
  GallerySize EstimateGallerySize(const base::RequestContext& context, const pb::ScanQuery& scan,
                                  uint64_t gallery_id);
  void CacheGallerySize(const pb::ScanQuery& scan, uint64_t gallery_id, GallerySize size);

  routing::Router& router_;
  absl::Mutex mutex_;
  // The size that the latest search covered, by gallery ID and filter hash.
  std::map<std::pair<uint64_t, uint64_t>, GallerySize> cached_sizes_ ABSL_GUARDED_BY(mutex_);
};

// Returns the FPIR of the gallery's policy, or the default if it has none.
double GetGalleryFpir(const pb::GalleryRecord& gallery);

// Returns how many searches of one bulk job should be in progress, so that a worker with as many
// cores as this node has a full batch waiting for each one that it runs.
size_t GetBulkSearchConcurrency();

}  // namespace whorl::coordinator
