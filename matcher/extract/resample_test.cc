#include "matcher/extract/resample.h"

#include <gtest/gtest.h>

#include <random>

namespace whorl::extract {
namespace {

using print::Image;

TEST(ResampleTest, PreservesConstantAndLinearImagesAtAnyRatio) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 50; ++trial) {
    const int gray = trial == 0 ? 255 : random() % 256;
    const int width = 1 + random() % 500, height = 1 + random() % 100;
    Image image{.width = 256, .height = 1 + static_cast<int>(random() % 200)};
    image.pixels.assign(image.width * image.height, gray);
    EXPECT_EQ(ResampleImage(image, width, height).pixels,
              std::vector<uint8_t>(width * height, gray));

    for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = i % image.width;
    const Image ramp = ResampleImage(image, width, height);
    for (int x = 4; x < width - 4; ++x) {
      ASSERT_NEAR(ramp.at(x, height / 2), (x + 0.5) * 256 / width - 0.5, 1) << width;
    }
  }
}

}  // namespace
}  // namespace whorl::extract
