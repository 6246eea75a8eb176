#include <tiffio.h>

#include <fstream>
#include <sstream>

#include "matcher/formats/image_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

struct TiffVariant {
  const char* mode = "w";  // "8" selects BigTIFF, and "b" big-endian.
  int bit_depth = 8;       // With 16, the samples use 10 bits.
  int plane_count = 1;
  int tile_side = 0;  // 0 selects strips.
  int orientation = ORIENTATION_TOPLEFT;
};

// Encodes MakeRandomPixels() at 1000 ppi with LZW and a predictor.
std::string EncodeRandomTiff(const TiffVariant& variant) {
  const std::string path = testing::TempDir() + "random.tif";
  TIFF* tiff = TIFFOpen(path.c_str(), variant.mode);
  const bool is_rgb = variant.plane_count == 3;
  for (const auto& [tag, value] : std::initializer_list<std::pair<int, int>>{
           {TIFFTAG_IMAGEWIDTH, kSide},
           {TIFFTAG_IMAGELENGTH, kSide},
           {TIFFTAG_BITSPERSAMPLE, variant.bit_depth},
           {TIFFTAG_SAMPLESPERPIXEL, variant.plane_count},
           {TIFFTAG_PLANARCONFIG, is_rgb ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
           {TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
           {TIFFTAG_ORIENTATION, variant.orientation},
           {TIFFTAG_COMPRESSION, COMPRESSION_LZW},
           {TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL}}) {
    TIFFSetField(tiff, tag, value);
  }
  TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1000.0);
  TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1000.0);
  const bool is_tiled = variant.tile_side != 0;
  const int block_side = is_tiled ? variant.tile_side : kSide;
  TIFFSetField(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block_side);
  if (is_tiled) TIFFSetField(tiff, TIFFTAG_TILEWIDTH, block_side);

  const std::vector<uint8_t> pixels = MakeRandomPixels();
  const int blocks_per_side = (kSide + block_side - 1) / block_side;
  for (int index = 0; index < variant.plane_count * blocks_per_side * blocks_per_side; ++index) {
    const int left = index % blocks_per_side * block_side;
    const int top = index / blocks_per_side % blocks_per_side * block_side;
    std::vector<uint8_t> block;
    for (int i = 0; i < block_side * block_side; ++i) {
      const int x = std::min(left + i % block_side, kSide - 1);
      const int pixel = pixels[std::min(top + i / block_side, kSide - 1) * kSide + x];
      block.push_back(variant.bit_depth == 16 ? pixel << 2 : pixel);
      if (variant.bit_depth == 16) block.push_back(pixel >> 6);
    }
    (is_tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(tiff, index, block.data(),
                                                              block.size());
  }
  TIFFClose(tiff);
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

constexpr TiffVariant kTiffVariants[] = {{.mode = "w8"},
                                         {.mode = "w8b"},
                                         {.tile_side = 32},
                                         {.tile_side = 256},
                                         {.plane_count = 3},
                                         {.mode = "wb", .bit_depth = 16},
                                         {.bit_depth = 16, .tile_side = 32}};

TEST(TiffTest, DecodesEveryLayoutExactly) {
  for (const TiffVariant& variant : kTiffVariants) {
    SCOPED_TRACE(&variant - kTiffVariants);
    const std::string tiff = EncodeRandomTiff(variant);
    ASSERT_EQ(DecodeToPixels(tiff), MakeRandomPixels());
    EXPECT_EQ(DecodeImage({.bytes = tiff})->ppi_y, 1000);
  }
}

TEST(TiffTest, RejectsCorruptPixelDataInEveryLayout) {
  for (const TiffVariant& variant : kTiffVariants) {
    const std::string tiff = EncodeRandomTiff(variant).replace(2000, 200, 200, '\xFF');
    EXPECT_THAT(GetDecodeError({.bytes = tiff}), HasSubstr("corrupt")) << &variant - kTiffVariants;
  }
}

TEST(TiffTest, AppliesOrientation) {
  std::vector<uint8_t> expected = MakeRandomPixels();
  std::ranges::reverse(expected);
  for (const int bit_depth : {8, 16}) {
    EXPECT_EQ(DecodeToPixels(
                  EncodeRandomTiff({.bit_depth = bit_depth, .orientation = ORIENTATION_BOTRIGHT})),
              expected);
  }
}

TEST(TiffTest, IgnoresInvalidOrientation) {
  for (const std::string_view mode : {"wl", "wb", "wl8", "wb8"}) {
    std::string tiff = EncodeRandomTiff({.mode = std::string(mode).c_str()});
    const size_t entry_offset = tiff.rfind(mode.contains('b') ? PackBigEndian({{4, 0x01120003}})
                                                              : PackBigEndian({{4, 0x12010300}}));
    tiff.replace(entry_offset + (mode.contains('8') ? 12 : 8), 2, 2, '\0');
    EXPECT_EQ(DecodeToPixels(tiff), MakeRandomPixels()) << mode;
  }
}

TEST(TiffTest, RejectsOversizedTile) {
  std::string tiff = EncodeRandomTiff({.mode = "wb", .tile_side = 256});
  tiff[tiff.rfind(PackBigEndian({{2, TIFFTAG_TILEWIDTH}, {2, TIFF_SHORT}, {4, 1}})) + 8] = 64;
  EXPECT_THAT(GetDecodeError({.bytes = tiff}), HasSubstr("tile of 16384 x 256"));
}

}  // namespace
}  // namespace whorl::formats
