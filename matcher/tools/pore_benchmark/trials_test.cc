#include "matcher/tools/pore_benchmark/trials.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "matcher/compare/compare.h"
#include "matcher/testing/real_data.h"

namespace whorl::pore_benchmark {
namespace {

using compare::CompareFingers;
using compare::FingerTemplate;
using evaluation::Trial;

using AnnotatedPoresTest = matcher_testing::RealDataTest;

TEST_F(AnnotatedPoresTest, DetectionHasHighRecallAndPrecision) {
  DetectionCounts counts;
  for (int i = 0; i < kAnnotatedImageCount; ++i) {
    ScoreDetections(GetDataPath("pores"), i, counts).IgnoreError();
  }
  EXPECT_GE(counts.recall(), 0.85);
  EXPECT_GE(counts.precision(), 0.90);
}

// Returns four impressions each of eight fingers on a 7 mm sensor at 1000 ppi.
const Impressions& GetPartialPrints() {
  static const Impressions kFingers = CaptureFingers({1000, 138, 138}, 8, 4, 1);
  return kFingers;
}

TEST(PartialPrintTest, PoresHalveFalseNonMatches) {
  constexpr double kThreshold = 90;  // The default for a gallery of one million subjects.
  const auto count_false_non_matches = [](const Impressions& fingers) {
    return std::ranges::count_if(RunTrials(fingers, CompareFingers), [](const Trial& trial) {
      return trial.is_genuine && trial.score < kThreshold;
    });
  };
  EXPECT_LT(2 * count_false_non_matches(GetPartialPrints()),
            count_false_non_matches(RemovePores(GetPartialPrints())));
}

TEST(PartialPrintTest, PoreScoreDoesNotExceedNominalFalseMatchRate) {
  EXPECT_LE(ComputeFalseMatchRate(RunTrials(GetPartialPrints(), ComputePoreScore), 10), 0.1);
}

TEST(PartialPrintTest, PoresAddNoFalseMatches) {
  const std::vector<Trial> pore_trials = RunTrials(GetPartialPrints(), CompareFingers);
  const std::vector<Trial> minutia_trials =
      RunTrials(RemovePores(GetPartialPrints()), CompareFingers);
  for (const double threshold : {10, 20, 30}) {
    EXPECT_LE(ComputeFalseMatchRate(pore_trials, threshold),
              ComputeFalseMatchRate(minutia_trials, threshold));
  }
}

TEST(PartialPrintTest, ScoreWithPoresIsSymmetric) {
  for (const std::vector<FingerTemplate>& impressions : GetPartialPrints()) {
    EXPECT_EQ(CompareFingers(impressions[0], impressions[1]),
              CompareFingers(impressions[1], impressions[0]));
  }
}

TEST(PartialPrintTest, PoresInOnlyOnePrintDoNotChangeScore) {
  const Impressions& fingers = GetPartialPrints();
  const Impressions without_pores = RemovePores(fingers);
  for (size_t i = 0; i < fingers.size(); ++i) {
    EXPECT_EQ(CompareFingers(fingers[i][0], without_pores[i][1]),
              CompareFingers(without_pores[i][0], without_pores[i][1]));
  }
}

TEST(PartialPrintTest, PoresLowerMatedScoreByLessThanOnePoint) {
  const Impressions& fingers = GetPartialPrints();
  const Impressions without_pores = RemovePores(fingers);
  for (size_t i = 0; i < fingers.size(); ++i) {
    EXPECT_GT(CompareFingers(fingers[i][0], fingers[i][1]),
              CompareFingers(without_pores[i][0], without_pores[i][1]) - 1);
  }
}

}  // namespace
}  // namespace whorl::pore_benchmark
