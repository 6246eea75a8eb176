#include "matcher/extract/extractor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "matcher/extract/defects.h"
#include "matcher/extract/resample.h"
#include "matcher/simd/targets.h"
#include "matcher/tools/synth/finger_image.h"

namespace whorl::extract {
namespace {

using print::FingerprintFeatures;
using print::Image;
using print::kPrintPpi;
using print::Minutia;
using print::SubtractAngles;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Image RenderTestImage(int impression_seed = 1) {
  static const synth::SyntheticFinger kFinger(7);
  return kFinger.RenderImpression(impression_seed);
}

// Replaces each pixel with `transform(x, y, gray)`.
Image TransformPixels(Image image, const auto& transform) {
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) image.at(x, y) = transform(x, y, image.at(x, y));
  }
  return image;
}

// Applies a binomial filter with a standard deviation of 2 pixels.
Image BlurImage(Image image) {
  for (int pass = 0; pass < 8; ++pass) {
    for (const size_t stride : {1, image.width}) {
      const std::vector<uint8_t> source = image.pixels;
      for (size_t i = stride; i + stride < source.size(); ++i) {
        image.pixels[i] = (source[i - stride] + 2 * source[i] + source[i + stride] + 2) / 4;
      }
    }
  }
  return image;
}

// Returns the defects of the test image after most of it is blended toward `target_gray`.
std::vector<Defect> FindDefectsAfterBlending(int target_gray) {
  const Image image = TransformPixels(RenderTestImage(), [&](int, int y, int gray) {
    return y < 200 ? gray : (3 * target_gray + gray) / 4;
  });
  return FindContactDefects(image, ComputeRidgeMap(image));
}

TEST(ExtractorTest, CleanImageHasHighQualityAndNoDefects) {
  const ExtractionResult result = ExtractPrint(RenderTestImage()).value();
  EXPECT_GT(result.print.minutiae.size(), 20);
  EXPECT_GT(result.print.quality, 60);
  EXPECT_THAT(result.defects, IsEmpty());
}

// Also detects overflow of the 16-bit accumulators, which only some targets use.
TEST(ExtractorTest, EveryTargetProducesIdenticalFeatures) {
  const Image image = RenderTestImage();
  const FingerprintFeatures expected = ExtractPrint(image).value().print;
  simd::ForEachTarget(
      [&] { EXPECT_EQ(ExtractPrint(image)->print, expected) << simd::GetTargetName(); });
}

TEST(ExtractorTest, MinutiaeAndPoseRotateWithImage) {
  const Image image = RenderTestImage(2);
  const FingerprintFeatures upright = ExtractPrint(image)->print;
  EXPECT_LT(std::abs(SubtractAngles(upright.pose.rotation, 0)), 24);
  std::vector<Minutia> expected_minutiae = upright.minutiae;
  std::erase_if(expected_minutiae, [](const Minutia& minutia) { return minutia.quality < 70; });
  ASSERT_GT(expected_minutiae.size(), 15);
  for (const int quarter_turn_count : {1, 2, 3}) {
    const FingerprintFeatures rotated = ExtractPrint(RotateImage(image, quarter_turn_count))->print;
    const int expected_rotation = upright.pose.rotation + 64 * quarter_turn_count;
    EXPECT_LE(std::abs(SubtractAngles(rotated.pose.rotation, expected_rotation)),
              rotated.pose.uncertainty);
    size_t detected_count = 0;
    for (Minutia& expected : expected_minutiae) {
      expected = Minutia(expected.y, rotated.height - 1 - expected.x, expected.angle + 64);
      detected_count += std::ranges::any_of(rotated.minutiae, [&](const Minutia& actual) {
        return std::hypot(actual.x - expected.x, actual.y - expected.y) < 5 &&
               std::abs(SubtractAngles(actual.angle, expected.angle)) < 12;
      });
    }
    EXPECT_GE(detected_count + 1, expected_minutiae.size());
  }
}

TEST(ExtractorTest, SmallContactAreaLowersQualityAndIsReported) {
  const Image image = RenderTestImage();
  const Image cropped = TransformPixels(
      image, [](int x, int y, int gray) { return std::hypot(x - 200, y - 240) < 85 ? gray : 235; });
  const ExtractionResult result = ExtractPrint(cropped).value();
  EXPECT_LT(result.print.quality, ExtractPrint(image)->print.quality - 15);
  EXPECT_THAT(result.defects, Contains(Defect::kTooSmall));
}

TEST(ExtractorTest, BlurredImageIsReportedOutOfFocus) {
  EXPECT_THAT(ExtractPrint(BlurImage(RenderTestImage())).value().defects,
              Contains(Defect::kOutOfFocus));
}

TEST(ExtractorTest, LightRegionIsReportedTooDry) {
  EXPECT_THAT(FindDefectsAfterBlending(250), Contains(Defect::kTooDry));
}

TEST(ExtractorTest, DarkRegionIsReportedSmudged) {
  EXPECT_THAT(FindDefectsAfterBlending(20), Contains(Defect::kSmudged));
}

TEST(ExtractorTest, WrongStatedResolutionIsCorrectedTo500Ppi) {
  Image image = RenderTestImage();
  for (const float stated_ppi : {150, 1000, 2400}) {
    image.ppi_x = image.ppi_y = stated_ppi;
    EXPECT_EQ(ExtractPrint(image).value().print.source_ppi_x, kPrintPpi) << stated_ppi;
  }
}

Image ScaleImage(const Image& image, float scale, float stated_ppi) {
  Image scaled = ResampleImage(image, image.width * scale, image.height * scale);
  scaled.ppi_x = scaled.ppi_y = stated_ppi;
  return scaled;
}

TEST(ExtractorTest, FineAndCoarseRidgesKeepStatedResolutionAndMinutiae) {
  const Image image = RenderTestImage();
  std::vector<Minutia> expected_minutiae = ExtractPrint(image)->print.minutiae;
  std::erase_if(expected_minutiae, [](const Minutia& minutia) { return minutia.quality < 70; });
  for (const float scale : {0.5F, 1.7F}) {
    const FingerprintFeatures print = ExtractPrint(ScaleImage(image, scale, 500)).value().print;
    EXPECT_EQ(print.source_ppi_x, 500);
    const size_t detected_count =
        std::ranges::count_if(expected_minutiae, [&](const Minutia& expected) {
          return std::ranges::any_of(print.minutiae, [&](const Minutia& actual) {
            return std::hypot(actual.x / scale - expected.x, actual.y / scale - expected.y) < 5 &&
                   print.field.IsForeground(actual.x, actual.y);
          });
        });
    EXPECT_GE(detected_count, 0.85 * expected_minutiae.size()) << scale;
  }
}

TEST(ExtractorTest, ImpossibleResolutionIsRejectedWithEstimate) {
  const Image image = RenderTestImage();
  for (const float scale : {3.0F, 0.33F}) {
    const absl::Status status = ExtractPrint(ScaleImage(image, scale, 0)).status();
    ASSERT_THAT(status.message(), HasSubstr("the assumed resolution is 500 ppi")) << scale;
    EXPECT_FALSE(IsNoFingerError(status));
    const std::string message(status.message());
    const int estimated_ppi = std::stoi(message.substr(message.find("about ") + 6));
    EXPECT_NEAR(estimated_ppi, 500 * scale, 75 * scale);
  }
}

TEST(ExtractorTest, BlankImageIsNoFingerError) {
  const Image image{.width = 64, .height = 64, .pixels = std::vector<uint8_t>(64 * 64, 200)};
  const absl::Status status = ExtractPrint(image).status();
  EXPECT_TRUE(IsNoFingerError(status));
  EXPECT_EQ(status.message(), "no finger: the image shows no ridge detail");
}

TEST(ExtractorTest, NoiseOfAnySizeIsRejected) {
  std::mt19937 random(2);
  for (const auto& [width, height] : {std::pair(1, 1), {3, 500}, {500, 2}, {17, 33}, {300, 301}}) {
    Image image{.width = width, .height = height, .pixels = std::vector<uint8_t>(width * height)};
    std::ranges::generate(image.pixels, std::ref(random));
    EXPECT_EQ(ExtractPrint(image).status().code(), absl::StatusCode::kInvalidArgument);
  }
}

TEST(ExtractorTest, PoreDetectionStartsAt800Ppi) {
  const synth::SyntheticFinger finger(1);
  const auto count_pores = [&](int ppi) {
    return ExtractPrint(finger.RenderImpression(0, {ppi, 200, 200})).value().print.pores.size();
  };
  EXPECT_EQ(count_pores(799), 0);
  EXPECT_GT(count_pores(800), 300);
}

}  // namespace
}  // namespace whorl::extract
