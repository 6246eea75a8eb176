#include <turbojpeg.h>

#include "matcher/formats/image_test_util.h"
#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

// Encodes kSide x kSide `pixels` with the parameter `mode` enabled. `predictor` is for lossless
// mode.
std::string EncodeJpeg(const std::vector<uint8_t>& pixels, TJPF format, TJPARAM mode,
                       int predictor = 1) {
  tjhandle encoder = tj3Init(TJINIT_COMPRESS);
  tj3Set(encoder, TJPARAM_QUALITY, 90);
  tj3Set(encoder, TJPARAM_SUBSAMP, format == TJPF_GRAY ? TJSAMP_GRAY : TJSAMP_444);
  tj3Set(encoder, mode, 1);
  tj3Set(encoder, TJPARAM_LOSSLESSPSV, predictor);
  uint8_t* data = nullptr;
  size_t size = 0;
  EXPECT_EQ(tj3Compress8(encoder, pixels.data(), kSide, 0, kSide, format, &data, &size), 0);
  std::string jpeg(reinterpret_cast<char*>(data), size);
  tj3Free(data);
  tj3Destroy(encoder);
  return jpeg;
}

// Like EncodeTwoToneImage, for JPEG variants that Leptonica cannot write. Enables the parameter
// `mode`.
std::string EncodeTwoToneJpeg(TJPF format, TJPARAM mode) {
  std::vector<uint8_t> pixels(kSide * kSide * tjPixelSize[format]);
  for (size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = i / tjPixelSize[format] % kSide < kSide / 2 ? 20 : 250;
  }
  return EncodeJpeg(pixels, format, mode);
}

TEST(JpegTest, ReadsLosslessAndCmykJpeg) {
  ExpectTwoToneImage(EncodeTwoToneJpeg(TJPF_GRAY, TJPARAM_LOSSLESS));
  ExpectTwoToneImage(EncodeTwoToneJpeg(TJPF_CMYK, TJPARAM_OPTIMIZE));
}

TEST(JpegTest, RejectsJpegWithTooManyScans) {
  const std::string jpeg = EncodeTwoToneJpeg(TJPF_GRAY, TJPARAM_PROGRESSIVE);
  // With its successive approximation disabled, the second scan can be repeated any number of
  // times.
  const size_t second_scan_offset = jpeg.find("\xFF\xDA", jpeg.find("\xFF\xDA") + 2);
  std::string scan = jpeg.substr(second_scan_offset,
                                 jpeg.find("\xFF\xC4", second_scan_offset) - second_scan_offset);
  scan[9] = 0;
  const auto make_jpeg = [&](int scan_count) {
    std::string bytes = jpeg.substr(0, second_scan_offset);
    for (int i = 1; i < scan_count; ++i) bytes += scan;
    return bytes + "\xFF\xD9";
  };
  EXPECT_EQ(GetDecodeError({.bytes = make_jpeg(kMaxJpegScans)}), "");
  EXPECT_THAT(GetDecodeError({.bytes = make_jpeg(kMaxJpegScans + 1)}), HasSubstr("500 scans"));
}

std::string EncodeRandomJpeg(TJPARAM mode = TJPARAM_OPTIMIZE, int predictor = 4) {
  return EncodeJpeg(MakeRandomPixels(), TJPF_GRAY, mode, predictor);
}

std::string EncodeNbisJpeg(int predictor) {
  std::string jpeg = EncodeRandomJpeg(TJPARAM_LOSSLESS, predictor);
  jpeg[jpeg.find("\xFF\xC4") + 4] = 0x10;
  return jpeg;
}

std::string InsertExif(std::string jpeg, const std::string& exif) {
  return jpeg.insert(
      2, PackBigEndian({{2, 0xFFE1}, {2, exif.size() + 8}, {4, 0x45786966}, {2, 0}}) + exif);
}

TEST(JpegTest, ReadsNbisLosslessJpegAloneAndInRecords) {
  const std::string jpeg = EncodeNbisJpeg(/*predictor=*/4);
  for (const std::string& file :
       {jpeg, MakeImageRecord2011(1, 500, jpeg),
        MakeTransaction({MakeTaggedRecord(14, {{11, "JPEGL"}, {13, "1"}, {999, jpeg}})})}) {
    EXPECT_EQ(DecodeImage(ParseFile(file).value().image_records.at(0)).value().pixels,
              MakeRandomPixels());
  }
}

TEST(JpegTest, RejectsNbisPredictorWithNonstandardRounding) {
  EXPECT_THAT(GetDecodeError({.bytes = EncodeNbisJpeg(5)}), HasSubstr("predictor 5"));
}

TEST(JpegTest, Reads12BitSamples) {
  std::vector<int16_t> samples(size_t{kSide} * kSide);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = i % kSide < kSide / 2 ? 300 : 4000;
  tjhandle encoder = tj3Init(TJINIT_COMPRESS);
  tj3Set(encoder, TJPARAM_QUALITY, 90);
  tj3Set(encoder, TJPARAM_SUBSAMP, TJSAMP_GRAY);
  uint8_t* data = nullptr;
  size_t size = 0;
  ASSERT_EQ(tj3Compress12(encoder, samples.data(), kSide, 0, kSide, TJPF_GRAY, &data, &size), 0);
  ExpectTwoToneImage({reinterpret_cast<char*>(data), size});
  tj3Free(data);
  tj3Destroy(encoder);
}

TEST(JpegTest, AppliesExifOrientationAndResolution) {
  const std::string jpeg = InsertExif(EncodeTwoToneJpeg(TJPF_GRAY, TJPARAM_OPTIMIZE),
                                      MakeExif(/*orientation=*/6, 1000, 600));
  const print::Image image = DecodeImage({.bytes = jpeg}).value();
  EXPECT_LT(image.at(kSide - 1, 0), 70);
  EXPECT_GT(image.at(0, kSide - 1), 230);
  EXPECT_EQ(image.ppi_x, 600);
  EXPECT_EQ(image.ppi_y, 1000);
}

TEST(JpegTest, ValidJfifResolutionOverridesExif) {
  for (const auto& [jfif_ppi, expected_ppi] : {std::pair(363, 363), {72, 500}}) {
    const std::string jpeg = InsertExif(
        EncodeTwoToneImage(IFF_JFIF_JPEG, 8, 0, 255,
                           [jfif_ppi](PIX* pix) { pixSetResolution(pix, jfif_ppi, jfif_ppi); }),
        MakeExif(1, 197, 197, /*unit=*/3));
    EXPECT_EQ(DecodeImage({.bytes = jpeg}).value().ppi_x, expected_ppi);
  }
}

// Returns variants of a baseline `jpeg` that cause a libjpeg warning but have the same pixels.
std::vector<std::string> MakeHarmlessVariants(const std::string& jpeg) {
  const size_t scan_offset = jpeg.find("\xFF\xDA"), end_offset = jpeg.size() - 2;
  return {std::string(jpeg).insert(scan_offset, "stray bytes"),
          std::string(jpeg).replace(jpeg.find("JFIF") + 5, 1, "\x09"),
          std::string(jpeg).replace(scan_offset + 8, 1, 1, '\0'),
          std::string(jpeg).insert(
              2, PackBigEndian({{4, 0xFFE20010}}) + "ICC_PROFILE" + PackBigEndian({{3, 9}})),
          std::string(jpeg).insert(end_offset, "0123456789abcdef"),
          std::string(jpeg).insert(end_offset, 500, '\0'),
          jpeg.substr(0, end_offset)};
}

TEST(JpegTest, ReadsIntactImageDespiteHarmlessWarning) {
  const std::string jpeg = EncodeRandomJpeg();
  for (const std::string& variant : MakeHarmlessVariants(jpeg)) {
    EXPECT_EQ(DecodeToPixels(variant), DecodeToPixels(jpeg));
  }
}

TEST(JpegTest, HarmlessWarningDoesNotHideTruncation) {
  for (const std::string& variant : MakeHarmlessVariants(EncodeRandomJpeg())) {
    const std::string prefix = variant.substr(0, variant.size() / 2);
    for (const std::string& suffix :
         {std::string(), std::string("\xFF\xD9"), std::string(9000, '\0')}) {
      EXPECT_THAT(GetDecodeError({.bytes = prefix + suffix}), HasSubstr("truncated"));
    }
  }
}

TEST(JpegTest, RejectsProgressiveImageTruncatedBetweenScans) {
  const std::string jpeg = EncodeRandomJpeg(TJPARAM_PROGRESSIVE);
  EXPECT_THAT(GetDecodeError({.bytes = jpeg.substr(0, jpeg.rfind("\xFF\xC4"))}),
              HasSubstr("truncated"));
}

TEST(JpegTest, RejectsScanThatEndsLongBeforeItsData) {
  std::string jpeg = EncodeRandomJpeg();
  jpeg.insert(jpeg.size() - 1000, jpeg.substr(jpeg.size() - 2000, 900));
  EXPECT_THAT(GetDecodeError({.bytes = jpeg}), HasSubstr("corrupt"));
}

}  // namespace
}  // namespace whorl::formats
