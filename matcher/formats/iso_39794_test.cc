#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"
#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

TEST(Iso39794Test, ReadsMetadataAndSkipsUnknownFields) {
  const std::string file = MakeIso39794Record(
      MakeTlv(0xA0, MakeIntegerTlv(0x80, 14)), MakeTlv(0x83, "image"),
      MakeTlv(0xA7, MakeIntegerTlv(0x80, 394), MakeIntegerTlv(0x81, 1)),
      MakeTlv(0xAD, MakeTlv(0x30, MakeTlv(0xA0, MakeIntegerTlv(0x80, 9)))), MakeTlv(0xBF20, "?"));
  const ImageRecord image = ParseFile(file).value().image_records.at(0);
  EXPECT_EQ(image.bytes, "image");
  EXPECT_EQ(image.position_code, 14);
  EXPECT_EQ(image.resolution.y, 1000);
  EXPECT_THAT(image.missing_fingers, testing::ElementsAre(print::FingerPosition::kLeftRing));
}

TEST(Iso39794Test, ReadsFallbackCodeOfExtensionBlock) {
  const std::string file = MakeIso39794Record(MakeTlv(0xA0, MakeTlv(0xA1, MakeIntegerTlv(0x80, 7))),
                                              MakeTlv(0x83, "image"));
  EXPECT_EQ(ParseFile(file).value().image_records.at(0).position_code, 7);
}

TEST(Iso39794Test, EnforcesObjectLimit) {
  EXPECT_THAT(GetParseError(MakeIso39794Record(std::string(2 * (kMaxTlvObjects + 1), '\0'))),
              testing::HasSubstr("limit of 256 objects"));
}

}  // namespace
}  // namespace whorl::formats
