#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

std::string MakeMixedDg3() {
  return MakeDg3(
      MakeDg3Template(0x09, MakeTlv(0x5F2E, MakeImageRecord2011(0, 500, "first"))),
      MakeDg3Template(0x16,
                      MakeTlv(0x7F2E, MakeTlv(0xA1, MakeIso39794Record(MakeTlv(0x83, "second"))))),
      MakeDg3Template(0, MakeTlv(0x7F2E, MakeImageRecord2011(6, 500, "third"))));
}

TEST(PassportDg3Test, ReadsBothRecordFormatsAndIgnoresPadding) {
  const std::string file = MakeMixedDg3() + std::string(7, '\xFF');
  std::vector<std::pair<std::string_view, int>> fingers;
  for (const ImageRecord& image : ParseFile(file).value().image_records) {
    fingers.emplace_back(image.bytes, image.position_code);
  }
  using testing::Pair;
  EXPECT_THAT(fingers,
              testing::ElementsAre(Pair("first", 2), Pair("second", 10), Pair("third", 6)));
}

TEST(PassportDg3Test, RejectsEveryTruncation) {
  const std::string file = MakeMixedDg3();
  for (size_t size = 11; size < file.size(); ++size) {
    EXPECT_THAT(GetParseError(file.substr(0, size)), HasSubstr("DG3 data is truncated")) << size;
  }
}

TEST(PassportDg3Test, ReportsDataGroupWithoutFingers) {
  EXPECT_THAT(GetParseError(
                  MakeTlv(0x63, MakeTlv(0x7F61, MakeIntegerTlv(0x02, 0)), MakeTlv(0x53, "random"))),
              HasSubstr("DG3 file contains no finger record"));
}

}  // namespace
}  // namespace whorl::formats
