#include "matcher/formats/gray_conversion.h"

#include "matcher/formats/image_test_util.h"

namespace whorl::formats {
namespace {

std::vector<uint8_t> MapRandomPixels(const std::function<int(int)>& convert) {
  std::vector<uint8_t> pixels = MakeRandomPixels();
  std::ranges::transform(pixels, pixels.begin(), convert);
  return pixels;
}

TEST(GrayConversionTest, IgnoresAlphaThatIsConstantOrRepeatsGray) {
  for (const std::vector<uint8_t>& alpha :
       {MapRandomPixels([](int) { return 0; }), MakeRandomPixels(),
        MapRandomPixels([](int gray) { return 255 - gray; }),
        MapRandomPixels([](int gray) { return gray * gray / 255; })}) {
    std::vector<uint8_t> gray = MakeRandomPixels();
    MergeAlpha(alpha, gray);
    EXPECT_EQ(gray, MakeRandomPixels());
  }
}

TEST(GrayConversionTest, ReadsAlphaAsRidgesIfGrayIsUniform) {
  for (const int gray_level : {0, 128, 255}) {
    std::vector<uint8_t> gray(size_t{kSide} * kSide, gray_level);
    MergeAlpha(MapRandomPixels([](int pixel) { return 255 - pixel; }), gray);
    EXPECT_EQ(gray, MakeRandomPixels());
  }
}

TEST(GrayConversionTest, CompositesMaskedImageOntoWhite) {
  std::vector<uint8_t> gray = {0, 0, 0, 200, 220, 250};
  MergeAlpha(std::vector<uint8_t>{0, 0, 0, 255, 255, 255}, gray);
  EXPECT_THAT(gray, testing::ElementsAre(255, 255, 255, 200, 220, 250));
}

TEST(GrayConversionTest, AppliesEveryOrientation) {
  const std::string_view expected[] = {"abcdef", "abcdef", "cbafed", "fedcba", "defabc",
                                       "adbecf", "daebfc", "fcebda", "cfbead", "abcdef"};
  for (int orientation = 0; orientation < std::ssize(expected); ++orientation) {
    const print::Image image =
        ApplyOrientation({3, 2, {'a', 'b', 'c', 'd', 'e', 'f'}}, orientation);
    EXPECT_THAT(image.pixels, testing::ElementsAreArray(expected[orientation])) << orientation;
    EXPECT_EQ(image.width, orientation >= 5 && orientation <= 8 ? 2 : 3);
  }
}

}  // namespace
}  // namespace whorl::formats
