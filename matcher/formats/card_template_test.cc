#include "matcher/formats/card_template.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

TEST(CardTemplateTest, ConvertsUnitsWithAndWithoutDataObject) {
  const std::string minutiae = "\x33\x66\x50";
  for (const std::string& bytes :
       {minutiae, MakeTlv(0x5F2E, minutiae), MakeTlv(0x7F2E, MakeTlv(0x81, minutiae))}) {
    EXPECT_THAT(ParseCompactCardTemplate(bytes).value().minutiae_records.at(0).minutiae,
                testing::ElementsAre(print::Minutia{100, 201, 64, print::MinutiaType::kEnding}));
  }
}

TEST(CardTemplateTest, UnwrapsOnlyTheSortedCoordinate) {
  std::string bytes;
  for (int i = 0; i < 16; ++i) bytes += PackBigEndian({{1, i % 2 * 254}, {1, 20 * i}, {1, 0}});
  const print::Minutia last_minutia =
      ParseCompactCardTemplate(bytes).value().minutiae_records.at(0).minutiae.back();
  EXPECT_EQ(last_minutia.x, 500);
  EXPECT_EQ(last_minutia.y, 591);  // 30 mm.
}

TEST(CardTemplateTest, ErrorsStateTheCause) {
  EXPECT_THAT(ParseCompactCardTemplate("abcd").status().message(), HasSubstr("got 4 bytes"));
  EXPECT_THAT(ParseCompactCardTemplate(std::string(768, 'a')).status().message(),
              HasSubstr("1 to 255 minutiae"));
  EXPECT_THAT(ParseCompactCardTemplate("abcde\xC0").status().message(),
              HasSubstr("minutia 2 has the undefined type 3"));
}

}  // namespace
}  // namespace whorl::formats
