#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "matcher/tools/model/feature_statistics.h"
#include "matcher/tools/model/score_model.h"
#include "matcher/tools/model/uniqueness.h"

namespace whorl::model {
namespace {

using testing::HasSubstr;

// For a log10 against a figure printed with about three digits.
MATCHER_P(IsLog10Of, expected, "") { return std::abs(std::pow(10, arg) / expected - 1) < 0.005; }

PerFeature<int> MakeCellCounts(int empty, int endings, int bifurcations = 0, int multiple = 0) {
  PerFeature<int> cell_count = {empty, endings, bifurcations};
  cell_count[FindGaltonIndex('m')] = multiple;
  return cell_count;
}

TEST(UniquenessTest, OsterburgGivesThePapersExamples) {
  PerFeature<double> probabilities = GetOsterburgProbabilities();
  EXPECT_NEAR(std::reduce(probabilities.begin(), probabilities.end()), 1, 0.001);
  EXPECT_THAT(ComputeLog10Osterburg(MakeCellCounts(21, 4), probabilities), IsLog10Of(1.78e-7));
  EXPECT_THAT(ComputeLog10Osterburg(MakeCellCounts(21, 4), probabilities, 8),
              IsLog10Of(1.78e-7 / 4096));
  EXPECT_THAT(ComputeLog10Osterburg(MakeCellCounts(35, 4, 8, 2), probabilities),
              IsLog10Of(2.43e-23));
  probabilities[0] = 0.8431;
  EXPECT_THAT(ComputeLog10Osterburg(MakeCellCounts(35, 4, 8, 2), probabilities),
              IsLog10Of(6.97e-22));
}

TEST(UniquenessTest, ScloveEqualsOsterburgForIndependentCells) {
  print::Plane<uint8_t> grid(5, 5);
  grid.at(0, 0) = grid.at(1, 0) = grid.at(1, 1) = grid.at(4, 3) = FindGaltonIndex('e');
  EXPECT_THAT(
      ComputeLog10Sclove(grid, {0.234, 0.234, 0.234, 0.234, 0.234}, GetOsterburgProbabilities()),
      IsLog10Of(1.78e-7));
}

TEST(UniquenessTest, ScloveSumsToOneAndFavorsClusters) {
  constexpr AdjacencyRates kRates = {0.15, 0.25, 0.35, 0.45, 0.55};
  const auto compute_probability = [&](int bits) {
    print::Plane<uint8_t> grid(3, 3);
    for (int i = 0; i < 9; ++i) grid.values[i] = bits >> i & 1;
    return std::pow(10, ComputeLog10Sclove(grid, kRates, {0.766, 0.234}));
  };
  double sum = 0;
  for (int bits = 0; bits < 512; ++bits) sum += compute_probability(bits);
  EXPECT_NEAR(sum, 1, 1e-9);
  EXPECT_GT(compute_probability(0b000'011'011), 3 * compute_probability(0b101'000'101));
}

TEST(UniquenessTest, PoresAlongARidgeGiveThePapersValues) {
  EXPECT_THAT(ComputeLog10Ashbaugh(20), IsLog10Of(1.05e-14));
  EXPECT_THAT(ComputeLog10MeasuredSpacing(20, 3), IsLog10Of(1.16e-14));
  EXPECT_THAT(ComputeLog10MeasuredSpacing(2, 3), IsLog10Of(0.18476));
  constexpr double kRow30[] = {2.9870e-35, 5.9243e-27, 5.3921e-22, 1.7888e-18,
                               2.0779e-16, 3.9627e-14, 8.7866e-13};
  for (int tolerance = 1; tolerance <= kMaxSpacingTolerance; ++tolerance) {
    EXPECT_THAT(ComputeLog10MeasuredSpacing(30, tolerance), IsLog10Of(kRow30[tolerance - 1]));
  }
}

TEST(UniquenessTest, PoresInAnAreaGiveThePapersValues) {
  EXPECT_THAT(ComputeLog10Arrangement(20, 300, kPoreDensity), IsLog10Of(1.23e-32));
  EXPECT_NEAR(std::pow(10, ComputeLog10Arrangement(4, 64, kPoreDensity)), 3.14194e-7, 1e-12);
  EXPECT_NEAR(std::pow(10, ComputeLog10Binomial(4, 64, kPoreDensity)), 0.199631, 1e-6);
  EXPECT_THAT(ComputeLog10Pyramid({{1, 2, 3, 1}}), IsLog10Of(3.68e-4));
  EXPECT_THAT(ComputeLog10Pyramid({{1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2}}),
              IsLog10Of(5.186e-8));
}

TEST(ScoreModelTest, GivesTheExampleAfterEquation16) {
  const double joint_probability = ComputeImpostorProbability({}, 25, 10);
  const double detected_count = std::pow(10, ComputeLog10Binomial(25, 300, kPoreDensity));
  EXPECT_NEAR(detected_count, 0.0457, 5e-5);
  EXPECT_NEAR(joint_probability / detected_count, 2.5175e-7, 5e-11);
  EXPECT_NEAR(joint_probability, 1.151e-8, 1e-11);
  EXPECT_DOUBLE_EQ(ComputeFeatureScore(10, 20, 25, 300), 0.45);
}

double PredictEer(const SegmentModel& model, int finger_count = 1) {
  return PredictErrors(model, finger_count)->curve.ComputeEqualErrorRate();
}

TEST(ScoreModelTest, GivesTheEqualErrorRatesOfFigure22) {
  EXPECT_NEAR(PredictEer({.enrolled_count = 5}), 2.4e-2, 0.05e-2);
  EXPECT_NEAR(PredictEer({.max_feature_count = 300, .false_detection = 0.2, .density = 0.2}),
              6.9e-4, 0.05e-4);
  EXPECT_NEAR(PredictEer({.max_feature_count = 300, .false_detection = 0.4, .density = 0.4}),
              8.8e-3, 0.05e-3);
  // The paper prints 6.2e-4 and 3.2e-4 for these, which its equations do not give.
  EXPECT_NEAR(PredictEer({.enrolled_count = 20}), 3e-4, 0.5e-4);
  EXPECT_NEAR(PredictEer({.enrolled_count = 40}), 1e-5, 0.1e-5);
}

// Fills the cells one by one, as the paper describes a scan, and returns the scores in descending
// order.
std::vector<double> SimulateScores(const SegmentModel& model, int finger_count, bool genuine,
                                   int scan_count) {
  std::mt19937_64 generator(finger_count + genuine);
  std::bernoulli_distribution redetection(genuine ? model.reliability : 0);
  std::bernoulli_distribution false_detection(genuine ? model.false_detection : model.density);
  std::vector<double> scores(scan_count);
  for (double& score : scores) {
    for (int finger = 0; finger < finger_count; ++finger) {
      int matched_count = 0, detected_count = 0;
      for (int i = 0; i < model.cell_count; ++i) {
        const bool is_enrolled = i < model.enrolled_count;
        const bool has_feature =
            (is_enrolled && redetection(generator)) || false_detection(generator);
        detected_count += has_feature;
        matched_count += has_feature && is_enrolled;
      }
      score += ComputeFeatureScore(matched_count, model.enrolled_count, detected_count,
                                   model.max_feature_count) /
               finger_count;
    }
  }
  std::ranges::sort(scores, std::greater());
  return scores;
}

TEST(ScoreModelTest, SimulationAgreesWithClosedForm) {
  constexpr int kScanCount = 20'000;
  const SegmentModel model = {100, 8, 40, 0.6, 0.05, 0.1};
  for (const int finger_count : {1, 3}) {
    const Prediction prediction = *PredictErrors(model, finger_count);
    for (const bool genuine : {false, true}) {
      const std::vector<double> scores = SimulateScores(model, finger_count, genuine, kScanCount);
      double fraction = 0, max_deviation = 0;
      for (const ScoreMass& mass : genuine ? prediction.genuine : prediction.impostor) {
        fraction += mass.probability;
        const auto first_lower_score =
            std::ranges::upper_bound(scores, mass.score - 1e-9, std::greater());
        max_deviation = std::max(
            max_deviation,
            std::abs(fraction - (first_lower_score - scores.begin()) / double{kScanCount}));
      }
      EXPECT_NEAR(fraction, 1, 1e-9);
      EXPECT_LT(max_deviation,
                1.63 / std::sqrt(kScanCount));  // Kolmogorov and Smirnov's bound at 1%.
    }
  }
}

TEST(ScoreModelTest, PerfectDetectionAlwaysScoresOne) {
  const Prediction prediction = *PredictErrors({.reliability = 1, .false_detection = 0});
  ASSERT_EQ(prediction.genuine.size(), 1);
  EXPECT_EQ(prediction.genuine[0].score, 1);
  EXPECT_NEAR(PredictEer({.reliability = 0}), 0.5, 1e-9);
}

TEST(ScoreModelTest, FnirIncreasesWithGallerySizeAndDecreasesWithFingerCount) {
  const SegmentModel model = {.enrolled_count = 10};
  const auto predict_rates = [&](int finger_count, int64_t subject_count) {
    return PredictIdentification(PredictErrors(model, finger_count)->curve, subject_count, 1e-3);
  };
  EXPECT_THAT(predict_rates(2, 1'000'000).fpir,
              testing::AllOf(testing::Gt(5e-4), testing::Le(1e-3)));
  EXPECT_GT(predict_rates(2, 1'000'000).fnir, 2 * predict_rates(2, 1000).fnir);
  EXPECT_LT(predict_rates(4, 1'000'000).fnir, predict_rates(2, 1'000'000).fnir / 2);
  const evaluation::ErrorCurve curve = PredictErrors(model)->curve;
  EXPECT_EQ(PredictIdentification(curve, 1, 1e-3).fnir, curve.GetFnmrAtFmr(1e-3));
}

TEST(ScoreModelTest, InconsistentModelIsRejected) {
  const auto get_error = [](const SegmentModel& model, int finger_count = 1) {
    return std::string(PredictErrors(model, finger_count).status().message());
  };
  EXPECT_THAT(get_error({.enrolled_count = 301}), HasSubstr("do not fit"));
  EXPECT_THAT(get_error({.max_feature_count = 10}), HasSubstr("increase it"));
  EXPECT_THAT(get_error({.reliability = NAN}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(get_error({.cell_count = 100'000}, 10), HasSubstr("limit"));
}

constexpr int kSide = 600;

print::FingerprintFeatures MakeRandomPrint(int count, std::mt19937& generator) {
  constexpr int kCells = kSide / print::RidgeField::kCellSize;
  print::FingerprintFeatures print{
      .width = kSide, .height = kSide, .field = {.column_count = kCells, .row_count = kCells}};
  print.field.cells.assign(kCells * kCells, {.clarity = 1});
  for (int i = 0; i < count; ++i) {
    const int x = generator() % kSide;
    const int y = generator() % kSide;
    print.minutiae.emplace_back(x, y);
  }
  return print;
}

TEST(FeatureStatisticsTest, ScatteredMinutiaeAreIndependent) {
  std::mt19937 generator(1);
  FeatureStatistics statistics(kMinutiaKind);
  for (int i = 0; i < 200; ++i) statistics.AddPrint(MakeRandomPrint(200, generator));
  const double density = 1 - std::exp(-200 * std::pow(kMinutiaKind.cell_size / kSide, 2));
  EXPECT_NEAR(statistics.ComputeDensity(), density, 0.005);
  EXPECT_NEAR(statistics.ComputeAdjacencyRates()[0], density, 0.01);
  EXPECT_NEAR(statistics.ComputeAdjacencyRates()[2], density, 0.01);
  EXPECT_NEAR(statistics.ComputeBlockOccupancyDistribution()[3],
              std::pow(10, ComputeLog10Binomial(3, 16, density)), 0.02);
}

TEST(FeatureStatisticsTest, FitRecoversReliabilityAndFalseDetections) {
  std::mt19937 generator(2);
  std::vector<FeatureCounts> genuine, impostor;
  for (int i = 0; i < 100; ++i) {
    const print::FingerprintFeatures a = MakeRandomPrint(60, generator);
    print::FingerprintFeatures b = MakeRandomPrint(20, generator);
    std::vector<pores::PointCorrespondence> pairs;
    for (const print::Minutia& minutia : a.minutiae) {
      if (generator() % 10 >= 7) continue;
      b.minutiae.emplace_back(kSide - 1 - minutia.y, minutia.x);  // A quarter turn.
      pairs.push_back({pores::ComplexPoint(minutia.x, minutia.y),
                       pores::ComplexPoint(kSide - 1 - minutia.y, minutia.x)});
    }
    genuine.push_back(CountFeatures(a, b, pairs, kMinutiaKind));
    impostor.push_back(CountFeatures(a, MakeRandomPrint(60, generator), {}, kMinutiaKind));
  }
  const SegmentModel model = *FitModel(genuine, impostor);
  const double cell_count = std::pow(kSide / kMinutiaKind.search_window_size, 2);
  EXPECT_NEAR(model.cell_count, cell_count, 5);
  EXPECT_EQ(model.enrolled_count, 60);
  EXPECT_NEAR(model.reliability, 0.7, 0.02);
  EXPECT_NEAR(model.false_detection, 20 / cell_count, 0.003);
  EXPECT_NEAR(model.density, 60 / cell_count, 0.001);
  EXPECT_FALSE(FitModel({}, impostor).ok());
}

}  // namespace
}  // namespace whorl::model
