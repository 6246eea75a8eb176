#include <algorithm>

#include "matcher/formats/image_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

std::string PackLittleEndian(std::initializer_list<std::pair<int, uint64_t>> fields) {
  std::string bytes;
  for (const auto& field : fields) {
    std::string packed = PackBigEndian({field});
    std::ranges::reverse(packed);
    bytes += packed;
  }
  return bytes;
}

// `headers` are all bytes between the file header and the pixels.
std::string MakeBmpFile(const std::string& headers, const std::string& pixels) {
  const size_t pixel_offset = 14 + headers.size();
  return absl::StrCat(
      "BM", PackLittleEndian({{4, pixel_offset + pixels.size()}, {4, 0}, {4, pixel_offset}}),
      headers, pixels);
}

// Returns the header of an image of 2 x 1 pixels.
std::string MakeBmpInfoHeader(int bit_depth, int compression, int color_count = 0,
                              int header_size = 40) {
  return PackLittleEndian({{4, header_size},
                           {4, 2},
                           {4, 1},
                           {2, 1},
                           {2, bit_depth},
                           {4, compression},
                           {12, 0},
                           {4, color_count},
                           {header_size - 36, 0}});
}

TEST(BmpTest, Reads16BitPixelsWithDefaultOrExplicitMasks) {
  const auto is_black_and_white = testing::ElementsAre(0, testing::Ge(247));
  for (const int header_size : {40, 108}) {
    EXPECT_THAT(DecodeToPixels(MakeBmpFile(MakeBmpInfoHeader(16, 0, 0, header_size),
                                           PackLittleEndian({{2, 0}, {2, 0x7FFF}}))),
                is_black_and_white);
  }
  EXPECT_THAT(DecodeToPixels(MakeBmpFile(
                  MakeBmpInfoHeader(16, 3) + PackLittleEndian({{4, 0xF800}, {4, 0x7E0}, {4, 0x1F}}),
                  PackLittleEndian({{2, 0}, {2, 0xFFFF}}))),
              is_black_and_white);
}

TEST(BmpTest, ReadsRunLengthEncoding) {
  EXPECT_THAT(DecodeToPixels(MakeBmpFile(
                  MakeBmpInfoHeader(8, 1, 2) + PackLittleEndian({{4, 0x101010}, {4, 0xF0F0F0}}),
                  PackBigEndian({{2, 0x0101}, {2, 0x0100}, {2, 0}, {2, 1}}))),
              testing::ElementsAre(0xF0, 0x10));
}

TEST(BmpTest, ReadsOs2Header) {
  EXPECT_THAT(DecodeToPixels(MakeBmpFile(
                  PackLittleEndian({{4, 12}, {2, 2}, {2, 1}, {2, 1}, {2, 24}}), "aaabbb..")),
              testing::ElementsAre('a', 'b'));
}

TEST(BmpTest, IgnoresTrailingBytesAndWrongSizeFields) {
  const std::string bmp = MakeBmpFile(MakeBmpInfoHeader(24, 0), "aaabbb..");
  for (const std::string& variant :
       {bmp + "..", std::string(bmp).replace(3, 1, "\1"), std::string(bmp).replace(34, 1, "\6"),
        std::string(bmp).replace(35, 1, "\1")}) {
    EXPECT_THAT(DecodeToPixels(variant), testing::ElementsAre('a', 'b'));
  }
}

TEST(BmpTest, RejectsEmbeddedImage) {
  EXPECT_THAT(GetDecodeError({.bytes = MakeBmpFile(MakeBmpInfoHeader(0, 5),
                                                   EncodeTwoToneImage(IFF_PNG, 8, 0, 0))}),
              HasSubstr("embeds"));
}

}  // namespace
}  // namespace whorl::formats
