#include "matcher/tools/fit/calibration_fit.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace whorl::fit {
namespace {

constexpr float kEffectiveMinutiaCount = 12;

// Returns the exact quantiles of an exponential distribution with mean 1, plus `offset`.
NonMatedDistribution MakeExponentialDistribution(int pair_count, float offset) {
  NonMatedDistribution distribution;
  for (int i = 0; i < pair_count; ++i) {
    distribution.Add(offset - std::log((i + 0.5) / pair_count), kEffectiveMinutiaCount);
  }
  return distribution;
}

double ComputeTrueScore(float log_odds) { return 10 * log_odds / std::numbers::ln10; }

TEST(CalibrationFitTest, ExtrapolatedScoreIsSlightlyBelowTrueScore) {
  const compare::CalibrationTable table =
      FitCalibrations({MakeExponentialDistribution(100'000, 0)});
  for (const float log_odds : {5.0F, 10.0F, 20.0F}) {
    const double score = table.ComputeScore(log_odds, kEffectiveMinutiaCount);
    EXPECT_LT(score, ComputeTrueScore(log_odds));
    EXPECT_GT(score, 0.9 * ComputeTrueScore(log_odds));
  }
}

TEST(CalibrationFitTest, SmallPopulationWithHigherScoresSetsCalibration) {
  const compare::CalibrationTable table = FitCalibrations(
      {MakeExponentialDistribution(200'000, 0), MakeExponentialDistribution(20'000, 3)});
  EXPECT_LT(table.ComputeScore(13, kEffectiveMinutiaCount), ComputeTrueScore(10));
}

TEST(CalibrationFitTest, RowWithoutPairsCopiesNearestRow) {
  const compare::CalibrationTable table = FitCalibrations({MakeExponentialDistribution(20'000, 0)});
  EXPECT_EQ(table.ComputeScore(8, 48), table.ComputeScore(8, kEffectiveMinutiaCount));
}

}  // namespace
}  // namespace whorl::fit
