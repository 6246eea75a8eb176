#include "matcher/index/search.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/clock.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <tuple>

#include "matcher/index/early_exit.h"
#include "matcher/index/preselector.h"
#include "matcher/index/snapshot.h"
#include "matcher/score/threshold.h"

namespace whorl::index {
namespace {

using score::Encounter;
using IndexRange = tbb::blocked_range<size_t>;

// Grain sizes. Each is a few tenths of a millisecond of work, so that threads finish together and
// cancellation is prompt.
constexpr size_t kSubjectsPerFilterTask = 4096;
constexpr size_t kSubjectsPerScoreTask = 4;

// A selective filter also lowers the stage thresholds, so its prints are copied into separate
// segments. Copying costs many scans of those prints and doubles their memory, so it is limited
// to 1/kMinGatherRatio of the snapshot and to kMaxGatheredPrints.
constexpr int64_t kMinGatherRatio = 16;
constexpr int64_t kMaxGatheredPrints = 1 << 16;

// Pre-selected subjects are scored in rounds of this size, in descending order of their evidence,
// until this many more match than can be returned. That bounds the time of a search for a finger
// that is enrolled under thousands of IDs.
constexpr size_t kSubjectsPerRound = 256;
constexpr int kMaxSurplusMatchCount = 128;

template <typename Body>
void RunInParallel(size_t item_count, size_t grain_size, const Body& body) {
  tbb::parallel_for(IndexRange(0, item_count, grain_size), body, tbb::simple_partitioner());
}

// The state of one request across the stages.
class SearchExecution {
 public:
  SearchExecution(const IndexSnapshot& snapshot, const SearchRequest& request)
      : snapshot_(snapshot),
        probe_(*request.probe),
        options_(request.options),
        gallery_print_count_(options_.gallery_print_count > 0 ? options_.gallery_print_count
                                                              : snapshot.size.print_count),
        thresholds_(gallery_print_count_) {
    if (options_.filter) {
      ApplyFilter();
    } else {
      result_.searched_subject_count = snapshot.size.subject_count;
      result_.searched_print_count = snapshot.size.print_count;
    }
  }

  bool IsExhaustive() const { return options_.exhaustive || thresholds_.is_exhaustive(); }

  // Returns segments with only the prints that the filter accepts, if it is selective enough.
  std::optional<SegmentVector> GatherFilteredPrints() ABSL_LOCKS_EXCLUDED(mutex_) {
    if (!options_.filter) return std::nullopt;
    const int64_t max_print_count =
        std::min(kMaxGatheredPrints, snapshot_.size.print_count / kMinGatherRatio);
    const absl::MutexLock lock(mutex_);
    if (result_.searched_print_count > max_print_count) return std::nullopt;
    return snapshot_.GatherPrints(filtered_subject_indexes_);
  }

  // Polls for cancellation. Returns true if the search has failed or has been cancelled.
  bool ShouldStop() ABSL_LOCKS_EXCLUDED(mutex_) {
    if (!is_stopped_ && options_.is_cancelled && options_.is_cancelled()) {
      StopWithError(absl::CancelledError("the search was cancelled"));
    }
    return is_stopped_;
  }

  // Starts pre-selection in `segments`, which must stay valid until FinishPreselection returns.
  void StartPreselection(const SegmentVector& segments) {
    preselector_ = std::make_unique<Preselector>(probe_, thresholds_, subject_mask_,
                                                 snapshot_.subjects.size(), segments);
  }

  // Call it once for each segment, possibly concurrently.
  void ScanSegment(size_t segment_index) {
    if (!ShouldStop()) preselector_->ScanPrints(segment_index);
  }

  void FinishPreselection() ABSL_LOCKS_EXCLUDED(mutex_) {
    RunInParallel(preselector_->segment_count(), 1, [&](const IndexRange& range) {
      preselector_->VerifyGeometry(range.begin(), [&] { return ShouldStop(); });
    });
    const absl::MutexLock lock(mutex_);
    preselected_ = preselector_->SelectSubjects(result_.counters);
    preselector_.reset();
  }

  // Runs the last stage, the full score. Call it once, after pre-selection has finished.
  absl::StatusOr<SearchResult> ScoreCandidates(const TemplateSource& source)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    if (IsExhaustive()) {
      ScoreAllSubjects(source);
    } else {
      ScorePreselectedSubjects(source);
    }
    const bool is_stopped = ShouldStop();
    const absl::MutexLock lock(mutex_);
    if (is_stopped) return status_;
    SortAndTruncateCandidates();
    return std::move(result_);
  }

 private:
  void StopWithError(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    status_.Update(std::move(status));
    is_stopped_ = true;
  }

  // Scores the reportable subjects among those that `get_subject` returns for [0, `subject_count`).
  template <typename GetSubject>
  void ScoreInParallel(const TemplateSource& source, size_t subject_count,
                       const GetSubject& get_subject) ABSL_LOCKS_EXCLUDED(mutex_) {
    RunInParallel(subject_count, kSubjectsPerScoreTask, [&](const IndexRange& range) {
      if (ShouldStop()) return;
      std::vector<PreselectedSubject> subjects;
      for (size_t i = range.begin(); i < range.end(); ++i) {
        PreselectedSubject subject = get_subject(i);
        if (IsReportable(subject.subject_index)) subjects.push_back(std::move(subject));
      }
      if (const absl::Status status = ScoreSubjects(source, subjects); !status.ok()) {
        StopWithError(status);
      }
    });
  }

  void ScoreAllSubjects(const TemplateSource& source) ABSL_LOCKS_EXCLUDED(mutex_) {
    std::vector<uint32_t> filtered_indexes;
    {
      const absl::MutexLock lock(mutex_);
      filtered_indexes = std::move(filtered_subject_indexes_);
    }
    ScoreInParallel(source, options_.filter ? filtered_indexes.size() : snapshot_.subjects.size(),
                    [&](uint32_t i) -> PreselectedSubject {
                      return {.subject_index = options_.filter ? filtered_indexes[i] : i};
                    });
  }

  void ScorePreselectedSubjects(const TemplateSource& source) ABSL_LOCKS_EXCLUDED(mutex_) {
    for (size_t first = 0; first < preselected_.size(); first += kSubjectsPerRound) {
      if (match_count_ - kMaxSurplusMatchCount >= options_.max_candidates) return;
      ScoreInParallel(source, std::min(kSubjectsPerRound, preselected_.size() - first),
                      [&](size_t i) { return preselected_[first + i]; });
    }
  }

  void ApplyFilter() ABSL_LOCKS_EXCLUDED(mutex_) {
    subject_mask_.resize(snapshot_.subjects.size());
    const std::optional<std::vector<uint32_t>>& listed_indexes = options_.subject_indexes;
    const size_t subject_count = listed_indexes ? listed_indexes->size() : subject_mask_.size();
    RunInParallel(subject_count, kSubjectsPerFilterTask, [&](const IndexRange& range) {
      if (ShouldStop()) return;
      std::vector<uint32_t> accepted_indexes;
      int64_t print_count = 0;
      for (size_t i = range.begin(); i < range.end(); ++i) {
        const size_t subject_index = listed_indexes ? (*listed_indexes)[i] : i;
        if (subject_index >= subject_mask_.size()) continue;  // Enrolled after the snapshot.
        const IndexedSubject& subject = snapshot_.subjects[subject_index];
        if (subject.is_free() || !options_.filter(subject.id, subject.tag)) continue;
        subject_mask_[subject_index] = 1;
        accepted_indexes.push_back(subject_index);
        print_count += subject.print_count;
      }
      const absl::MutexLock lock(mutex_);
      filtered_subject_indexes_.append_range(accepted_indexes);
      result_.searched_subject_count += accepted_indexes.size();
      result_.searched_print_count += print_count;
    });
  }

  bool IsReportable(uint32_t subject_index) const {
    const IndexedSubject& subject = snapshot_.subjects[subject_index];
    return !subject.is_free() &&
           (!options_.is_reportable || options_.is_reportable(subject.id, subject.tag));
  }

  absl::Status ScoreSubjects(const TemplateSource& source,
                             std::span<const PreselectedSubject> subjects)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    std::vector<std::string_view> subject_ids;
    for (const PreselectedSubject& subject : subjects) {
      subject_ids.push_back(snapshot_.subjects[subject.subject_index].id);
    }
    const absl::Time read_start_time = absl::Now();
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::vector<Encounter>> encounters_by_subject,
                          source.ReadEncounters(subject_ids));
    const absl::Time score_start_time = absl::Now();
    if (encounters_by_subject.size() != subject_ids.size()) {
      return absl::InternalError(
          absl::StrFormat("template source returned %d subjects; expected %d",
                          encounters_by_subject.size(), subject_ids.size()));
    }
    std::vector<Candidate> candidates;
    for (size_t i = 0; i < subjects.size(); ++i) {
      const std::vector<Encounter>& encounters = encounters_by_subject[i];
      if (!MayReachScore(probe_, subjects[i], encounters, options_.min_score)) continue;
      score::SubjectScore subject_score = score::ScoreSubject(probe_.fingers(), encounters);
      if (subject_score.fingers.empty() || subject_score.score < options_.min_score) continue;
      Candidate& candidate = candidates.emplace_back(std::string(subject_ids[i]),
                                                     encounters[subject_score.encounter_index].id);
      for (const score::FingerScore& pair : subject_score.fingers) {
        candidate.positions.push_back(
            encounters[pair.encounter_index].fingers[pair.reference_finger_index].print.position);
      }
      // Weak candidates, which a low min_score admits, are not ordered well by their evidence.
      match_count_ += subject_score.score >=
                      score::ComputeFpirThreshold(score::kDefaultFpir, gallery_print_count_);
      candidate.score = std::move(subject_score);
    }
    const SearchCounters counters{.scored_subject_count = std::ssize(subjects),
                                  .read_time = score_start_time - read_start_time,
                                  .score_time = absl::Now() - score_start_time};
    const absl::MutexLock lock(mutex_);
    result_.counters += counters;
    std::ranges::move(candidates, std::back_inserter(result_.candidates));
    // Bounds memory: an exhaustive search would otherwise keep a candidate per subject.
    if (std::ssize(result_.candidates) / 2 > options_.max_candidates) SortAndTruncateCandidates();
    return absl::OkStatus();
  }

  void SortAndTruncateCandidates() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::ranges::sort(result_.candidates, [](const Candidate& a, const Candidate& b) {
      return std::tie(b.score.score, a.subject_id) < std::tie(a.score.score, b.subject_id);
    });
    if (std::ssize(result_.candidates) <= options_.max_candidates) return;
    result_.candidates.resize(std::max(options_.max_candidates, 0));
    result_.truncated = true;
  }

  const IndexSnapshot& snapshot_;
  const Probe& probe_;
  const SearchOptions& options_;
  const int64_t gallery_print_count_;
  const CascadeThresholds thresholds_;
  // Nonzero at the index of each subject that the filter accepts. Constant after construction.
  std::vector<uint8_t> subject_mask_;
  std::atomic<bool> is_stopped_ = false;
  std::unique_ptr<Preselector> preselector_;
  std::vector<PreselectedSubject> preselected_;
  std::atomic<int> match_count_ = 0;

  absl::Mutex mutex_;
  std::vector<uint32_t> filtered_subject_indexes_ ABSL_GUARDED_BY(mutex_);
  SearchResult result_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

// Runs pre-selection for all `searches`, which read each segment in immediate succession.
void PreselectSubjects(const SegmentVector& segments, std::span<SearchExecution* const> searches) {
  if (searches.empty()) return;
  for (SearchExecution* search : searches) search->StartPreselection(segments);
  RunInParallel(segments.size(), 1, [&](const IndexRange& range) {
    for (SearchExecution* search : searches) search->ScanSegment(range.begin());
  });
  for (SearchExecution* search : searches) search->FinishPreselection();
}

}  // namespace

SearchCounters& SearchCounters::operator+=(const SearchCounters& other) {
  scanned_pair_count += other.scanned_pair_count;
  posting_count += other.posting_count;
  verified_pair_count += other.verified_pair_count;
  consistent_pair_count += other.consistent_pair_count;
  scored_subject_count += other.scored_subject_count;
  scan_time += other.scan_time;
  geometry_time += other.geometry_time;
  read_time += other.read_time;
  score_time += other.score_time;
  return *this;
}

absl::StatusOr<SearchResult> SearchIndex(const IndexSnapshot& snapshot,
                                         const TemplateSource& source, const Probe& probe,
                                         const SearchOptions& options) {
  const SearchRequest request{&probe, options};
  return std::move(SearchBatch(snapshot, source, {&request, 1}).front());
}

std::vector<absl::StatusOr<SearchResult>> SearchBatch(const IndexSnapshot& snapshot,
                                                      const TemplateSource& source,
                                                      std::span<const SearchRequest> requests) {
  std::deque<SearchExecution> searches;
  std::vector<SearchExecution*> full_scan_searches;
  for (const SearchRequest& request : requests) {
    SearchExecution* const search = &searches.emplace_back(snapshot, request);
    if (search->IsExhaustive()) continue;
    if (const std::optional<SegmentVector> segments = search->GatherFilteredPrints()) {
      PreselectSubjects(*segments, {&search, 1});
    } else {
      full_scan_searches.push_back(search);
    }
  }
  PreselectSubjects(snapshot.segments, full_scan_searches);
  std::vector<absl::StatusOr<SearchResult>> results(searches.size());
  tbb::parallel_for(size_t{0}, searches.size(),
                    [&](size_t i) { results[i] = searches[i].ScoreCandidates(source); });
  return results;
}

}  // namespace whorl::index
