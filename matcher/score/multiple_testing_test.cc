#include "matcher/score/multiple_testing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numbers>
#include <random>
#include <vector>

#include "matcher/score/threshold.h"

namespace whorl::score {
namespace {

TEST(MultipleTestingTest, FusedIndependentScoresDoNotExceedNominalFalseMatchRate) {
  std::mt19937 random(3);
  std::exponential_distribution<double> non_mated_distribution(std::numbers::ln10 / 10);
  constexpr int kTrialCount = 50'000;
  for (const int finger_count : {2, 4, 10}) {
    std::vector<double> scores(finger_count);
    int false_match_count = 0;
    for (int i = 0; i < kTrialCount; ++i) {
      std::ranges::generate(scores, [&] { return non_mated_distribution(random); });
      false_match_count += FuseFingerScores(scores) >= 20;
    }
    EXPECT_LT(false_match_count, kTrialCount / 100) << finger_count;
    EXPECT_GT(false_match_count, kTrialCount / 1000) << finger_count;
  }
}

TEST(MultipleTestingTest, ZeroScoresDoNotMaskOneHighScore) {
  std::vector<double> scores(10, 0);
  scores[4] = 150;
  EXPECT_GT(FuseFingerScores(scores), 130);
}

TEST(ThresholdTest, IncreasesWithSubjectCount) {
  EXPECT_NEAR(ComputeFpirThreshold(kDefaultFpir, 1), 30, 1e-9);
  EXPECT_NEAR(ComputeFpirThreshold(kDefaultFpir, 1'000'000), 90, 1e-9);
}

}  // namespace
}  // namespace whorl::score
