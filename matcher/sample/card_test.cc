#include "matcher/sample/card.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "matcher/formats/position_code.h"
#include "matcher/sample/test_images.h"
#include "matcher/sample/test_util.h"

namespace whorl::sample {
namespace {

using print::Image;
using testing::ElementsAre;
using testing::HasSubstr;

// Draws an ellipse of `finger` with the given radii, centered at (`center_x`, `center_y`).
void DrawCardPrint(const Image& finger, int center_x, int center_y, double radius_x,
                   double radius_y, Image& card) {
  for (int y = -finger.height / 2; y < finger.height / 2; ++y) {
    for (int x = -finger.width / 2; x < finger.width / 2; ++x) {
      if (std::hypot(x / radius_x, y / radius_y) >= 1) continue;
      card.at(center_x + x, center_y + y) = finger.at(finger.width / 2 + x, finger.height / 2 + y);
    }
  }
}

// Renders an 8 x 8 inch card at 500 ppi. Position code `i` shows synthetic finger `i` % 4, except
// that the box of `empty_code` is empty.
Image RenderCard(int empty_code = 0) {
  static const std::array fingers = {
      GetSyntheticFinger(0).RenderImpression(1), GetSyntheticFinger(1).RenderImpression(1),
      GetSyntheticFinger(2).RenderImpression(1), GetSyntheticFinger(3).RenderImpression(1)};
  Image card = RenderImage(4000, 4000, [](int x, int y) {
    return y >= 1500 && y < 3004 && (x % 800 < 4 || y % 750 < 4) ? 0 : 255;
  });
  for (int code = 1; code <= print::kFingerCount; ++code) {
    if (code == empty_code) continue;
    DrawCardPrint(fingers[code % 4], 340 + (code - 1) % 5 * 800 + code % 3 * 60,
                  1850 + (code - 1) / 5 * 750 + code % 2 * 50, 300, 300, card);
  }
  constexpr int kTipOffsets[] = {150, 0, 100, 400};  // From the index finger to the little finger.
  for (int i = 0; i < 4; ++i) {
    DrawCardPrint(fingers[(7 + i) % 4], 1350 - 370 * i, 3300 + kTipOffsets[i], 135, 195, card);
    DrawCardPrint(fingers[(2 + i) % 4], 2650 + 370 * i, 3300 + kTipOffsets[i], 135, 195, card);
  }
  DrawCardPrint(fingers[6 % 4], 1800, 3600, 150, 210, card);
  DrawCardPrint(fingers[1], 2200, 3600, 150, 210, card);
  return card;
}

Image CropCardRows(const Image& card, int top, int bottom) {
  return RenderImage(card.width, bottom - top, [&](int x, int y) { return card.at(x, top + y); });
}

// Returns the position codes of the usable fingers, and expects each to match its reference.
std::vector<int> ReadCardPositions(const Image& card, int position_code = 0) {
  static const std::array references = {ExtractReference(0), ExtractReference(1),
                                        ExtractReference(2), ExtractReference(3)};
  std::vector<int> codes;
  for (const SampleFinger& finger : ExtractCard(card, position_code, {})) {
    if (!finger.extraction.ok()) continue;
    const int code = codes.emplace_back(static_cast<int>(finger.position));
    EXPECT_GT(ComputeScore(finger.extraction->print, references[code % 4]),
              score::ComputeFmrThreshold(score::kDefaultFmr))
        << code;
  }
  return codes;
}

TEST(CardTest, SplitsWholeCardAtAnyRightAngleRotation) {
  const Image card = RenderCard();
  for (int quarter_turn_count = 0; quarter_turn_count < 4; ++quarter_turn_count) {
    EXPECT_THAT(ReadCardPositions(extract::RotateImage(card, quarter_turn_count)),
                ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
        << quarter_turn_count;
  }
}

TEST(CardTest, InfersResolutionFromBoxPitch) {
  EXPECT_THAT(ReadCardPositions(ScaleToPpi(CropCardRows(RenderCard(), 1500, 3000), 600, 600)),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

TEST(CardTest, EmptyBoxDoesNotShiftPositions) {
  EXPECT_THAT(ReadCardPositions(RenderCard(/*empty_code=*/6)),
              ElementsAre(1, 2, 3, 4, 5, 7, 8, 9, 10));
}

TEST(CardTest, PositionSelectsFinger) {
  EXPECT_THAT(ReadCardPositions(RenderCard(), 7), ElementsAre(7));
}

TEST(CardTest, LabelIdentifiesHandOfSingleRow) {
  EXPECT_THAT(ReadCardPositions(CropCardRows(RenderCard(), 2250, 3000), formats::kLeftSlapCode),
              ElementsAre(6, 7, 8, 9, 10));
}

TEST(CardTest, UnlabeledSingleRowHasUnknownPositions) {
  const std::string png = EncodeTaggedPng(CropCardRows(RenderCard(), 1500, 2250));
  EXPECT_THAT(GetPositionCodes(ReadPrints({.bytes = png})), ElementsAre(0, 0, 0, 0, 0));
  EXPECT_THAT(ReadSample({.bytes = png})->at(0).warning, HasSubstr("single card row"));
}

TEST(CardTest, SplitsPlainRowAtAnyRightAngleRotation) {
  const Image row = CropCardRows(RenderCard(), 3000, 4000);
  for (int quarter_turn_count = 0; quarter_turn_count < 4; ++quarter_turn_count) {
    EXPECT_THAT(ReadCardPositions(extract::RotateImage(row, quarter_turn_count)),
                ElementsAre(10, 9, 8, 7, 6, 1, 2, 3, 4, 5))
        << quarter_turn_count;
  }
}

TEST(CardTest, RolledRowAbovePlainRowIsLeftHand) {
  EXPECT_THAT(ReadCardPositions(CropCardRows(RenderCard(), 2250, 4000)),
              ElementsAre(6, 7, 8, 9, 10, 10, 9, 8, 7, 6, 1, 2, 3, 4, 5));
}

TEST(CardTest, SlapOnLargePageIsNotCard) {
  const Image card = RenderCard();
  const Image page = RenderImage(
      4000, 4000, [&](int x, int y) { return x > 2400 && y > 3010 ? card.at(x, y) : 255; });
  EXPECT_TRUE(ExtractCard(page, 0, {}).empty());
}

}  // namespace
}  // namespace whorl::sample
