#include "matcher/tools/report/picture.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "matcher/formats/image_codec.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::report {
namespace {

print::Image ToGrayImage(const Canvas& canvas) {
  return formats::DecodeImage({.bytes = canvas.Encode(ImageFormat::kPng).value()}).value();
}

TEST(PictureTest, MarkerIsAlignedWithMinutiaAt1000Ppi) {
  // A 1000 ppi image with a black dot at the minutia's location.
  print::Image image = {800, 800, std::vector<uint8_t>(800 * 800, 255)};
  for (int i = 0; i < 9; ++i) image.at(499 + i % 3, 599 + i / 3) = 0;
  const print::FingerprintFeatures features = {.width = 400,
                                               .height = 400,
                                               .source_ppi_x = 1000,
                                               .source_ppi_y = 1000,
                                               .minutiae = {{250, 300, print::kFullCircle / 4}}};
  const sample::SampleFinger finger = {.extraction = extract::ExtractionResult{.print = features},
                                       .image = std::make_shared<print::Image>(image)};
  const print::Image picture = ToGrayImage(DrawFingers({&finger, 1}));
  const int x = 16 + 250;
  const int y = 36 + 300;
  EXPECT_LE(picture.at(x, y), 150);
  EXPECT_EQ(picture.at(x + 2, y), 255);
  EXPECT_LT(picture.at(x + 5, y), 150);   // The marker's circle.
  EXPECT_LT(picture.at(x, y - 12), 150);  // The tail points up.
  EXPECT_EQ(picture.at(x, y + 12), 255);
}

TEST(PictureTest, PairedMinutiaeAreJoinedByLines) {
  const auto make_finger = [](int seed, int impression) {
    return sample::SampleFinger{.extraction = extract::ExtractionResult{
                                    .print = synth::GenerateSyntheticPrint(seed, impression)}};
  };
  const auto compute_drawn_fraction = [](const sample::SampleFinger& probe,
                                         const sample::SampleFinger& reference) {
    const FingerPair pair = {&probe, &reference};
    const print::Image picture = ToGrayImage(DrawPairs({&pair, 1}));
    return 1 - std::ranges::count(picture.pixels, 255) / static_cast<double>(picture.pixels.size());
  };
  EXPECT_GT(compute_drawn_fraction(make_finger(1, 1), make_finger(1, 1)),
            compute_drawn_fraction(make_finger(1, 1), make_finger(2, 1)) + 0.02);
}

}  // namespace
}  // namespace whorl::report
