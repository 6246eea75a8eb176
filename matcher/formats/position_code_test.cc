#include "matcher/formats/position_code.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::formats {
namespace {

TEST(PositionCodeTest, NamesRoundTrip) {
  for (const int code : {0, 1, 10, 11, 13, 14, 15, 46}) {
    EXPECT_EQ(ParsePositionCode(GetPositionCodeName(code)), code);
  }
  EXPECT_EQ(ParsePositionCode("Left Slap"), kLeftSlapCode);
  EXPECT_EQ(GetPositionCodeName(12), "plain-left-thumb");
  EXPECT_FALSE(ParsePositionCode("20"));
}

TEST(PositionCodeTest, FileStemSpecifiesPositionOnlyByName) {
  EXPECT_EQ(ParsePositionCodeFromFileStem("Left_Index"), 7);
  EXPECT_EQ(ParsePositionCodeFromFileStem("7"), 0);
}

}  // namespace
}  // namespace whorl::formats
