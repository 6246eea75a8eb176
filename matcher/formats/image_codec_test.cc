#include "matcher/formats/image_codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <random>

#include "matcher/formats/image_test_util.h"
#include "matcher/formats/parse_file.h"
#include "matcher/formats/test_util.h"

namespace whorl::formats {
namespace {

using print::Image;

using testing::HasSubstr;

TEST(ImageCodecTest, DecodesEveryFormatInGrayAndColor) {
  for (const int format :
       {IFF_PNG, IFF_TIFF, IFF_TIFF_LZW, IFF_BMP, IFF_JFIF_JPEG, IFF_JP2, IFF_PNM}) {
    SCOPED_TRACE(format);
    ExpectTwoToneImage(EncodeTwoToneImage(format, 8, 20, 250));
    ExpectTwoToneImage(EncodeTwoToneImage(format, 32, 0x1020C000, 0xFFFFFF00));
  }
}

TEST(ImageCodecTest, DecodesOtherBitDepthsAndTransparency) {
  ExpectTwoToneImage(EncodeTwoToneImage(IFF_TIFF_G4, 1, 1, 0));
  ExpectTwoToneImage(EncodeTwoToneImage(IFF_PNG, 1, 1, 0));
  ExpectTwoToneImage(EncodeTwoToneImage(IFF_PNG, 4, 1, 15));
  ExpectTwoToneImage(EncodeTwoToneImage(IFF_PNG, 16, 0x10FF, 0xF000));
  ExpectTwoToneImage(
      EncodeTwoToneImage(IFF_TIFF, 16, 100, 4000));  // 12-bit values in 16-bit pixels.
  ExpectTwoToneImage(
      EncodeTwoToneImage(IFF_PNG, 32, 0x000000FF, 0, [](PIX* pix) { pixSetSpp(pix, 4); }));
  ExpectTwoToneImage(
      EncodeTwoToneImage(IFF_BMP, 32, 0, 0xFFFFFF00, [](PIX* pix) { pixSetSpp(pix, 4); }));
}

TEST(ImageCodecTest, EditorDefaultResolutionIsUnknown) {
  for (const int format : {IFF_PNG, IFF_TIFF, IFF_BMP, IFF_JFIF_JPEG}) {
    for (const auto& [tag_ppi, expected_ppi] :
         {std::pair(0, 0), {72, 0}, {96, 0}, {363, 363}, {1000, 1000}}) {
      if (format == IFF_TIFF && tag_ppi == 0) continue;  // Leptonica would write 300.
      const std::string bytes = EncodeTwoToneImage(
          format, 8, 0, 255, [tag_ppi](PIX* pix) { pixSetResolution(pix, tag_ppi, tag_ppi); });
      EXPECT_EQ(DecodeImage({.bytes = bytes})->ppi_x, expected_ppi) << format;
    }
  }
}

TEST(ImageCodecTest, EncodersRoundTripPixels) {
  const Image image = {3, 2, {0, 1, 2, 253, 254, 255}, 500, 600};
  const std::string png = EncodePng(image).value();
  const std::string pgm = EncodePgm(image);
  EXPECT_EQ(DecodeImage({.bytes = png})->pixels, image.pixels);
  EXPECT_EQ(DecodeImage({.bytes = png})->ppi_y, 600);
  EXPECT_EQ(DecodeImage({.bytes = pgm})->pixels, image.pixels);
}

TEST(ImageCodecTest, EachTiffPageIsOneRecord) {
  PIXA* pages = pixaCreate(2);
  pixaAddPix(pages, pixCreate(5, 5, 8), L_INSERT);
  pixaAddPix(pages, pixCreate(9, 5, 8), L_INSERT);
  l_uint8* data = nullptr;
  size_t size = 0;
  ASSERT_EQ(pixaWriteMemMultipageTiff(&data, &size, pages), 0);
  const std::vector<ImageRecord> image_records =
      ParseFile({reinterpret_cast<char*>(data), size})->image_records;
  ASSERT_EQ(image_records.size(), 2);
  EXPECT_EQ(DecodeImage(image_records[1])->width, 9);
  lept_free(data);
  pixaDestroy(&pages);
}

TEST(ImageCodecTest, RejectsTruncatedImage) {
  const auto add_noise = [](PIX* pix) {
    for (int i = 0; i < kSide * kSide; ++i) pixSetPixel(pix, i % kSide, i / kSide, i * i % 251);
  };
  for (const int format : {IFF_PNG, IFF_TIFF, IFF_BMP, IFF_JFIF_JPEG, IFF_JP2, IFF_PNM}) {
    const std::string bytes = EncodeTwoToneImage(format, 8, 0, 0, add_noise);
    for (const size_t size : {size_t{11}, size_t{30}, bytes.size() * 2 / 3}) {
      EXPECT_THAT(GetDecodeError({.bytes = std::string_view(bytes).substr(0, size)}),
                  HasSubstr("truncated"))
          << format << " at " << size;
    }
  }
}

TEST(ImageCodecTest, RejectsOversizedDimensionsInHeader) {
  EXPECT_THAT(GetDecodeError({.bytes = "P5\n30000 30000\n255\nabc"}),
              HasSubstr("exceeds the limit"));
  EXPECT_THAT(GetDecodeError({.bytes = "P5\n6000 6000\n255\nabc"}), HasSubstr("in only 20 bytes"));
  const std::string huge_dimensions = PackBigEndian({{4, 50'000}, {4, 50'000}});
  EXPECT_THAT(GetDecodeError(
                  {.bytes = EncodeTwoToneImage(IFF_PNG, 8, 0, 0).replace(16, 8, huge_dimensions)}),
              HasSubstr("exceeds the limit"));
  EXPECT_THAT(GetDecodeError(
                  {.bytes = EncodeTwoToneImage(IFF_BMP, 8, 0, 0).replace(18, 8, huge_dimensions)}),
              HasSubstr("exceeds the limit"));
}

TEST(ImageCodecTest, AllowsHigherCompressionRatioOnlyForBilevelImage) {
  const auto check_page_sized_png = [](int depth) {
    const std::string png = EncodeTwoToneImage(IFF_PNG, depth, 0, 0)
                                .replace(16, 8, PackBigEndian({{4, 4100}, {4, 5800}}));
    return CountPixels({.bytes = png + std::string(9000, '\0')}).status().ToString();
  };
  EXPECT_EQ(check_page_sized_png(1), "OK");
  EXPECT_THAT(check_page_sized_png(8), HasSubstr("in only"));
}

// The server's stderr is its JSON log, which libraries must not write to.
TEST(ImageCodecTest, CorruptImageWritesNothingToStderr) {
  std::mt19937 random(1);
  int rejected_count = 0;
  testing::internal::CaptureStderr();
  for (const int format : {IFF_PNG, IFF_TIFF_LZW, IFF_TIFF_ZIP, IFF_TIFF_JPEG, IFF_BMP,
                           IFF_JFIF_JPEG, IFF_JP2, IFF_PNM}) {
    const std::string valid_bytes = EncodeTwoToneImage(format, 8, 20, 250);
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = valid_bytes;
      bytes[random() % bytes.size()] ^= 1 << trial % 8;
      rejected_count += !DecodeImage({.bytes = bytes}).ok();
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(rejected_count, 100);
}

TEST(ImageCodecTest, DecodesConcurrently) {
  std::vector<std::future<void>> decodings;
  for (const int format : {IFF_PNG, IFF_TIFF_LZW, IFF_TIFF_JPEG, IFF_BMP, IFF_JFIF_JPEG, IFF_PNM}) {
    const auto decode_repeatedly = [bytes = EncodeTwoToneImage(format, 8, 20, 250)] {
      for (int trial = 0; trial < 20; ++trial) ExpectTwoToneImage(bytes);
    };
    decodings.push_back(std::async(std::launch::async, decode_repeatedly));
    decodings.push_back(std::async(std::launch::async, decode_repeatedly));
  }
}

TEST(ImageCodecTest, StartsNoThreadsAndInstallsNoSignalHandlers) {
  const auto count_threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const std::string png = EncodePng({1000, 1000, std::vector<uint8_t>(1'000'000, 128)}).value();
  DecodeToPixels(png);
  // OpenMP settings are per thread, so a thread other than the initializing one is checked.
  std::async(std::launch::async, [&] {
    const auto thread_count = count_threads();
    DecodeToPixels(png);
    EXPECT_LE(count_threads(), thread_count);
  }).get();
  struct sigaction action{};
  sigaction(SIGTERM, nullptr, &action);
  EXPECT_EQ(action.sa_handler, SIG_DFL);
}

TEST(ImageCodecTest, RawByteCountMustMatchDimensions) {
  EXPECT_EQ(DecodeImage({.bytes = "abcdef", .raw_layout = RawLayout{3, 2}})->at(0, 1), 'd');
  EXPECT_THAT(GetDecodeError({.bytes = "abcde", .raw_layout = RawLayout{3, 2}}),
              HasSubstr("require 6 bytes"));
  EXPECT_THAT(GetDecodeError({.bytes = "abcdef", .raw_layout = RawLayout{-3, -2}}),
              HasSubstr("empty"));
}

}  // namespace
}  // namespace whorl::formats
