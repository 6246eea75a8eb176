#include "matcher/formats/wsq.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <numbers>
#include <random>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/test_util.h"
#include "matcher/formats/wsq_wavelet.h"
#include "matcher/print/plane.h"
#include "matcher/testing/real_data.h"

namespace whorl::formats {
namespace {

using print::Image;
using print::Plane;

using testing::HasSubstr;

constexpr float kSqrt2 = std::numbers::sqrt2_v<float>;
constexpr float kBinWidth = 0.1f;

WsqFilters MakeCdf97Filters() {
  return {false,
          {0.852698679f, 0.377402856f, -0.110624404f, -0.023849465f, 0.037828456f},
          {0.788485616f, -0.418092273f, -0.040689418f, 0.064538883f}};
}

// Returns the low-pass or high-pass half of each row, computed by direct convolution and
// transposed.
Plane<float> FilterRows(const Plane<float>& plane, const WsqFilters& filters, int filter_index) {
  const int row_length = plane.width;
  Plane<float> half(plane.height, (row_length + 1 - filter_index) / 2);
  for (int y = 0; y < plane.height; ++y) {
    const auto get_extended_sample = [&](int x) {
      const int even = filters.has_even_length;
      while (x < 0 || x >= row_length) x = x < 0 ? -x - even : 2 * row_length - 2 + even - x;
      return plane.at(x, y);
    };
    const std::vector<float>& taps = filter_index ? filters.high_pass : filters.low_pass;
    for (int k = 0; k < half.height; ++k) {
      for (int j = 0; j < std::ssize(taps); ++j) {
        half.at(y, k) +=
            taps[j] * (filters.has_even_length
                           ? get_extended_sample(2 * k - j) +
                                 (filter_index ? -1 : 1) * get_extended_sample(2 * k + 1 + j)
                           : get_extended_sample(2 * k + filter_index - j) +
                                 (j > 0) * get_extended_sample(2 * k + filter_index + j));
      }
    }
  }
  return half;
}

// Appends the quantized subbands to `encoded_data`, in a Huffman code with one byte per symbol.
void EncodeSubbands(const Plane<float>& plane, const WsqFilters& filters, const std::string& path,
                    std::string& encoded_data) {
  const bool is_split =
      path.size() <= 1 || path == "0000" || (path.size() <= 3 && path[0] == '0' && path[1] != '3');
  for (int child = 0; is_split && child < 4; ++child) {
    const int band = path.empty() ? child : child ^ (path.back() - '0');
    EncodeSubbands(FilterRows(FilterRows(plane, filters, band % 2), filters, band / 2), filters,
                   absl::StrCat(path, child), encoded_data);
  }
  for (size_t i = 0; !is_split && i < plane.values.size(); ++i) {
    const int value = std::lround(plane.values[i] / kBinWidth);
    const int magnitude = std::abs(value);
    if (value == 0) {
      encoded_data += i % 2 == 0 ? PackBigEndian({{1, 0}}) : PackBigEndian({{1, 104}, {1, 1}});
    } else if (magnitude <= 73) {
      encoded_data += PackBigEndian({{1, value + 179}});
    } else {
      encoded_data += PackBigEndian(
          {{1, (magnitude < 256 ? 100 : 102) + (value < 0)}, {magnitude < 256 ? 1 : 2, magnitude}});
    }
  }
}

std::string MakeSegment(int marker, std::string_view body) {
  return absl::StrCat(PackBigEndian({{1, 0xFF}, {1, marker}, {2, body.size() + 2}}), body);
}

std::string EncodeWsq(const Image& image, const WsqFilters& filters) {
  std::string transform_table;
  for (const auto* taps : {&filters.low_pass, &filters.high_pass}) {
    transform_table += PackBigEndian({{1, 2 * taps->size() - !filters.has_even_length}});
  }
  for (const auto* taps : {&filters.low_pass, &filters.high_pass}) {
    for (const float tap : *taps) {
      transform_table += PackBigEndian({{1, tap < 0}, {1, 9}, {4, std::abs(tap) * 1e9}});
    }
  }
  std::string quantization_table = PackBigEndian({{1, 1}, {2, 5}});
  for (int i = 0; i < 2 * kWsqSubbandCount; ++i) {
    quantization_table += PackBigEndian({{1, 2}, {2, 100 * kBinWidth}});
  }
  std::string huffman_table = PackBigEndian({{8, 0}, {1, 254}, {8, 0}});
  for (int symbol = 1; symbol <= 254; ++symbol) huffman_table += PackBigEndian({{1, symbol}});

  Plane<float> plane(image.width, image.height);
  for (size_t i = 0; i < image.pixels.size(); ++i) plane.values[i] = image.pixels[i] - 128;
  std::string encoded_data;
  EncodeSubbands(plane, filters, "", encoded_data);
  return absl::StrCat(
      "\xFF\xA0", MakeSegment(0xA8, "NIST_COM 3\nPPI 1000\nLOSSY 1"),
      MakeSegment(0xA4, transform_table), MakeSegment(0xA5, quantization_table),
      MakeSegment(
          0xA2,
          PackBigEndian({{2, 255}, {2, image.height}, {2, image.width}, {3, 128}, {3, 1}, {3, 0}})),
      MakeSegment(0xA6, huffman_table), MakeSegment(0xA3, PackBigEndian({{1, 0}})),
      absl::StrReplaceAll(encoded_data, {{"\xFF", std::string_view("\xFF\0", 2)}}), "\xFF\xA1");
}

Image MakeNoiseImage(int width, int height) {
  std::mt19937 random(width * height);
  Image image{.width = width, .height = height};
  for (int i = 0; i < width * height; ++i) image.pixels.push_back(random());
  return image;
}

int ComputeMaxDifference(const Image& a, const Image& b) {
  if (a.width != b.width || a.height != b.height) return 255;
  int max_difference = 0;
  for (size_t i = 0; i < a.pixels.size(); ++i) {
    max_difference = std::max(max_difference, std::abs(a.pixels[i] - b.pixels[i]));
  }
  return max_difference;
}

TEST(WsqTest, InvertsReferenceEncoderForOddAndEvenFilters) {
  const WsqFilters filter_pairs[] = {
      MakeCdf97Filters(),
      {false, {0.75f * kSqrt2, kSqrt2 / 4, -kSqrt2 / 8}, {1 / kSqrt2, -0.5f / kSqrt2}},
      {true, {1 / kSqrt2}, {-1 / kSqrt2}},
      {true, {0.75f / kSqrt2, 0.25f / kSqrt2}, {-1.5f / kSqrt2, -0.5f / kSqrt2}}};
  std::mt19937 random(1);
  for (const WsqFilters& filters : filter_pairs) {
    for (int trial = 0; trial < 10; ++trial) {
      const int width = kWsqMinSide + random() % (1 + 10 * trial);
      const Image image = MakeNoiseImage(width, kWsqMinSide + random() % (1 + 10 * trial));
      const absl::StatusOr<Image> decoded = DecodeWsq(EncodeWsq(image, filters));
      ASSERT_TRUE(decoded.ok()) << decoded.status();
      EXPECT_LE(ComputeMaxDifference(*decoded, image), 1)
          << image.width << " x " << image.height << ", " << filters.low_pass.size();
    }
  }
}

TEST(WsqTest, SubbandSizesMatchStandard) {
  const auto sizes = ComputeWsqSubbandSizes(545, 622);
  EXPECT_EQ(sizes[0], 18 * 20);
  EXPECT_EQ(sizes[35], 35 * 39);
  EXPECT_EQ(sizes[51], 136 * 155);
  EXPECT_EQ(sizes[52], 136 * 156);
  EXPECT_EQ(sizes[56], 137 * 155);
}

TEST(WsqTest, ContainerResolutionOverridesComment) {
  const std::string wsq = EncodeWsq(MakeNoiseImage(40, 40), MakeCdf97Filters());
  EXPECT_EQ(DecodeImage({.bytes = wsq})->ppi_x, 1000);
  EXPECT_EQ(DecodeImage({.bytes = wsq, .resolution = {500, 500}})->ppi_x, 500);
}

TEST(WsqTest, ToleratesTrailingDataAndMissingEndMarker) {
  const Image image = MakeNoiseImage(40, 40);
  const std::string wsq = EncodeWsq(image, MakeCdf97Filters());
  for (const std::string& suffix :
       {std::string(), MakeSegment(0xA8, "note") + "\xFF\xA1", std::string("\xFF\xA1 padding")}) {
    EXPECT_LE(
        ComputeMaxDifference(DecodeWsq(wsq.substr(0, wsq.size() - 2) + suffix).value(), image), 1);
  }
}

TEST(WsqTest, ToleratesWholePaddingByteAtEndOfBlock) {
  const Image image = MakeNoiseImage(40, 40);
  std::string wsq = EncodeWsq(image, MakeCdf97Filters());
  wsq.insert(wsq.size() - 2, PackBigEndian({{2, 0xFF00}}));
  EXPECT_LE(ComputeMaxDifference(DecodeWsq(wsq).value(), image), 1);
}

TEST(WsqTest, RejectsEveryTruncation) {
  const std::string wsq = EncodeWsq(MakeNoiseImage(32, 32), MakeCdf97Filters());
  for (size_t size = 0; size < wsq.size() - 3; ++size) {
    EXPECT_FALSE(DecodeWsq(wsq.substr(0, size)).ok()) << size;
  }
  EXPECT_THAT(DecodeWsq(wsq.substr(0, 1500)).status().message(), HasSubstr("truncated"));
}

TEST(WsqTest, RejectsInvalidFrameDimensions) {
  const auto get_error_for_side = [](int side) {
    std::string wsq = EncodeWsq(MakeNoiseImage(32, 32), MakeCdf97Filters());
    wsq.replace(wsq.find("\xFF\xA2") + 6, 4, PackBigEndian({{2, side}, {2, side}}));
    return std::string(DecodeWsq(wsq).status().message());
  };
  EXPECT_THAT(get_error_for_side(65535), HasSubstr("exceeds the limit"));
  EXPECT_THAT(get_error_for_side(6000), HasSubstr("in only"));
  EXPECT_THAT(get_error_for_side(8), HasSubstr("too small"));
}

using RealWsqTest = matcher_testing::RealDataTest;

TEST_F(RealWsqTest, ConcurrentlyDecodedFilesMatchReferenceImages) {
  std::vector<std::pair<std::filesystem::path, std::future<Image>>> decodings;
  for (const auto& entry : std::filesystem::directory_iterator(GetDataPath("formats/wsq"))) {
    if (entry.path().extension() != ".wsq") continue;
    decodings.emplace_back(entry.path(),
                           std::async(std::launch::async, [bytes = ReadDataFile(entry.path())] {
                             return DecodeWsq(bytes).value();
                           }));
  }
  ASSERT_FALSE(decodings.empty());
  for (auto& [path, decoded] : decodings) {
    const std::string png = ReadDataFile(path.replace_extension(".png"));
    EXPECT_LE(ComputeMaxDifference(decoded.get(), DecodeImage({.bytes = png}).value()), 1) << path;
  }
}

}  // namespace
}  // namespace whorl::formats
