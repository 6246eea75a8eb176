#include "matcher/formats/image_record.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/parse_file.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/test_util.h"

namespace whorl::formats {
namespace {

using print::Image;

using enum print::FingerPosition;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ImageRecordTest, ReadsIso2005AndAnsi381WithViewsAndPackedPixels) {
  const std::string image =
      PackBigEndian({{4, 16}, {1, 7}, {4, 0}, {2, 2}, {2, 2}, {1, 0}, {2, 0x0F5A}});
  for (const int product_id_bytes : {0, 4}) {
    const std::string file = absl::StrCat(
        std::string_view("FIR\0"
                         "010\0",
                         8),
        PackBigEndian({{6, 64 + product_id_bytes}, {4 + product_id_bytes, 0}}),
        PackBigEndian({{1, 1}, {1, 2}, {4, 0}, {2, 197}, {2, 197}, {1, 4}, {1, 1}, {2, 0}}), image,
        image);
    const FileContents contents = ParseFile(file).value();
    ASSERT_EQ(contents.image_records.size(), 2);
    EXPECT_EQ(contents.image_records[1].position_code, 7);
    const Image decoded = DecodeImage(contents.image_records[1]).value();
    EXPECT_THAT(decoded.pixels, ElementsAre(0, 255, 85, 170));
    EXPECT_EQ(decoded.ppi_x, 500);
  }
}

TEST(ImageRecordTest, ReadsIso2011WithMissingFingersAndRecordResolution) {
  const std::string png = EncodePng({2, 1, {10, 20}, 1000, 1000}).value();
  const std::string file = MakeImageRecord2011(
      kLeftSlapCode, 500, png,
      PackBigEndian({{2, 3}, {2, 6}, {2, 0}, {2, 2}, {2, 7}, {1, 1}, {1, 9}, {1, 1}}));
  const ImageRecord record = ParseFile(file)->image_records.at(0);
  EXPECT_EQ(record.position_code, kLeftSlapCode);
  EXPECT_THAT(record.missing_fingers, ElementsAre(kLeftRing));
  EXPECT_EQ(DecodeImage(record)->ppi_x, 500);
  EXPECT_THAT(GetParseError(file.substr(0, file.size() - 20)), HasSubstr("truncated"));
}

TEST(ImageRecordTest, UsesImageTagIfRecordResolutionIsEditorDefault) {
  const std::string png = EncodePng({2, 1, {10, 20}, 1000, 1000}).value();
  const std::string file = MakeImageRecord2011(0, 96, png);
  EXPECT_EQ(DecodeImage(ParseFile(file)->image_records[0])->ppi_x, 1000);
}

}  // namespace
}  // namespace whorl::formats
