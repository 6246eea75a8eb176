#include "matcher/formats/nist_itl.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/parse_file.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/test_util.h"
#include "matcher/testing/real_data.h"

namespace whorl::formats {
namespace {

using print::FingerprintFeatures;
using print::kMaxMinutiae;
using print::Minutia;
using print::MinutiaType;

using enum print::FingerPosition;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

std::string MakeMixedTransaction() {
  const std::string png = EncodePng({1, 1, {7}}).value();
  return MakeTransaction({
      MakeTaggedRecord(2, {{84, "03,UP"}}),
      MakeBinaryRecord(4, 2, 2, "\x1C\x1D\x1E\x1F"),
      MakeBinaryRecord(4, 11, 2, "abcd", /*has_native_resolution=*/true),
      MakeBinaryRecord(6, 2, 2, "abcd"),
      MakeTaggedRecord(10, {{999, "a face"}}),
      MakeTaggedRecord(
          13, {{6, "2"}, {7, "1"}, {11, "NONE"}, {12, "8"}, {13, "2;3"}, {999, "\x1D\x1C"}}),
      MakeTaggedRecord(14, {{13, "9"}, {18, "9,XX;8,SR"}}),
      MakeTaggedRecord(14, {{8, "2"}, {9, "394"}, {10, "394"}, {13, "14"}, {999, "1"}, {999, png}}),
  });
}

TEST(NistItlTest, ReadsImagesAndSkipsOtherRecords) {
  const std::string file = MakeMixedTransaction();
  const std::vector<ImageRecord> image_records = ParseFile(file)->image_records;
  ASSERT_EQ(image_records.size(), 4);
  EXPECT_THAT(DecodeImage(image_records[0])->pixels, ElementsAre(0x1C, 0x1D, 0x1E, 0x1F));
  EXPECT_EQ(image_records[0].resolution.x, 500);
  EXPECT_EQ(GetSingleFingerPosition(image_records[1].position_code), kRightThumb);
  EXPECT_EQ(image_records[1].resolution.x, 1000);
  EXPECT_EQ(image_records[2].position_code, 0);
  EXPECT_THAT(DecodeImage(image_records[2])->pixels, ElementsAre(0x1D, 0x1C));
  EXPECT_THAT(image_records[3].missing_fingers, ElementsAre(kRightMiddle));
  EXPECT_THAT(image_records[3].partial_fingers, ElementsAre(kLeftRing));
  EXPECT_EQ(DecodeImage(image_records[3])->ppi_x, 1000);
}

TEST(NistItlTest, RejectsEveryTruncation) {
  const std::string file = MakeMixedTransaction();
  for (size_t size = 6; size < file.size(); ++size) {
    EXPECT_THAT(GetParseError(file.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST(NistItlTest, AllMinutiaeBlocksDecodeToSameMinutia) {
  const TestRecord image = MakeBinaryRecord(4, 8, 10, std::string(10 * 768, 'x'));
  const FingerprintFeatures expected = {.position = kLeftMiddle, .minutiae = {{432, 368, 200}}};
  const std::vector<std::pair<int, std::string>> blocks[] = {
      {{2, "1"}, {130, "1"}, {131, "1000"}, {132, "1000"}, {137, "1,864,736,140,1,50"}},
      {{2, "1"}, {12, "1,21952030101,0,A"}},
      {{2, "1"}, {23, "1,21951869281,0,A"}},
      {{2, "1"}, {300, "3000,3000,1000,800"}, {331, "1195,1069,281,E"}}};
  for (const auto& fields : blocks) {
    const FingerprintFeatures original =
        ParsePrints(MakeTransaction({MakeTaggedRecord(9, fields), image})).at(0);
    ExpectPrintsNear(original, expected, 1, 1);
    EXPECT_EQ(original.minutiae[0].type, MinutiaType::kEnding);
  }
}

TEST(NistItlTest, KeepsHighestQualityMinutiaeAndEnforcesLimit) {
  const auto make_transaction = [](int minutia_count) {
    std::string subfields;
    for (int i = 0; i < minutia_count; ++i) {
      absl::StrAppend(&subfields, i, ",", i, ",5,0,1,", i < 45 ? 9 : 90, ";");
    }
    return MakeTransaction({MakeTaggedRecord(9, {{137, subfields}})});
  };
  EXPECT_THAT(ParsePrints(make_transaction(300))[0].minutiae,
              AllOf(testing::SizeIs(kMaxMinutiae), Each(testing::Field(&Minutia::quality, 90))));
  EXPECT_THAT(GetParseError(make_transaction(kMaxRecordMinutiae + 1)),
              HasSubstr("limit of 1000 minutiae"));
}

using RealNistItlTest = matcher_testing::RealDataTest;

TEST_F(RealNistItlTest, ReferenceMinutiaeBlocksAgree) {
  const FingerprintFeatures incits =
      ParsePrints(ReadDataFile("formats/nist-itl/type-9-14-m1.an2")).at(0);
  ExpectPrintsNear(ParsePrints(ReadDataFile("formats/nist-itl/type-9-14-std.an2")).at(0), incits, 1,
                   2);
  ExpectPrintsNear(ParsePrints(ReadDataFile("formats/nist-itl/type-9-4-iafis.an2")).at(0), incits,
                   1, 2);
}

}  // namespace
}  // namespace whorl::formats
