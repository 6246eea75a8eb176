#include <libdeflate.h>
#include <png.h>

#include "matcher/formats/image_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

std::string MakePngChunk(std::string_view type, std::string_view body) {
  const std::string type_and_body = absl::StrCat(type, body);
  return PackBigEndian({{4, body.size()}}) + type_and_body +
         PackBigEndian({{4, libdeflate_crc32(0, type_and_body.data(), type_and_body.size())}});
}

// Builds an 8-bit gray PNG with two IDAT chunks from already filtered `rows`.
std::string MakeGrayPng(int width, int height, std::string_view rows) {
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(1);
  std::string compressed(libdeflate_zlib_compress_bound(compressor, rows.size()), '\0');
  compressed.resize(libdeflate_zlib_compress(compressor, rows.data(), rows.size(),
                                             compressed.data(), compressed.size()));
  libdeflate_free_compressor(compressor);
  return absl::StrCat(
      "\x89PNG\r\n\x1A\n",
      MakePngChunk("IHDR", PackBigEndian({{4, width}, {4, height}, {1, 8}, {4, 0}})),
      MakePngChunk("IDAT", compressed.substr(0, 5)), MakePngChunk("IDAT", compressed.substr(5)),
      MakePngChunk("IEND", ""));
}

TEST(PngTest, EveryPngFilterMatchesLibpng) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int width = 1 + random() % 70, height = 1 + random() % 30;
    const int value_range = trial % 2 == 0 ? 256 : 3;  // Small differences cause Paeth ties.
    std::string rows;
    for (int i = 0; i < height * (width + 1); ++i) {
      rows.push_back(random() % (i % (width + 1) ? value_range : 5));
    }
    const std::string png = MakeGrayPng(width, height, rows);
    png_image reader{.version = PNG_IMAGE_VERSION};
    std::vector<uint8_t> expected(width * height);
    ASSERT_TRUE(png_image_begin_read_from_memory(&reader, png.data(), png.size()) &&
                png_image_finish_read(&reader, nullptr, expected.data(), 0, nullptr));
    ASSERT_EQ(DecodeImage({.bytes = png}).value().pixels, expected) << trial;
  }
}

TEST(PngTest, RejectsPngWithInvalidFilterOrMissingRows) {
  EXPECT_THAT(GetDecodeError({.bytes = MakeGrayPng(2, 1, "\5ab")}), HasSubstr("filter"));
  EXPECT_THAT(GetDecodeError({.bytes = MakeGrayPng(2, 2, "\1ab")}),
              HasSubstr("Not enough image data"));
}

TEST(PngTest, IgnoresPngTextAndGammaChunks) {
  for (const int depth : {4, 8}) {
    const std::string png = EncodeTwoToneImage(IFF_PNG, depth, 3, 12);
    std::string annotated = png;
    annotated.insert(
        33, MakePngChunk("zTXt", "abc") + MakePngChunk("gAMA", PackBigEndian({{4, 100'000}})));
    EXPECT_EQ(DecodeImage({.bytes = annotated}).value().pixels,
              DecodeImage({.bytes = png})->pixels);
  }
}

TEST(PngTest, KeepsAllBitsOf10BitSamplesIn16) {
  const std::vector<uint8_t> expected = MakeRandomPixels();
  const auto set_pixels = [&](PIX* pix) {
    for (int i = 0; i < kSide * kSide; ++i) pixSetPixel(pix, i % kSide, i / kSide, 4 * expected[i]);
  };
  EXPECT_EQ(DecodeToPixels(EncodeTwoToneImage(IFF_PNG, 16, 0, 0, set_pixels)), expected);
}

TEST(PngTest, ReadsRidgesFromAlphaChannel) {
  ExpectTwoToneImage(
      EncodeTwoToneImage(IFF_PNG, 32, 0xFFFFFFFF, 0xFFFFFF00, [](PIX* pix) { pixSetSpp(pix, 4); }));
}

TEST(PngTest, AppliesExifChunk) {
  std::string png = MakeGrayPng(2, 1, std::string_view("\0ab", 3));
  png.insert(33, MakePngChunk("eXIf", MakeExif(/*orientation=*/2, 1000, 1000)));
  EXPECT_THAT(DecodeToPixels(png), testing::ElementsAre('b', 'a'));
  EXPECT_EQ(DecodeImage({.bytes = png}).value().ppi_x, 1000);
}

}  // namespace
}  // namespace whorl::formats
