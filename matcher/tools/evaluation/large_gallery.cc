#include "matcher/tools/evaluation/large_gallery.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "matcher/score/multiple_testing.h"
#include "matcher/score/threshold.h"

namespace whorl::evaluation {
namespace {

class ErrorCounter {
 public:
  void Add(double score, bool is_genuine) {
    if (!is_genuine) {
      ++errors_.impostor_count;
      errors_.max_impostor_score = std::max(errors_.max_impostor_score, score);
      return;
    }
    ++errors_.genuine_count;
    for (size_t i = 0; i < miss_counts_.size(); ++i) {
      miss_counts_[i] +=
          score < score::ComputeFpirThreshold(score::kDefaultFpir, kLargeGallerySubjectCounts[i]);
    }
  }

  // `max_trial_count` bounds the number of independent genuine trials.
  LargeGalleryErrors EstimateErrors(int64_t max_trial_count) const {
    LargeGalleryErrors errors = errors_;
    for (size_t i = 0; i < miss_counts_.size() && errors.genuine_count > 0; ++i) {
      errors.fnir[i] = EstimateProportion(miss_counts_[i] / errors.genuine_count,
                                          std::min(errors.genuine_count, max_trial_count));
    }
    return errors;
  }

 private:
  LargeGalleryErrors errors_;
  std::array<double, kLargeGallerySubjectCounts.size()> miss_counts_{};
};

struct CaptureLabel {
  using Capture = std::pair<std::string_view, std::string_view>;  // Subject and impression.

  Capture capture;
  std::string_view finger;
};

std::optional<CaptureLabel> ParseCaptureLabel(std::string_view file_name) {
  const std::string_view finger_name = GetFingerName(file_name);
  const size_t separator = finger_name.rfind('_');
  if (separator == std::string_view::npos) return std::nullopt;
  const std::string_view stem = file_name.substr(0, file_name.rfind('.'));
  return CaptureLabel{{finger_name.substr(0, separator), stem.substr(finger_name.size())},
                      finger_name.substr(separator)};
}

// Returns the scores of equal fingers, for each ordered pair of captures.
auto GroupScoresByCaptures(const Experiment& experiment) {
  std::vector<std::optional<CaptureLabel>> labels;
  labels.reserve(experiment.impressions.size());
  for (const Impression& impression : experiment.impressions) {
    labels.push_back(ParseCaptureLabel(impression.name));
  }
  absl::flat_hash_map<std::pair<CaptureLabel::Capture, CaptureLabel::Capture>, std::vector<double>>
      scores_by_captures;
  for (const Comparison& comparison : experiment.comparisons) {
    const std::optional<CaptureLabel>&a = labels[comparison.first_index],
          &b = labels[comparison.second_index];
    if (!a || !b || a->finger != b->finger) continue;
    scores_by_captures[{std::min(a->capture, b->capture), std::max(a->capture, b->capture)}]
        .push_back(comparison.score);
  }
  return scores_by_captures;
}

}  // namespace

LargeGallerySummary SummarizeLargeGalleries(const Experiment& experiment) {
  ErrorCounter one_finger, two_fingers, all_fingers;
  for (const Comparison& comparison : experiment.comparisons) {
    one_finger.Add(comparison.score, experiment.IsGenuine(comparison));
  }
  for (const auto& [captures, scores] : GroupScoresByCaptures(experiment)) {
    if (scores.size() < 2 || scores.size() > print::kFingerCount) continue;
    const bool is_genuine = captures.first.first == captures.second.first;
    all_fingers.Add(score::FuseFingerScores(scores), is_genuine);
    for (size_t i = 0; i < scores.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        two_fingers.Add(score::FuseFingerScores(std::array{scores[i], scores[j]}), is_genuine);
      }
    }
  }
  // Pairs that share a file are dependent, so the intervals count each file in one trial only.
  const int64_t trial_count = std::ssize(experiment.impressions) / 2;
  return {.one_finger = one_finger.EstimateErrors(trial_count),
          .two_fingers = two_fingers.EstimateErrors(trial_count / 2),
          .all_fingers = all_fingers.EstimateErrors(trial_count / 2)};
}

}  // namespace whorl::evaluation
