#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"
#include "matcher/formats/image_codec.h"

namespace whorl::formats {
namespace {

using enum print::FingerPosition;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(NistItlXmlTest, ReadsType4AtNativeResolution) {
  const FileContents contents =
      ParseFile(MakeXmlTransaction(MakeXmlType4Record(3, 2, "\x1C\x1D\x1E\x1F"))).value();
  const ImageRecord& image = contents.image_records.at(0);
  EXPECT_EQ(image.position_code, 3);
  EXPECT_EQ(image.resolution.y, 1000);
  EXPECT_THAT(DecodeImage(image).value().pixels, ElementsAre(0x1C, 0x1D, 0x1E, 0x1F));
}

TEST(NistItlXmlTest, ReadsType14WithMissingFingers) {
  const auto make_missing_finger = [](int position_code, std::string_view reason) {
    return MakeElement("FingerprintImageFingerMissing",
                       MakeElement("FingerPositionCode", position_code),
                       MakeElement("FingerMissingCode", reason));
  };
  const FileContents contents =
      ParseFile(
          MakeXmlTransaction(MakeXmlRecord(
              "PackageFingerprintImageRecord", 14,
              MakeElement("FingerImpressionImage", MakeElement("BinaryBase64Object", "YW\nJj"),
                          MakeElement("ImageCompressionAlgorithmText", "WSQ20"),
                          MakeElement("ImageHorizontalPixelDensityValue", 197),
                          MakeElement("ImageScaleUnitsCode", 2),
                          MakeElement("ImageVerticalPixelDensityValue", 394),
                          make_missing_finger(4, "UP"), make_missing_finger(5, "XX"),
                          MakeElement("FingerPositionCode", " 13 ")))))
          .value();
  const ImageRecord& image = contents.image_records.at(0);
  EXPECT_EQ(image.bytes, "abc");
  EXPECT_FALSE(image.raw_layout);
  EXPECT_EQ(image.position_code, 13);
  EXPECT_EQ(image.resolution.x, 500);
  EXPECT_EQ(image.resolution.y, 1000);
  EXPECT_THAT(image.missing_fingers, ElementsAre(kRightRing));
  EXPECT_THAT(image.partial_fingers, ElementsAre(kRightLittle));
}

TEST(NistItlXmlTest, ReadsNiem4ImageRecord) {
  const FileContents contents =
      ParseFile(MakeXmlTransaction(
                    MakeElement("itl:PackageFingerImpressionImageRecord",
                                MakeElement("nc:Base64BinaryObject", "YWJj"),
                                MakeElement("biom:FingerImpressionImageDetail",
                                            MakeElement("biom:ExemplarFingerPositionCode", 7)))))
          .value();
  EXPECT_EQ(contents.image_records.at(0).bytes, "abc");
  EXPECT_EQ(contents.image_records.at(0).position_code, 7);
}

TEST(NistItlXmlTest, AllMinutiaeBlocksDecodeToSameMinutia) {
  const auto make_position = [](int x, int y) {
    return MakeElement("PositionHorizontalCoordinateValue", x) +
           MakeElement("PositionVerticalCoordinateValue", y);
  };
  const std::string blocks[] = {
      MakeElement("INCITSMinutiae",
                  MakeElement("INCITSMinutia",
                              MakeElement("INCITSMinutiaLocation", make_position(864, 736),
                                          MakeElement("ImageLocationThetaAngleMeasure", 140)),
                              MakeElement("INCITSMinutiaCategoryCode", 1))),
      MakeElement("Minutiae", MakeElement("MinutiaeNISTStandard",
                                          MakeElement("MinutiaDetail", make_position(2195, 2030),
                                                      MakeElement("PositionThetaAngleMeasure", 101),
                                                      MakeElement("MinutiaCategoryCode", "A")))),
      MakeElement(
          "ExtendedFeatureSetMinutiae",
          MakeElement("FrictionRidgeImageRegionOfInterest",
                      MakeElement("ImageSegmentHorizontalOffsetMeasure", 1000),
                      MakeElement("ImageSegmentVerticalOffsetMeasure", 800)),
          MakeElement("EFSMinutia", MakeElement("ImageLocationHorizontalCoordinateMeasure", 1195),
                      MakeElement("ImageLocationVerticalCoordinateMeasure", 1069),
                      MakeElement("ImageLocationThetaAngleMeasure", 281),
                      MakeElement("EFSMinutiaCategoryCode", "E")))};
  for (const std::string& block : blocks) {
    const print::FingerprintFeatures actual =
        ParsePrints(MakeXmlTransaction(MakeXmlRecord("PackageMinutiaeRecord", 9, block),
                                       MakeXmlType4Record(8, 1, std::string(1536, 'x'))))
            .at(0);
    ExpectPrintsNear(actual, {.position = kLeftMiddle, .minutiae = {{432, 368, 200}}}, 1, 1);
    EXPECT_EQ(actual.minutiae.at(0).type, print::MinutiaType::kEnding);
  }
}

TEST(NistItlXmlTest, ErrorListsRecordTypesWithoutFingers) {
  EXPECT_THAT(GetParseError(MakeXmlTransaction(MakeXmlRecord("PackageSignatureImageRecord", 8),
                                               MakeXmlRecord("PackageIrisImageRecord", 17))),
              HasSubstr("type-1, type-8, type-17"));
}

}  // namespace
}  // namespace whorl::formats
