#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <vector>

#include "matcher/tools/evaluation/error_rates.h"
#include "matcher/tools/model/uniqueness.h"

// The error rates that Roddy and Stosz (1997), section VII, predict for two aligned segments of
// print whose features are independent and are compared by position alone.

namespace whorl::model {

// The defaults are those of the paper's figure 22.
struct SegmentModel {
  int cell_count = 300;                   // n_c: search areas in the segment.
  int enrolled_count = 20;                // n_1: cells with an enrolled feature.
  int max_feature_count = 60;             // n_2,max: the maximum features of a live scan.
  double reliability = 0.8;               // R: the probability that a feature is detected again.
  double false_detection = kPoreDensity;  // p_fd: that of a detection in another cell.
  double density = kPoreDensity;          // p_alpha: that of a feature in an impostor's cell.
};

// Ten fingers at 1000 ppi have 300,000 cells of the paper's size.
inline constexpr int kMaxModelCells = 500'000;

// Returns the score of eq. 15, from -1 to 1.
double ComputeFeatureScore(int matched_count, int enrolled_count, int detected_count,
                           int max_feature_count);

// Returns the probability that an impostor's segment has `detected_count` features, of which
// `matched_count` match (eq. 16).
double ComputeImpostorProbability(const SegmentModel& model, int detected_count, int matched_count);

struct ScoreMass {
  double score = 0;
  double probability = 0;
};

struct Prediction {
  // Sorted by descending score, conditional on at most `max_feature_count` features. Masses below
  // 1e-30 are omitted.
  std::vector<ScoreMass> genuine;
  std::vector<ScoreMass> impostor;
  evaluation::ErrorCurve curve;  // Its FMR is the paper's FAR, and its FNMR the FRR.
};

// Evaluates eqs. 15 to 22 for the mean score of `finger_count` independent segments. Returns
// INVALID_ARGUMENT for a model that is inconsistent or too large.
absl::StatusOr<Prediction> PredictErrors(const SegmentModel& model, int finger_count = 1);

struct IdentificationRates {
  double threshold = 0;  // Infinite if no score is rare enough.
  double fpir = 0;       // The probability that a search returns an impostor.
  double fnir = 0;       // The probability that it misses an enrolled person.
};

// Returns the rates at the lowest threshold whose FPIR among `subject_count` independent impostors
// is at most `fpir`.
IdentificationRates PredictIdentification(const evaluation::ErrorCurve& curve,
                                          int64_t subject_count, double fpir);

}  // namespace whorl::model
