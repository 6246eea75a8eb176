#include "matcher/compare/compare.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <utility>

#include "matcher/print/geometry.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::compare {
namespace {

using print::Angle;
using print::FingerprintFeatures;
using print::FromLocal;
using print::GetUnitVector;
using print::kFullCircle;
using print::Minutia;
using print::Point;
using synth::GenerateSyntheticPrint;

constexpr double kMatchThreshold = 40;  // A false match rate of 0.01%.

FingerTemplate MakeSyntheticTemplate(uint64_t finger_seed, uint64_t impression_index) {
  return MakeTemplate(GenerateSyntheticPrint(finger_seed, impression_index));
}

// Returns only the data of a standard minutiae record, rotated about the center of a large platen.
FingerTemplate MakeRotatedRecord(FingerprintFeatures print, Angle rotation) {
  print.field = {};
  for (Minutia& minutia : print.minutiae) {
    const Point point = FromLocal(GetUnitVector(rotation), Point(minutia.x, minutia.y));
    minutia =
        Minutia(std::lrint(2000 + point.x), std::lrint(2000 + point.y), minutia.angle + rotation);
  }
  return MakeTemplate(std::move(print));
}

FingerTemplate MakeRandomTemplate(int minutia_count, int side, int angle_range,
                                  std::mt19937& random) {
  FingerprintFeatures print{.minutiae = std::vector<Minutia>(minutia_count)};
  for (Minutia& minutia : print.minutiae) {
    minutia.x = random() % side;
    minutia.y = random() % side;
    minutia.angle = random() % angle_range;
  }
  return MakeTemplate(std::move(print));
}

TEST(CompareTest, MatedPrintsMatchAcrossScalesWithEqualStatedResolution) {
  const FingerTemplate reference = MakeSyntheticTemplate(1, 0);
  for (const float factor : {0.7F, 0.8F, 1.25F, 1.5F}) {
    const FingerTemplate mated = MakeTemplate(ScalePrint(GenerateSyntheticPrint(1, 1), factor));
    EXPECT_GT(CompareFingers(mated, reference), kMatchThreshold) << factor;
    EXPECT_EQ(CompareFingers(mated, reference), CompareFingers(reference, mated));
    EXPECT_LT(CompareFingers(mated, MakeSyntheticTemplate(2, 0)), kMatchThreshold) << factor;
  }
}

TEST(CompareTest, MatedPrintsMatchWithSymmetricScore) {
  int match_count = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const FingerTemplate a = MakeSyntheticTemplate(seed, 0), b = MakeSyntheticTemplate(seed, 1);
    const double score = CompareFingers(a, b);
    EXPECT_EQ(score, CompareFingers(b, a));
    match_count += score >= kMatchThreshold;
  }
  EXPECT_GE(match_count, 90);
}

TEST(CompareTest, MatedRecordsMatchAtAnyRotation) {
  std::mt19937 random(1);
  int match_count = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const FingerTemplate record = MakeRotatedRecord(GenerateSyntheticPrint(seed, 1), random());
    match_count += CompareFingers(MakeSyntheticTemplate(seed, 0), record) >= kMatchThreshold;
  }
  EXPECT_GE(match_count, 85);
}

TEST(CompareTest, PairedMinutiaeAgreeWithGroundTruth) {
  int pair_count = 0, correct_count = 0;
  for (int seed = 0; seed < 30; ++seed) {
    std::vector<int> ids_a, ids_b;
    const FingerTemplate a = MakeTemplate(GenerateSyntheticPrint(seed, 0, ids_a));
    const FingerTemplate b = MakeTemplate(GenerateSyntheticPrint(seed, 1, ids_b));
    for (const auto& [i, j] : FindPairedMinutiae(a, b)) {
      ++pair_count;
      correct_count +=
          std::cmp_less(i, ids_a.size()) && std::cmp_less(j, ids_b.size()) && ids_a[i] == ids_b[j];
    }
  }
  EXPECT_GT(pair_count, 30 * 15);
  EXPECT_GT(correct_count, 0.9 * pair_count);
}

// Noise produces dense minutiae, and low-quality prints produce few.
TEST(CompareTest, RandomMinutiaeOfAnyCountAndDensityDoNotMatch) {
  std::mt19937 random(2);
  for (const auto& [minutia_count, side] :
       {std::pair(0, 1), {6, 60}, {12, 120}, {60, 150}, {100, 300}, {255, 300}, {255, 700}}) {
    for (const int angle_range : {kFullCircle, kFullCircle / 8}) {
      for (int i = 0; i < 20; ++i) {
        const FingerTemplate a = MakeRandomTemplate(minutia_count, side, angle_range, random);
        const FingerTemplate b = MakeRandomTemplate(minutia_count, side, angle_range, random);
        const double score = CompareFingers(a, b);
        ASSERT_TRUE(std::isfinite(score));
        EXPECT_LT(score, kMatchThreshold) << "minutia_count " << minutia_count << ", side " << side
                                          << ", angle_range " << angle_range;
      }
    }
  }
}

TEST(CompareTest, ComparePoresRequiresPoresInBothPrints) {
  FingerTemplate a = MakeSyntheticTemplate(1, 0), b = MakeSyntheticTemplate(1, 1);
  a.print.pores = {{100, 100}};
  EXPECT_FALSE(ComparePores(a, b).has_value());
  b.print.pores = {{100, 100}};
  EXPECT_TRUE(ComparePores(a, b).has_value());
}

}  // namespace
}  // namespace whorl::compare
