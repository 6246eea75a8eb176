#include "matcher/print/finger_position.h"

#include <gtest/gtest.h>

namespace whorl::print {
namespace {

TEST(FingerPositionTest, ParsingIgnoresCaseAndSeparator) {
  EXPECT_EQ(ParseFingerPosition("Right_Index"), FingerPosition::kRightIndex);
}

TEST(FingerPositionTest, ParsingRejectsUnknownName) {
  EXPECT_EQ(ParseFingerPosition("elbow"), std::nullopt);
}

TEST(FingerPositionTest, NamesRoundTrip) {
  for (int code = 0; code <= kFingerCount; ++code) {
    const FingerPosition position = ToFingerPosition(code);
    EXPECT_EQ(ParseFingerPosition(GetFingerPositionName(position)), position);
  }
}

TEST(FingerPositionTest, MirroringSwapsHandsAndIsItsOwnInverse) {
  EXPECT_EQ(MirrorFingerPosition(FingerPosition::kRightLittle), FingerPosition::kLeftLittle);
  for (int code = 0; code <= kFingerCount; ++code) {
    const FingerPosition position = ToFingerPosition(code);
    EXPECT_EQ(MirrorFingerPosition(MirrorFingerPosition(position)), position);
  }
}

}  // namespace
}  // namespace whorl::print
