#include "matcher/sample/sample.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <leptonica/allheaders.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "matcher/extract/resample.h"
#include "matcher/formats/minutiae_record.h"
#include "matcher/formats/test_util.h"
#include "matcher/sample/test_images.h"
#include "matcher/sample/test_util.h"

namespace whorl::sample {
namespace {

using formats::EncodeMinutiaeRecord;
using formats::MakeImageRecord2011;
using formats::MakeTaggedRecord;
using formats::MakeTransaction;
using formats::MinutiaeFormat;
using print::FingerprintFeatures;
using print::Image;

using testing::ElementsAre;
using testing::HasSubstr;

// One synthetic finger in the encodings and resolutions that image tools produce.
class ImageVariantTest : public testing::Test {
 protected:
  std::string EncodeVariant(int format, int depth,
                            const std::function<l_uint32(l_uint32)>& convert_pixel,
                            int channel_count = 0) const {
    PIX* pix = pixCreate(image_.width, image_.height, depth);
    if (channel_count != 0) pixSetSpp(pix, channel_count);
    for (int y = 0; y < image_.height; ++y) {
      for (int x = 0; x < image_.width; ++x) pixSetPixel(pix, x, y, convert_pixel(image_.at(x, y)));
    }
    pixSetResolution(pix, 72, 72);
    l_uint8* data = nullptr;
    size_t size = 0;
    EXPECT_EQ(format == IFF_JFIF_JPEG ? pixWriteMemJpeg(&data, &size, pix, 75, /*progressive=*/1)
                                      : pixWriteMem(&data, &size, pix, format),
              0);
    std::string bytes(reinterpret_cast<char*>(data), size);
    lept_free(data);
    pixDestroy(&pix);
    return bytes;
  }

  testing::AssertionResult ImageMatches(const std::string& bytes, float ppi = 0) const {
    return MatchesReference({.bytes = bytes, .ppi = ppi}, reference_);
  }

  const Image image_ = GetSyntheticFinger(0).RenderImpression(1);
  const FingerprintFeatures reference_ = ExtractReference(0);
};

TEST_F(ImageVariantTest, MatchesAtAnyBitDepthColorAndPolarity) {
  const auto to_blue_ink = [](l_uint32 gray) { return gray << 24 | gray << 16 | 0xE000; };
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_BMP, 8, std::identity())));
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_JP2, 8, std::identity())));
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_JFIF_JPEG, 32, to_blue_ink)));
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_PNG, 16, [](l_uint32 gray) { return gray * 257; })));
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_TIFF, 16, [](l_uint32 gray) { return gray * 4; })));
  EXPECT_TRUE(ImageMatches(
      EncodeVariant(IFF_PNG, 32, [](l_uint32 gray) { return 255 - gray; }, /*channel_count=*/4)));
  EXPECT_TRUE(
      ImageMatches(EncodeVariant(IFF_TIFF_G4, 1, [](l_uint32 gray) { return gray < 140; })));
  EXPECT_TRUE(
      ImageMatches(EncodeVariant(IFF_PNG, 8, [](l_uint32 gray) { return 200 + gray * 40 / 255; })));
  EXPECT_TRUE(ImageMatches(EncodeVariant(IFF_PNG, 8, [](l_uint32 gray) { return 255 - gray; })));
}

TEST_F(ImageVariantTest, MatchesAtAnyRightAngleRotation) {
  Image rotated = image_;
  for (int quarter_turn_count = 1; quarter_turn_count < 4; ++quarter_turn_count) {
    rotated = extract::RotateImage(rotated, 1);
    EXPECT_TRUE(ImageMatches(EncodeTaggedPng(rotated))) << quarter_turn_count;
  }
}

TEST_F(ImageVariantTest, MatchesInCornerOfLargeImage) {
  EXPECT_TRUE(ImageMatches(EncodeTaggedPng(RenderImage(1600, 1500, [&](int x, int y) {
    return image_.at(std::min(x, image_.width - 1), std::max(y + image_.height - 1500, 0));
  }))));
}

TEST_F(ImageVariantTest, UsesCorrectResolutionTag) {
  for (const auto& [x, y] : {std::pair(1000, 1000), {363, 363}, {500, 600}}) {
    EXPECT_TRUE(ImageMatches(EncodeTaggedPng(ScaleToPpi(image_, x, y), x, y))) << x << " x " << y;
  }
}

TEST_F(ImageVariantTest, ResolutionPrecedenceIsCallerThenContainerThenTag) {
  const std::string png = EncodeTaggedPng(image_, 520);
  const std::string record = MakeImageRecord2011(0, 540, png);
  EXPECT_EQ(ReadPrints({.bytes = png}).at(0).source_ppi_x, 520);
  EXPECT_EQ(ReadPrints({.bytes = record}).at(0).source_ppi_x, 540);
  EXPECT_EQ(ReadPrints({.bytes = record, .ppi = 480}).at(0).source_ppi_x, 480);
}

TEST_F(ImageVariantTest, RejectsNanResolution) {
  EXPECT_THAT(GetSampleError({.bytes = EncodeTaggedPng(image_, 520), .ppi = NAN}),
              HasSubstr("resolution"));
}

TEST_F(ImageVariantTest, WrongResolutionMatchesOrIsReported) {
  for (const auto& [ppi, tag_ppi] : {std::pair(1000, 0),
                                     {1000, 500},
                                     {250, 0},
                                     {250, 500},
                                     {500, 1000},
                                     {500, 300},
                                     {500, 150},
                                     {1000, 300},
                                     {500, 2400}}) {
    EXPECT_TRUE(MatchesOrReportsResolution(
        {.bytes = EncodeTaggedPng(ScaleToPpi(image_, ppi, ppi), tag_ppi)}, reference_))
        << ppi << " ppi tagged " << tag_ppi;
  }
}

TEST_F(ImageVariantTest, MatchesAtUntaggedResolutionWithPlausibleRidgeSpacing) {
  for (const int ppi : {350, 375, 400, 600, 650, 700}) {
    const std::string png = EncodeTaggedPng(ScaleToPpi(image_, ppi, ppi));
    EXPECT_TRUE(ppi < 700 ? ImageMatches(png)
                          : MatchesOrReportsResolution({.bytes = png}, reference_))
        << ppi;
  }
  EXPECT_EQ(reference_.second_scale, 0);
}

TEST_F(ImageVariantTest, SecondScaleIsStoredAndSymmetricWithoutFalseMatch) {
  const compare::FingerTemplate two_scale_template = compare::MakeTemplate(
      ReadPrints({.bytes = EncodeTaggedPng(ScaleToPpi(image_, 660, 660))}).at(0));
  ASSERT_EQ(two_scale_template.rescaled.size(), 1);
  EXPECT_EQ(compare::DecodeTemplate(compare::EncodeTemplate(two_scale_template)).value(),
            two_scale_template);
  EXPECT_EQ(ComputeScore(two_scale_template.print, reference_),
            ComputeScore(reference_, two_scale_template.print));
  EXPECT_GT(
      compare::FindPairedMinutiae(two_scale_template, compare::MakeTemplate(reference_)).size(),
      10);
  EXPECT_LT(ComputeScore(two_scale_template.print, ExtractReference(1)),
            score::ComputeFmrThreshold(score::kDefaultFmr));
}

TEST_F(ImageVariantTest, ComparisonCompensatesForPlausibleWrongTag) {
  const FingerprintFeatures mistagged_print =
      ReadPrints({.bytes = EncodeTaggedPng(image_, 640)}).at(0);
  ASSERT_EQ(mistagged_print.second_scale, 0);
  const double match_score = ComputeScore(mistagged_print, reference_);
  EXPECT_GT(match_score,
            ComputeScore(ReadPrints({.bytes = EncodeTaggedPng(image_)}).at(0), reference_) / 2);
  EXPECT_EQ(match_score, ComputeScore(reference_, mistagged_print));
  EXPECT_LT(ComputeScore(mistagged_print, ExtractReference(1)),
            score::ComputeFmrThreshold(score::kDefaultFmr));
}

TEST_F(ImageVariantTest, WarnsAboutImplausibleOrOverriddenResolution) {
  const auto get_warning = [](const std::string& png) {
    return ReadSample({.bytes = png})->at(0).warning;
  };
  const Image downsampled = ScaleToPpi(image_, 350, 350);
  EXPECT_THAT(get_warning(EncodeTaggedPng(downsampled)), HasSubstr("unusually fine"));
  EXPECT_EQ(get_warning(EncodeTaggedPng(downsampled, 350)), "");
  EXPECT_EQ(get_warning(EncodeTaggedPng(image_)), "");
  EXPECT_THAT(get_warning(EncodeTaggedPng(image_, 1000)), HasSubstr("read at 500"));
}

TEST(SampleTest, RejectsImagesWithoutFinger) {
  std::mt19937 random(1);
  const std::function<int(int, int)> patterns[] = {
      [](int, int) { return 255; },
      [](int, int) { return 0; },
      [&](int, int) { return random() % 256; },
      [&](int, int) { return 235 + random() % 8; },                              // Paper.
      [](int x, int y) { return 128 + 120 * std::sin(0.6 * x + 0.3 * y); },      // No minutiae.
      [](int x, int y) { return std::hypot(x - 200, 0.7 * (y - 250)) * 1.5; }};  // A smudge.
  for (const auto& pattern : patterns) {
    EXPECT_THAT(GetSampleError({.bytes = EncodeTaggedPng(RenderImage(400, 500, pattern))}),
                testing::ContainsRegex("finger|ridge|minutiae"))
        << &pattern - patterns;
  }
}

TEST(SampleTest, RejectsDegenerateDimensions) {
  std::mt19937 random(1);
  const auto get_noise = [&](int, int) { return random() % 256; };
  for (const auto& [width, height] : {std::pair(1, 1), {1, 3000}, {3000, 2}, {40, 40}}) {
    EXPECT_NE(GetSampleError({.bytes = EncodeTaggedPng(RenderImage(width, height, get_noise))}), "")
        << width;
  }
}

TEST(SampleTest, RejectsNearlyUniformImageAsBlank) {
  const Image page =
      RenderImage(1000, 1000, [](int x, int y) { return x / 5 == 9 && y < 5 ? 0 : 255; });
  EXPECT_THAT(GetSampleError({.bytes = EncodeTaggedPng(page)}), HasSubstr("blank"));
}

UnusableCause GetFirstUnusableCause(const std::string& bytes) {
  return GetUnusableCause(ReadSample({.bytes = bytes}).value().at(0).extraction.status());
}

TEST(SampleTest, CauseIsNoFingerForBlankImage) {
  EXPECT_EQ(
      GetFirstUnusableCause(EncodeTaggedPng(RenderImage(400, 500, [](int, int) { return 255; }))),
      UnusableCause::kNoFinger);
}

TEST(SampleTest, CauseIsUnreadableForTruncatedImage) {
  EXPECT_EQ(GetFirstUnusableCause("P5\n400 500\n255\nabc"), UnusableCause::kUnreadable);
}

TEST(SampleTest, CauseDoesNotDependOnMessage) {
  EXPECT_EQ(GetUnusableCause(absl::InvalidArgumentError("no finger: text only")),
            UnusableCause::kOther);
}

TEST(SampleTest, MinutiaeRecordMatchesInEveryEdition) {
  using enum formats::MinutiaeFormat;
  const FingerprintFeatures original =
      extract::ExtractPrint(GetSyntheticFinger(0).RenderImpression(1)).value().print;
  const FingerprintFeatures reference = ExtractReference(0);
  for (const MinutiaeFormat format : {kIso2005, kIso2011, kAnsi2004, kAnsi2009}) {
    EXPECT_TRUE(MatchesReference({.bytes = EncodeMinutiaeRecord({&original, 1}, format).value()},
                                 reference));
  }
}

// Returns a transaction with valid images at position codes 2 and 12 and a truncated one at 3.
std::string MakeCardWithCorruptRecord() {
  const std::string png = EncodeTaggedPng(GetSyntheticFinger(0).RenderImpression(1));
  return MakeTransaction({MakeTaggedRecord(14, {{13, "2"}, {999, png}}),
                          MakeTaggedRecord(14, {{13, "3"}, {999, png.substr(0, png.size() / 2)}}),
                          MakeTaggedRecord(14, {{13, "12"}, {999, png}})});
}

TEST(SampleTest, CorruptRecordAffectsOnlyItsFinger) {
  const std::string card = MakeCardWithCorruptRecord();
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = card})), ElementsAre(2, 6));
  EXPECT_THAT(GetSampleError({.bytes = card, .position_code = 3}), HasSubstr("truncated"));
}

TEST(SampleTest, PositionFiltersFileWithSeveralRecords) {
  const std::string card = MakeCardWithCorruptRecord();
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = card, .position_code = 6})), ElementsAre(6));
  EXPECT_THAT(GetSampleError({.bytes = card, .position_code = 9}), HasSubstr("no left-ring"));
}

TEST(SampleTest, CompactCardTemplateMatchesAtAnySpecifiedResolution) {
  const std::string png = EncodeTaggedPng(GetSyntheticFinger(0).RenderImpression(1));
  const print::FingerprintFeatures reference = ReadPrints({.bytes = png}).at(0);
  std::string card;
  for (const print::Minutia& minutia : reference.minutiae) {
    if (std::max(minutia.x, minutia.y) > 500) continue;
    card += formats::PackBigEndian({{1, minutia.x * 254 / 500},
                                    {1, minutia.y * 254 / 500},
                                    {1, static_cast<int>(minutia.type) << 6 | minutia.angle / 4}});
  }
  EXPECT_TRUE(MatchesReference({.bytes = card, .ppi = 1000, .is_compact_card = true}, reference));
}

TEST(SampleTest, PositionLabelsFileWithOneRecord) {
  const std::string png = EncodeTaggedPng(GetSyntheticFinger(0).RenderImpression(1));
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = png, .position_code = 9})), ElementsAre(9));
}

}  // namespace
}  // namespace whorl::sample
