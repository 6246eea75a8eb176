#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "matcher/tools/evaluation/error_rates.h"
#include "matcher/tools/evaluation/experiment.h"

namespace whorl::evaluation {

inline constexpr std::array<int64_t, 3> kLargeGallerySubjectCounts = {10'000, 1'000'000,
                                                                      100'000'000};

// The errors at the default thresholds of large galleries, for one number of fingers per subject.
struct LargeGalleryErrors {
  int64_t genuine_count = 0;
  int64_t impostor_count = 0;
  // The fraction of genuine scores below the threshold of each of kLargeGallerySubjectCounts.
  std::array<Estimate, kLargeGallerySubjectCounts.size()> fnir;
  double max_impostor_score = 0;
};

struct LargeGallerySummary {
  LargeGalleryErrors one_finger;
  // These use the files named SUBJECT_FINGER_IMPRESSION. A capture is the files with one SUBJECT
  // and IMPRESSION, and two captures are compared by fusing the scores of their equal FINGERs.
  LargeGalleryErrors two_fingers;  // Every two fingers of a pair of captures.
  LargeGalleryErrors all_fingers;  // Pairs of captures with at least two fingers in common.
};

// Requires calibrated scores. A failed comparison scores 0.
LargeGallerySummary SummarizeLargeGalleries(const Experiment& experiment);

}  // namespace whorl::evaluation
