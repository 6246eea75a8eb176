#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <leptonica/allheaders.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/test_util.h"

// Image builders and assertions for the tests of the image codecs.

namespace whorl::formats {

inline constexpr int kSide = 67;  // Odd, so that rows are padded.

// Encodes an image with the value `ink` in its left half and `paper` in its right half.
inline std::string EncodeTwoToneImage(
    int format, int depth, l_uint32 ink, l_uint32 paper,
    const std::function<void(PIX*)>& modify_image = [](PIX*) {}) {
  PIX* pix = pixCreate(kSide, kSide, depth);
  for (int i = 0; i < kSide * kSide; ++i) {
    pixSetPixel(pix, i % kSide, i / kSide, i % kSide < kSide / 2 ? ink : paper);
  }
  modify_image(pix);
  l_uint8* data = nullptr;
  size_t size = 0;
  EXPECT_EQ(pixWriteMem(&data, &size, pix, format), 0);
  std::string bytes(reinterpret_cast<char*>(data), size);
  lept_free(data);
  pixDestroy(&pix);
  return bytes;
}

inline void ExpectTwoToneImage(const std::string& bytes) {
  const absl::StatusOr<print::Image> image = DecodeImage({.bytes = bytes});
  ASSERT_TRUE(image.ok()) << image.status();
  ASSERT_EQ(image->pixels.size(), kSide * kSide);
  EXPECT_LT(image->at(1, kSide - 1), 70);
  EXPECT_GT(image->at(kSide - 1, 1), 230);
}

inline std::string GetDecodeError(const ImageRecord& record) {
  return std::string(DecodeImage(record).status().message());
}

// Returns kSide x kSide seeded random pixels, of which the first is 255.
inline std::vector<uint8_t> MakeRandomPixels() {
  std::mt19937 random(1);
  std::vector<uint8_t> pixels(size_t{kSide} * kSide);
  for (uint8_t& pixel : pixels) pixel = random();
  pixels[0] = 255;
  return pixels;
}

// Returns the decoded pixels of `bytes`. On an error, fails the test and returns no pixels.
inline std::vector<uint8_t> DecodeToPixels(std::string_view bytes) {
  const absl::StatusOr<print::Image> image = DecodeImage({.bytes = bytes});
  EXPECT_TRUE(image.ok()) << image.status();
  return image.ok() ? image->pixels : std::vector<uint8_t>();
}

// Returns an EXIF structure with an orientation and a resolution per inch (`unit` 2) or centimeter
// (3).
inline std::string MakeExif(int orientation, int x_density, int y_density, int unit = 2) {
  return absl::StrCat(
      "MM", PackBigEndian({{2, 42}, {4, 8}, {2, 4}}),
      PackBigEndian({{2, 274}, {2, 3}, {4, 1}, {2, orientation}, {2, 0}}),
      PackBigEndian({{2, 282}, {2, 5}, {4, 1}, {4, 62}, {2, 283}, {2, 5}, {4, 1}, {4, 70}}),
      PackBigEndian({{2, 296}, {2, 3}, {4, 1}, {2, unit}, {2, 0}, {4, 0}}),
      PackBigEndian({{4, 10 * x_density}, {4, 10}, {4, y_density}, {4, 1}}));
}

}  // namespace whorl::formats
