#include "matcher/tools/evaluation/error_rates.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace whorl::evaluation {
namespace {

std::vector<Trial> MakeTrials(const std::vector<float>& genuine_scores,
                              const std::vector<float>& impostor_scores) {
  std::vector<Trial> trials;
  trials.reserve(genuine_scores.size() + impostor_scores.size());
  for (const float score : genuine_scores) trials.push_back({score, true});
  for (const float score : impostor_scores) trials.push_back({score, false});
  std::ranges::sort(trials, std::greater(), &Trial::score);
  return trials;
}

TEST(ErrorCurveTest, ComputesRatesOfKnownExample) {
  const ErrorCurve curve(MakeTrials({9, 8, 5, 2}, {6, 4, 3, 1}));
  EXPECT_DOUBLE_EQ(curve.ComputeEqualErrorRate(), 0.25);
  EXPECT_DOUBLE_EQ(curve.GetFnmrAtFmr(0), 0.5);
  EXPECT_DOUBLE_EQ(curve.GetFnmrAtFmr(0.25), 0.25);
  EXPECT_DOUBLE_EQ(curve.GetZeroFnmr(), 0.75);
  EXPECT_DOUBLE_EQ(ErrorCurve(MakeTrials({2, 3}, {0, 1})).ComputeEqualErrorRate(), 0);
  EXPECT_DOUBLE_EQ(ErrorCurve(MakeTrials({0, 0}, {0, 0})).ComputeEqualErrorRate(), 0.5);
}

TEST(ErrorCurveTest, MatchesExhaustiveThresholdSearchWithTiedScores) {
  std::mt19937 generator(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<float> genuine_scores(1 + generator() % 20);
    std::vector<float> impostor_scores(1 + generator() % 40);
    for (float& score : genuine_scores) score = 3 + generator() % 12;
    for (float& score : impostor_scores) score = generator() % 10;
    const double fmr = generator() % 100 / 100.0;
    double expected_fnmr = 1;
    for (int threshold = 0; threshold < 16; ++threshold) {
      const auto compute_match_rate = [&](const std::vector<float>& scores) {
        return std::ranges::count_if(scores, [&](float s) { return s >= threshold; }) /
               static_cast<double>(scores.size());
      };
      if (compute_match_rate(impostor_scores) <= fmr)
        expected_fnmr = std::min(expected_fnmr, 1 - compute_match_rate(genuine_scores));
    }
    EXPECT_DOUBLE_EQ(ErrorCurve(MakeTrials(genuine_scores, impostor_scores)).GetFnmrAtFmr(fmr),
                     expected_fnmr);
  }
}

TEST(IntervalTest, WilsonIntervalMatchesReferenceValues) {
  EXPECT_NEAR(EstimateProportion(0, 10).high, 0.2775, 1e-4);
  EXPECT_NEAR(EstimateProportion(0.5, 100).low, 0.4038, 1e-4);
}

// All pairs of a finger fail together, which an interval over independent pairs would miss.
TEST(IntervalTest, BootstrapCoversTrueRateWhenErrorsClusterByFinger) {
  constexpr int kFingerCount = 60;
  constexpr int kRoundCount = 60;
  std::mt19937 generator(2);
  int covered_count = 0;
  for (int round = 0; round < kRoundCount; ++round) {
    std::vector<Trial> trials;
    for (int finger = 0; finger < kFingerCount; ++finger) {
      trials.insert(trials.end(), 28, {generator() % 5 == 0 ? 0.0f : 2.0f, true, finger, finger});
      trials.push_back({1, false, finger, (finger + 1) % kFingerCount});
    }
    std::ranges::sort(trials, std::greater(), &Trial::score);
    const Statistic fnmr = {[](const ErrorCurve& curve) { return curve.GetFnmrAtFmr(0); },
                            28 * kFingerCount};
    const Estimate estimate = EstimateByBootstrap(trials, kFingerCount, {&fnmr, 1})[0];
    covered_count += estimate.low <= 0.2 && 0.2 <= estimate.high;
  }
  EXPECT_GE(covered_count, 0.85 * kRoundCount);
}

}  // namespace
}  // namespace whorl::evaluation
