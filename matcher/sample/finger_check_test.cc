#include "matcher/sample/finger_check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "matcher/sample/test_images.h"

namespace whorl::sample {
namespace {

using print::Image;
using testing::HasSubstr;

TEST(FingerCheckTest, RejectsRidgesOfPalmSize) {
  const Image finger = GetSyntheticFinger(0).RenderImpression(1);
  const Image palm = RenderImage(1200, 1200, [&](int x, int y) {
    return finger.at(finger.width / 2 - 100 + x % 200, finger.height / 2 - 100 + y % 200);
  });
  EXPECT_THAT(ExtractSingleFinger(palm).status().message(), HasSubstr("palm"));
}

// Like hair in a portrait, curved streaks of random widths have an orientation but no period.
TEST(FingerCheckTest, RejectsOrientedTextureWithoutPeriod) {
  std::mt19937 random(1);
  std::vector<int> profile(1200);
  int gray = 0;
  for (int& level : profile) level = gray = gray * 9 / 10 + static_cast<int>(random() % 61) - 30;
  const Image hair = RenderImage(500, 500, [&](int x, int y) {
    const double distance = std::hypot(x - 250, y - 400) + 25 * std::sin(x / 45.0) + 33;
    const int index = static_cast<int>(distance);
    return 128 + std::lerp(profile[index], profile[index + 1], distance - index) + random() % 15;
  });
  ASSERT_TRUE(extract::ExtractPrint(hair).ok());
  EXPECT_THAT(ExtractSingleFinger(hair).status().message(), HasSubstr("no periodic ridges"));
}

}  // namespace
}  // namespace whorl::sample
