#include "matcher/formats/parse_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/limits.h"
#include "matcher/formats/test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

TEST(ParseFileTest, FileErrorsStateTheCause) {
  EXPECT_THAT(GetParseError(""), HasSubstr("empty"));
  EXPECT_THAT(GetParseError("SDK1 a vendor's template"), HasSubstr("ISO 19794-2"));
  EXPECT_THAT(GetParseError("BMW parts, P1 and P2"), HasSubstr("unknown format"));
  EXPECT_THAT(GetParseError("Rk1SACAyMAA="), HasSubstr("base64"));
  EXPECT_THAT(GetParseError(std::string(kMaxSampleBytes + 1, 'x')), HasSubstr("64 MiB"));
}

TEST(ParseFileTest, TransactionErrorsStateTheCause) {
  EXPECT_THAT(GetParseError(MakeTransaction({MakeBinaryRecord(3, 2, 2, "abcd")})),
              HasSubstr("type-3 (obsolete"));
  EXPECT_THAT(GetParseError(MakeTransaction({MakeTaggedRecord(9, {{137, "1,x,5,0"}})})),
              HasSubstr("9.137"));
  EXPECT_THAT(GetParseError(MakeTransaction(
                  std::vector(kMaxSampleFingers + 1, MakeBinaryRecord(4, 2, 1, "a")))),
              HasSubstr("limit of 64 fingers"));
}

TEST(ParseFileTest, RawLayoutInFileNameMustMatchByteCount) {
  EXPECT_EQ(ParseRawLayoutFromFileName("a_1-30x20.gray", 600).value_or(RawLayout{}).width, 30);
  EXPECT_FALSE(ParseRawLayoutFromFileName("a_1-30x20.png", 599));
}

}  // namespace
}  // namespace whorl::formats
