#include "matcher/tools/training/minutia_labels.h"

#include <gtest/gtest.h>

#include <cmath>

#include "matcher/print/angle.h"

namespace whorl::training {
namespace {

constexpr int kCenter = 32;

// Returns horizontal ridges with one phase singularity at the center. An extra line extends from
// there to the right: a ridge if `amplitude` is 1, and a valley if it is -1.
print::Plane<float> MakeSingularRelief(float amplitude) {
  print::Plane<float> relief(2 * kCenter, 2 * kCenter);
  for (int y = 0; y < relief.height; ++y) {
    for (int x = 0; x < relief.width; ++x) {
      const float dx = x - kCenter, dy = y - kCenter;
      relief.at(x, y) = amplitude * std::cos(2 * print::kPi * dy / 9 + std::atan2(dy, dx));
    }
  }
  return relief;
}

TEST(LabelMinutiaeTest, RidgeEndpointIsEndingAndValleyEndpointIsBifurcation) {
  for (const float amplitude : {1, -1}) {
    const std::vector<MinutiaLabel> labels = LabelMinutiae(MakeSingularRelief(amplitude));
    ASSERT_EQ(labels.size(), 1);
    EXPECT_NEAR(labels[0].x, kCenter, 1.5);
    EXPECT_NEAR(labels[0].y, kCenter, 1.5);
    EXPECT_NEAR(labels[0].direction, 0, 0.2);
    EXPECT_EQ(labels[0].type, amplitude > 0 ? 1 : 2);
  }
}

}  // namespace
}  // namespace whorl::training
