#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/print/print.h"
#include "matcher/tools/evaluation/algorithm.h"
#include "matcher/tools/evaluation/matcher.h"

// Enrolls and compares a set of labeled files. summary.h derives error rates from the scores.

namespace whorl::evaluation {

enum class PairingProtocol : uint8_t {
  kFvc,  // All genuine pairs, and the impostor pairs among first impressions.
  kAll,
};

// Bounds memory use: each comparison takes 32 bytes.
inline constexpr int64_t kMaxComparisons = 200'000'000;

struct Impression {
  std::string name;
  int finger_index = 0;            // 0-based.
  absl::Status enrollment_status;  // Not OK for a failure to enroll.
  int quality = 0;                 // Highest quality among its prints.
  size_t template_bytes = 0;
};

// The score of two elements of Experiment::impressions.
struct Comparison {
  int first_index = 0;
  int second_index = 0;
  float score = 0;  // 0 if `failed`.
  bool failed = false;
};

// Aggregates the enrollments or the comparisons of an experiment.
struct AttemptStatistics {
  struct FailureSummary {
    int64_t count = 0;
    std::string example_reason;  // The reason of one failed attempt.
  };

  int64_t success_count = 0;
  absl::Duration total_time;     // Of successful attempts only.
  int64_t max_memory_bytes = 0;  // 0 if not measured.
  std::map<FailureCause, FailureSummary> failures;

  void Add(const AttemptResult& attempt);
  void Add(const AttemptStatistics& other);
  absl::Duration ComputeMeanTime() const {
    return total_time / (success_count > 0 ? success_count : 1);
  }
};

// The result of searching a non-first impression in the gallery of all first impressions.
struct SearchResult {
  int finger_index = 0;
  float genuine_score = 0;
  float best_impostor_score = 0;
  int genuine_rank = 0;  // 1-based; impostors with an equal score rank higher.
};

struct Experiment {
  Algorithm::AlgorithmTraits traits;
  int finger_count = 0;
  std::vector<Impression> impressions;  // Grouped by finger.
  std::vector<Comparison> comparisons;  // Sorted by first_index, then second_index.
  std::vector<SearchResult> searches;   // Empty for a supervised algorithm under kFvc.
  AttemptStatistics enrollment_statistics;
  AttemptStatistics comparison_statistics;

  // Returns INVALID_ARGUMENT if no finger has two impressions.
  absl::Status CheckHasGenuinePairs() const;

  bool IsGenuine(const Comparison& comparison) const {
    return impressions[comparison.first_index].finger_index ==
           impressions[comparison.second_index].finger_index;
  }
};

// Called at the start of each stage. Returns a thread-safe progress callback, which receives the
// number of steps completed since its previous call.
using StageCallback =
    std::function<std::function<void(int64_t)>(std::string_view stage, int64_t step_count)>;

struct ExperimentHooks {
  // Returns the usable prints of file `name`, at least one. Must be thread-safe.
  std::function<absl::StatusOr<std::vector<print::FingerprintFeatures>>(const std::string& name)>
      read_prints;
  StageCallback begin_stage = nullptr;
};

// Returns file `name` up to its last underscore. Files with equal results show the same finger.
std::string_view GetFingerName(std::string_view name);

// Evaluates `algorithm` in parallel with oneTBB. Returns INVALID_ARGUMENT unless `file_names` yield
// at least two fingers and at most kMaxComparisons comparisons.
absl::StatusOr<Experiment> RunExperiment(std::vector<std::string> file_names, Algorithm& algorithm,
                                         PairingProtocol protocol,
                                         const StageCallback& begin_stage = {});

// Evaluates a built-in `matcher`. Also returns INVALID_ARGUMENT if no file can be enrolled.
absl::StatusOr<Experiment> RunExperiment(std::vector<std::string> file_names,
                                         const Matcher& matcher, PairingProtocol protocol,
                                         const ExperimentHooks& hooks);

}  // namespace whorl::evaluation
