#include "matcher/compare/finger_model.h"

#include <gtest/gtest.h>

namespace whorl::compare {
namespace {

TEST(FingerModelTest, CalibrationInterpolatesKnotsAndExtrapolatesTail) {
  const Calibration calibration{.knots = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, .tail_slope = 3};
  EXPECT_DOUBLE_EQ(calibration.ComputeScore(-1), 0);
  EXPECT_DOUBLE_EQ(calibration.ComputeScore(2.5F), 12.5);
  EXPECT_DOUBLE_EQ(calibration.ComputeScore(13), 61);
}

TEST(FingerModelTest, CalibrationWeightsSumToOne) {
  for (const float effective_minutia_count : {0.5F, 3.0F, 10.0F, 48.0F, 255.0F}) {
    float weight_sum = 0;
    for (const float weight : CalibrationTable::ComputeRowWeights(effective_minutia_count)) {
      weight_sum += weight;
    }
    EXPECT_FLOAT_EQ(weight_sum, 1) << effective_minutia_count;
  }
}

}  // namespace
}  // namespace whorl::compare
