// The ridge map, from extraction to comparison.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "matcher/compare/compare.h"
#include "matcher/compare/fitted.h"
#include "matcher/extract/extractor.h"
#include "matcher/extract/resample.h"
#include "matcher/print/reflection.h"
#include "matcher/tools/synth/finger_image.h"

namespace whorl::sample {
namespace {

class RidgeVerificationTest : public ::testing::Test {
 protected:
  static print::Image RenderImpression(int impression_seed) {
    static const synth::SyntheticFinger kFinger(7);
    return kFinger.RenderImpression(impression_seed);
  }

  static print::FingerprintFeatures ExtractFeatures(const print::Image& image) {
    return extract::ExtractPrint(image).value().print;
  }

  static double ComparePrints(const print::FingerprintFeatures& a,
                              const print::FingerprintFeatures& b) {
    return compare::CompareFingers(compare::MakeTemplate(a), compare::MakeTemplate(b));
  }

  // Returns the mean excess of the local correlation over 0.6, which is at most 0.4.
  static float MeasureCorrelation(const print::FingerprintFeatures& a,
                                  const print::FingerprintFeatures& b) {
    const compare::ComparisonResult result =
        compare::ComputeLogOdds(compare::MakeTemplate(a), compare::MakeTemplate(b),
                                compare::kImageModel.weights)
            .value_or(compare::ComparisonResult{});
    if (!compare::CanVerifyRidges(a, b, result)) return 0;
    return compare::ComputeRidgeFeatures(a, b, result)
        .values[compare::RidgeFeatures::kCorrelatedFraction];
  }

  const print::FingerprintFeatures reference_ = ExtractFeatures(RenderImpression(1));
  const print::FingerprintFeatures probe_ = ExtractFeatures(RenderImpression(2));
};

TEST_F(RidgeVerificationTest, MatedRidgesCorrelateAtAnyRotation) {
  for (const int quarter_turn_count : {0, 1, 2, 3}) {
    const print::Image image = extract::RotateImage(RenderImpression(2), quarter_turn_count);
    EXPECT_GT(MeasureCorrelation(ExtractFeatures(image), reference_), 0.25) << quarter_turn_count;
  }
}

TEST_F(RidgeVerificationTest, MirroredMapCorrelatesWithMapOfMirroredImage) {
  print::Image image = RenderImpression(1);
  for (int y = 0; y < image.height; ++y) {
    std::reverse(&image.at(0, y), &image.at(0, y) + image.width);
  }
  print::FingerprintFeatures mirrored = reference_;
  print::MirrorPrint(mirrored);
  EXPECT_GT(MeasureCorrelation(mirrored, ExtractFeatures(image)), 0.3);
}

TEST_F(RidgeVerificationTest, RescaledMapsCorrelate) {
  EXPECT_GT(
      MeasureCorrelation(compare::ScalePrint(probe_, 1.3F), compare::ScalePrint(reference_, 1.3F)),
      0.25);
}

TEST_F(RidgeVerificationTest, ScoreIsSymmetric) {
  EXPECT_EQ(ComparePrints(probe_, reference_), ComparePrints(reference_, probe_));
}

TEST_F(RidgeVerificationTest, ScoreDependsOnRidgesBetweenMinutiae) {
  print::FingerprintFeatures without_map = probe_, with_wrong_map = probe_;
  without_map.field.phases.clear();
  std::mt19937 random(1);
  for (uint8_t& phase : with_wrong_map.field.phases) {
    if (phase != 0) phase = 1 + random() % print::RidgeField::kPhaseCount;
  }
  const double minutia_score = ComparePrints(without_map, reference_);
  EXPECT_GT(minutia_score, 90);
  EXPECT_GT(ComparePrints(probe_, reference_), minutia_score);
  EXPECT_LT(ComparePrints(with_wrong_map, reference_), minutia_score);
}

}  // namespace
}  // namespace whorl::sample
