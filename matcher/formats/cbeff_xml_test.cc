#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/minutiae_record.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

TEST(CbeffXmlTest, ReadsFingersAndSkipsOtherEntries) {
  const std::string image = "\xFF\xFF\xFE\xFB\xEF\xBE!";
  const std::string record = MakeImageRecord2011(2, 1000, image);
  const FileContents contents =
      ParseFile(MakeElement(
                    "BIR", MakeBir("Face", "", "not base64!"), MakeBir("Finger", "Left Thumb", ""),
                    MakeBir("Finger", "Left RingFinger", "\n " + absl::Base64Escape(record) + "\n"),
                    MakeElement("BIR", MakeBir("", "", absl::WebSafeBase64Escape(record))),
                    MakeBir("Finger", "Right Thumb", absl::Base64Escape(image))))
          .value();
  EXPECT_THAT(contents.image_records, testing::Each(testing::Field(&ImageRecord::bytes, image)));
  ASSERT_EQ(contents.record_count(), 3);
  EXPECT_EQ(contents.image_records[0].position_code, 9);
  EXPECT_EQ(contents.image_records[0].resolution.x, 1000);
  EXPECT_EQ(contents.image_records[1].position_code, 2);
  EXPECT_EQ(contents.image_records[2].position_code, 1);
}

TEST(CbeffXmlTest, SubtypeDoesNotOverrideSlapPosition) {
  const std::string block = absl::Base64Escape(MakeImageRecord2011(13, 500, "image"));
  EXPECT_EQ(ParseFile(MakeBir("Finger", "Right IndexFinger", block))
                .value()
                .image_records.at(0)
                .position_code,
            13);
}

TEST(CbeffXmlTest, ReadsMinutiaeRecords) {
  const print::FingerprintFeatures original{.position = print::FingerPosition::kLeftIndex,
                                            .minutiae = {{30, 40, 50}}};
  const std::string record = EncodeMinutiaeRecord({&original, 1}, MinutiaeFormat::kIso2011).value();
  ExpectPrintsNear(ParsePrints(MakeBir("Finger", "", absl::Base64Escape(record))).at(0), original,
                   0, 0);
}

TEST(CbeffXmlTest, ErrorsStateTheCause) {
  EXPECT_THAT(GetParseError(MakeBir("Iris", "Left", "AAAA")), HasSubstr("no finger record"));
  EXPECT_THAT(GetParseError(MakeBir("Finger", "", "A?AA")), HasSubstr("not valid base64"));
  EXPECT_THAT(GetParseError(MakeBir("Finger", "", "RklSADAyMAAA")),
              HasSubstr("block 1: the ISO 19794-4 data is truncated"));
  EXPECT_THAT(
      GetParseError("<BIR><BDBInfo><Encryption>true</Encryption></BDBInfo><BDB>AAAA</BDB></BIR>"),
      HasSubstr("encrypted"));
  std::string entries;
  for (int i = 0; i <= kMaxSampleFingers; ++i) entries += MakeBir("Finger", "", "AAAA");
  EXPECT_THAT(GetParseError(MakeElement("BIR", entries)), HasSubstr("limit of 64 fingers"));
}

}  // namespace
}  // namespace whorl::formats
