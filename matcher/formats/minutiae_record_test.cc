#include "matcher/formats/minutiae_record.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "matcher/formats/parse_file.h"
#include "matcher/formats/test_util.h"
#include "matcher/testing/real_data.h"

namespace whorl::formats {
namespace {

using print::Angle;
using print::FingerprintFeatures;
using print::Minutia;
using print::MinutiaType;
using print::ToFingerPosition;

using enum MinutiaeFormat;
using enum print::FingerPosition;
using testing::HasSubstr;

FingerprintFeatures MakeRandomPrint(std::mt19937& random, int minutia_count) {
  FingerprintFeatures original{
      .position = ToFingerPosition(random() % 11), .width = 400, .height = 500};
  for (int i = 0; i < minutia_count; ++i) {
    original.minutiae.push_back({.x = static_cast<int16_t>(random() % 400),
                                 .y = static_cast<int16_t>(random() % 500),
                                 .angle = static_cast<Angle>(random()),
                                 .type = static_cast<MinutiaType>(random() % 3),
                                 .quality = static_cast<uint8_t>(random() % 101)});
  }
  return original;
}

TEST(MinutiaeRecordTest, DetectsAndRoundTripsEachEdition) {
  std::mt19937 random(1);
  const std::pair<MinutiaeFormat, std::string_view> editions[] = {{kIso2005, "ISO 19794-2:2005"},
                                                                  {kIso2011, "ISO 19794-2:2011"},
                                                                  {kAnsi2004, "ANSI 378-2004"},
                                                                  {kAnsi2009, "ANSI 378-2009"}};
  // With 50 views the record exceeds 64 KiB, where the first editions' length field changes form.
  for (const int view_count : {1, 1, 2, 3, 10, 50}) {
    std::vector<FingerprintFeatures> prints(view_count);
    for (FingerprintFeatures& original : prints) {
      original = MakeRandomPrint(random, view_count == 50 ? 255 : 1 + random() % 255);
    }
    for (const auto& [format, name] : editions) {
      const std::string bytes = EncodeMinutiaeRecord(prints, format).value();
      EXPECT_EQ(ParseFile(bytes)->format, name);
      const std::vector<FingerprintFeatures> parsed_prints = ParsePrints(bytes);
      ASSERT_EQ(parsed_prints.size(), prints.size());
      for (int i = 0; i < view_count; ++i) ExpectPrintsNear(parsed_prints[i], prints[i], 0, 1);
      EXPECT_TRUE(name.starts_with("ANSI") || parsed_prints == prints);
    }
  }
}

TEST(MinutiaeRecordTest, EncodesExpectedBytes) {
  const FingerprintFeatures original = {.position = kLeftIndex,
                                        .width = 512,
                                        .height = 256,
                                        .quality = 90,
                                        .minutiae = {{100, 14, 80, MinutiaType::kEnding, 90}}};
  const auto encode_as_hex = [&](MinutiaeFormat format) {
    return absl::BytesToHexString(EncodeMinutiaeRecord({&original, 1}, format).value());
  };
  EXPECT_EQ(encode_as_hex(kIso2005),
            "464d5200203230000000002400000200010000c500c5010007005a014064000e505a0000");
  EXPECT_EQ(encode_as_hex(kAnsi2004),
            "464d52002032300000260103000000000200010000c500c5010007005a014064000e385a0000");
}

class NonconformingRecordTest : public testing::Test {
 protected:
  std::string PatchRecord(int offset, const std::string& bytes) const {
    return std::string(valid_record_).replace(offset, bytes.size(), bytes);
  }

  std::mt19937 random_{2};
  const FingerprintFeatures print_ = MakeRandomPrint(random_, 30);
  const std::string valid_record_ = EncodeMinutiaeRecord({&print_, 1}, kIso2005).value();
};

TEST_F(NonconformingRecordTest, ToleratesWrongLengthSizeResolutionAndExtendedData) {
  for (const std::string& nonconforming_record :
       {PatchRecord(8, PackBigEndian({{4, 99}})),              // Length.
        PatchRecord(14, PackBigEndian({{4, 0}})),              // No size.
        PatchRecord(18, PackBigEndian({{4, 0}})),              // No resolution.
        PatchRecord(18, PackBigEndian({{2, 500}, {2, 500}})),  // Per inch.
        PatchRecord(valid_record_.size() - 2, PackBigEndian({{2, 77}})),
        valid_record_.substr(0, valid_record_.size() - 2),
        valid_record_ + PackBigEndian({{200, 0}})}) {
    EXPECT_EQ(ParsePrints(nonconforming_record)[0].minutiae, print_.minutiae);
  }
}

TEST_F(NonconformingRecordTest, ToleratesIsoAnglesInAnsiRecord) {
  // An ANSI header with the version string and the ISO angles of the example in ANSI 378-2004.
  const std::string ansi =
      absl::StrCat(valid_record_.substr(0, 4), "020", PackBigEndian({{1, 0}, {2, 99}, {4, 1}}),
                   valid_record_.substr(12));
  EXPECT_EQ(ParsePrints(ansi)[0].minutiae, print_.minutiae);
}

TEST_F(NonconformingRecordTest, ScalesEachAxisByItsOwnResolution) {
  const FingerprintFeatures scaled_print =
      ParsePrints(PatchRecord(18, PackBigEndian({{2, 394}, {2, 197}})))[0];
  EXPECT_EQ(scaled_print.source_ppi_x, 1000);
  EXPECT_EQ(scaled_print.minutiae[0].x, (print_.minutiae[0].x + 1) / 2);
  EXPECT_EQ(scaled_print.minutiae[0].y, print_.minutiae[0].y);
}

TEST(MinutiaeRecordTest, RejectsEveryTruncation) {
  std::mt19937 random(3);
  const FingerprintFeatures prints[] = {MakeRandomPrint(random, 9), MakeRandomPrint(random, 9)};
  for (const MinutiaeFormat format : {kIso2005, kIso2011, kAnsi2004, kAnsi2009}) {
    const std::string bytes = EncodeMinutiaeRecord(prints, format).value();
    for (size_t size = 4; size < bytes.size() - 2; ++size) {
      EXPECT_THAT(GetParseError(bytes.substr(0, size)), HasSubstr("truncated")) << size;
    }
  }
}

TEST(Ansi2007Test, ReadsHeaderWithShortSensorField) {
  const print::FingerprintFeatures original{.position = print::FingerPosition::kLeftIndex,
                                            .minutiae = {{30, 40, 64}}};
  std::string record = EncodeMinutiaeRecord({&original, 1}, MinutiaeFormat::kAnsi2009).value();
  record.erase(16, 1);
  EXPECT_EQ(ParseFile(record).value().format, "ANSI 378-2007");
  ExpectPrintsNear(ParsePrints(record).at(0), original, 0, 0);
}

using RealMinutiaeRecordTest = matcher_testing::RealDataTest;

TEST_F(RealMinutiaeRecordTest, ExamplesOfAllEditionsContainSameMinutiae) {
  const std::vector<FingerprintFeatures> iso =
      ParsePrints(ReadDataFile("formats/templates/iso19794p2v2005-sample.dat"));
  ASSERT_EQ(iso.size(), 2);
  EXPECT_EQ(iso[0].minutiae[0], (Minutia{100, 14, 80, MinutiaType::kEnding, 90}));
  for (const std::string name :
       {"Appendix-B2_Example.raw", "Appendix-C2_Example.raw", "fmr.iso2005",
        "ansi378v2004-sample.dat", "ansi378v2009-sample.dat", "ansi378v2009am1-sample.dat",
        "iso19794p2v2011-sample.dat"}) {
    SCOPED_TRACE(name);
    const std::vector<FingerprintFeatures> prints =
        ParsePrints(ReadDataFile("formats/templates/" + name));
    ASSERT_EQ(prints.size(), 2);
    // These reference files have three different angles for the first finger.
    const bool has_different_angles = name.contains("2009") || name == "fmr.iso2005";
    ExpectPrintsNear(prints[0], iso[0], 0, has_different_angles ? 20 : 2);
    ExpectPrintsNear(prints[1], iso[1], 0, 2);
  }
}

}  // namespace
}  // namespace whorl::formats
