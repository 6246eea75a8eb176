#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "matcher/compare/log_odds.h"
#include "matcher/compare/ridge_features.h"

namespace whorl::compare {

// A piecewise linear map from log odds to score, fitted to non-mated pairs.
struct Calibration {
  static constexpr int kKnotCount = 12;
  static constexpr double kScoreStep = 5;

  // The log odds at scores 0, kScoreStep, 2 * kScoreStep and so on; not decreasing.
  std::array<float, kKnotCount> knots{};
  // Score per unit of log odds beyond the last knot, where non-mated samples are too sparse.
  float tail_slope = 0;

  double ComputeScore(float log_odds) const {
    if (log_odds <= knots.front()) return 0;
    for (int i = 1; i < kKnotCount; ++i) {
      if (log_odds < knots[i]) {
        return kScoreStep * (i - (knots[i] - log_odds) / (knots[i] - knots[i - 1]));
      }
    }
    return kScoreStep * (kKnotCount - 1) + tail_slope * (log_odds - knots.back());
  }
};

// Small or low-quality prints provide little evidence against a non-mated pair, so the calibration
// depends on ComparisonResult::effective_minutia_count.
struct CalibrationTable {
  static constexpr float kMinEffectiveMinutiaCount = 3;
  static constexpr int kRowCount = 5;

  // Row i applies at kMinEffectiveMinutiaCount * 2^i.
  std::array<Calibration, kRowCount> rows{};

  // Returns the interpolation weight of each row. The weights sum to 1.
  static std::array<float, kRowCount> ComputeRowWeights(float effective_minutia_count) {
    const float fractional_index = std::clamp<float>(
        std::log2(effective_minutia_count / kMinEffectiveMinutiaCount), 0, kRowCount - 1);
    std::array<float, kRowCount> weights{};
    for (int i = 0; i < kRowCount; ++i)
      weights[i] = std::max(0.0F, 1 - std::abs(fractional_index - i));
    return weights;
  }

  double ComputeScore(float log_odds, float effective_minutia_count) const {
    const std::array<float, kRowCount> weights = ComputeRowWeights(effective_minutia_count);
    double score = 0;
    for (int i = 0; i < kRowCount; ++i) {
      if (weights[i] > 0) score += weights[i] * rows[i].ComputeScore(log_odds);
    }
    return score;
  }
};

// The parameters, fitted to real prints, that map ComparisonFeatures to a score.
struct FingerModel {
  FeatureWeights weights{};
  CalibrationTable calibrations;

  double ComputeScore(const ComparisonResult& result) const {
    return calibrations.ComputeScore(result.log_odds, result.effective_minutia_count);
  }
};

// The parameters, fitted to real prints, that map RidgeFeatures to a score.
struct RidgeModel {
  // Ridges are verified if the minutiae score at least this, as 1 to 3% of non-mated pairs do. The
  // verification never returns less, so lower scores keep their false match rates.
  static constexpr double kMinScore = 15;

  std::array<float, RidgeFeatures::kFeatureCount> weights{};
  CalibrationTable calibrations;

  float ComputeLogOdds(const RidgeFeatures& features) const {
    return std::inner_product(weights.begin(), weights.end(), features.values.begin(), 0.0F);
  }

  double ComputeScore(const RidgeFeatures& features, float effective_minutia_count) const {
    return std::max(kMinScore,
                    calibrations.ComputeScore(ComputeLogOdds(features), effective_minutia_count));
  }
};

}  // namespace whorl::compare
