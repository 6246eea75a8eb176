#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/compare/finger_template.h"
#include "matcher/index/gallery_index.h"
#include "matcher/index/probe.h"
#include "matcher/score/fusion.h"

namespace whorl::index {

// Provides the templates of the subjects that reach the last stage of a search.
class TemplateSource {
 public:
  virtual ~TemplateSource() = default;

  // Returns all encounters of each of `subject_ids`, in the same order; an empty list for a subject
  // that was deleted. Called concurrently, with a few subjects per call.
  virtual absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> subject_ids) const = 0;
};

struct SearchOptions {
  // The number of prints in all shards of the gallery, which is rounded up to a power of two. It
  // and the probe determine the stage thresholds, so the result does not depend on sharding. 0
  // means that the snapshot is the whole gallery.
  int64_t gallery_print_count = 0;
  // Scores every subject in full. Thousands of times slower; the baseline for the cascade's recall.
  bool exhaustive = false;
  // The result has the best `max_candidates` subjects that reach `min_score`.
  int max_candidates = 10;
  double min_score = 0;
  // If set, only subjects for which it returns true are searched and counted. It is called
  // concurrently for every subject, so leave it unset where possible.
  std::function<bool(std::string_view subject_id, std::string_view tag)> filter;
  // If set together with `filter`, restricts the search, and the calls of `filter`, to these
  // distinct results of GalleryIndex::FindSubjectIndexes.
  std::optional<std::vector<uint32_t>> subject_indexes;
  // Like `filter`, but called only for subjects that reach the last stage, so its cost is
  // negligible. Subjects that it rejects still count as searched.
  std::function<bool(std::string_view subject_id, std::string_view tag)> is_reportable;
  // Polled concurrently, many times per millisecond. If it returns true, the search is CANCELLED.
  std::function<bool()> is_cancelled;
};

struct Candidate {
  std::string subject_id;
  std::string encounter_id;   // The ID of the best encounter in `score`.
  score::SubjectScore score;  // The result of ScoreSubject.
  // The position of the reference finger for each element of `score.fingers`.
  std::vector<print::FingerPosition> positions;
};

// The work of each stage. A pair is a probe finger and a reference. Times are summed over threads.
struct SearchCounters {
  int64_t scanned_pair_count = 0;     // Pairs whose codes were compared at a likely scale.
  int64_t posting_count = 0;          // Postings that the scan read.
  int64_t verified_pair_count = 0;    // Pairs that passed the scan and entered verification.
  int64_t consistent_pair_count = 0;  // Pairs that passed pair consistency and were aligned.
  int64_t scored_subject_count = 0;   // Subjects that were read and scored in full.
  absl::Duration scan_time, geometry_time, read_time, score_time;

  SearchCounters& operator+=(const SearchCounters& other);
};

struct SearchResult {
  std::vector<Candidate> candidates;  // Sorted by descending score, then by subject ID.
  // True if more than `max_candidates` reached `min_score`. If hundreds more match, only those with
  // the most index evidence are scored, so the candidates need not be the best.
  bool truncated = false;
  int64_t searched_subject_count = 0;  // Determines the decision threshold.
  int64_t searched_print_count = 0;    // All prints of the searched subjects.
  SearchCounters counters;
};

// Runs the search cascade (docs/search.md) on the threads of the caller's oneTBB arena. Fails only
// if it is cancelled or `source` fails. Thread-safe.
absl::StatusOr<SearchResult> SearchIndex(const IndexSnapshot& snapshot,
                                         const TemplateSource& source, const Probe& probe,
                                         const SearchOptions& options);

struct SearchRequest {
  const Probe* probe = nullptr;  // Not owned.
  SearchOptions options;
};

// Returns the result of SearchIndex for each of `requests`, reading the index's memory only once.
std::vector<absl::StatusOr<SearchResult>> SearchBatch(const IndexSnapshot& snapshot,
                                                      const TemplateSource& source,
                                                      std::span<const SearchRequest> requests);

}  // namespace whorl::index
