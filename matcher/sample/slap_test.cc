#include "matcher/sample/slap.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "matcher/extract/resample.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/test_util.h"
#include "matcher/sample/test_images.h"
#include "matcher/sample/test_util.h"

namespace whorl::sample {
namespace {

using formats::kLeftSlapCode;
using formats::kRightSlapCode;
using formats::MakeTaggedRecord;
using formats::MakeTransaction;
using print::FingerprintFeatures;
using print::Image;

using enum print::FingerPosition;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

// Renders adjacent fingertips, each at its vertical offset in pixels. An offset of -1 omits the
// finger.
Image RenderSlap(const std::vector<int>& tip_offsets) {
  constexpr int kSpacing = 370;
  Image slap = RenderImage(kSpacing * tip_offsets.size() + 100, 1100, [](int, int) { return 255; });
  for (int i = 0; i < std::ssize(tip_offsets); ++i) {
    const Image finger = GetSyntheticFinger(i).RenderImpression(1);
    const auto is_inside = [](int x, int y) { return std::hypot(x / 135.0, y / 195.0) < 1; };
    for (int y = -finger.height / 2; tip_offsets[i] >= 0 && y < finger.height / 2; ++y) {
      for (int x = -finger.width / 2; x < finger.width / 2; ++x) {
        if (!is_inside(x, y)) continue;
        slap.at(235 + kSpacing * i + x, 250 + tip_offsets[i] + y) =
            finger.at(finger.width / 2 + x, finger.height / 2 + y);
      }
    }
  }
  return slap;
}

void ExpectFingersInOrder(const std::vector<FingerprintFeatures>& prints) {
  for (int i = 0; i < std::ssize(prints); ++i) {
    EXPECT_GT(ComputeScore(prints[i], ExtractReference(i)),
              score::ComputeFmrThreshold(score::kDefaultFmr))
        << i;
  }
}

TEST(SlapTest, SegmentsRightHandAtAnyRightAngleRotation) {
  Image right_slap = RenderSlap({150, 0, 100, 400});
  for (int quarter_turn_count = 0; quarter_turn_count < 4;
       ++quarter_turn_count, right_slap = extract::RotateImage(right_slap, 1)) {
    const std::vector<FingerprintFeatures> prints =
        ReadPrints({.bytes = EncodeTaggedPng(right_slap)});
    EXPECT_THAT(GetPositionCodes(prints), ElementsAre(2, 3, 4, 5)) << quarter_turn_count;
    ExpectFingersInOrder(prints);
  }
}

TEST(SlapTest, InfersLeftHandAndThumbsFromShape) {
  EXPECT_THAT(
      GetPositionCodes(ReadPrints({.bytes = EncodeTaggedPng(RenderSlap({400, 100, 0, 150}))})),
      ElementsAre(10, 9, 8, 7));
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = EncodeTaggedPng(RenderSlap({100, 120}))})),
              ElementsAre(6, 1));
}

TEST(SlapTest, InfersResolutionFromHandSize) {
  const std::string png = EncodeTaggedPng(ScaleToPpi(RenderSlap({150, 0, 100, 400}), 1000, 1000));
  const std::vector<FingerprintFeatures> prints =
      ReadPrints({.bytes = png, .position_code = kRightSlapCode});
  EXPECT_THAT(GetPositionCodes(prints), ElementsAre(2, 3, 4, 5));
  ExpectFingersInOrder(prints);
}

TEST(SlapTest, WrongHandLabelIsCorrectedWithWarning) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, 100, 400}));
  const std::vector<SampleFinger> fingers =
      ReadSample({.bytes = png, .position_code = kLeftSlapCode}).value();
  EXPECT_THAT(fingers, Each(Field(&SampleFinger::warning, HasSubstr("wrong hand"))));
  EXPECT_EQ(fingers.at(0).position, kRightIndex);
}

TEST(SlapTest, RejectsSlapLabeledAsOneFinger) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, 100, 400}));
  EXPECT_THAT(GetSampleError({.bytes = png, .position_code = 2}), HasSubstr("shows 4 fingers"));
}

TEST(SlapTest, UndeclaredMissingFingerMakesPositionsUnknown) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, -1, 400}));
  Sample sample = {.bytes = png, .position_code = kRightSlapCode};
  EXPECT_THAT(GetPositionCodes(ReadPrints(sample)), ElementsAre(0, 0, 0));
  EXPECT_THAT(ReadSample(sample)->at(0).warning, HasSubstr("3 of the 4"));
}

TEST(SlapTest, VisiblePartialFingerIsRead) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, 100, 400}));
  const std::string card =
      MakeTransaction({MakeTaggedRecord(14, {{13, "13"}, {18, "4,XX"}, {999, png}})});
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = card})), ElementsAre(2, 3, 4, 5));
}

TEST(SlapTest, DeclaredMissingFingerDeterminesOtherPositions) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, -1, 400}));
  const Sample sample = {
      .bytes = png, .position_code = kRightSlapCode, .missing_fingers = {kRightRing}};
  EXPECT_THAT(GetPositionCodes(ReadPrints(sample)), ElementsAre(2, 3, 5));
  const std::string card =
      MakeTransaction({MakeTaggedRecord(14, {{13, "13"}, {18, "4,XX"}, {999, png}})});
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = card})), ElementsAre(2, 3, 5));
}

TEST(SlapTest, VisibleFingerThatIsDeclaredMissingIsReadWithWarning) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, 100, 400}));
  const Sample sample = {
      .bytes = png, .position_code = kRightSlapCode, .missing_fingers = {kRightRing}};
  EXPECT_THAT(GetPositionCodes(ReadPrints(sample)), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(ReadSample(sample)->at(2).warning, HasSubstr("right-ring is declared missing"));
}

TEST(SlapTest, KeepsVisibleFingersIfTooManyAreDeclaredMissing) {
  const std::string png = EncodeTaggedPng(RenderSlap({150, 0, -1, 400}));
  const Sample sample = {
      .bytes = png, .position_code = kRightSlapCode, .missing_fingers = {kRightRing, kRightLittle}};
  EXPECT_THAT(GetPositionCodes(ReadPrints(sample)), ElementsAre(0, 0, 0));
  EXPECT_THAT(ReadSample(sample)->at(0).warning, HasSubstr("declared missing"));
}

}  // namespace
}  // namespace whorl::sample
