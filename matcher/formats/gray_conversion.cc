#include "matcher/formats/gray_conversion.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

namespace whorl::formats {
namespace {

using print::Image;

constexpr double kMaxUniformGrayVariance = 4;
// Allows a gamma curve between the gray level and its copy in the alpha channel.
constexpr double kMinAlphaCopyCorrelation = 0.9;

// Weighted first and second moments of (gray, alpha) pairs.
struct GrayAlphaMoments {
  double gray_variance = 0;
  double alpha_variance = 0;
  double covariance = 0;
};

// Weights each pixel by `get_weight` of its alpha, from 0 to 255.
GrayAlphaMoments ComputeMoments(std::span<const uint8_t> gray, std::span<const uint8_t> alpha,
                                const auto& get_weight) {
  int64_t weight_sum = 0, gray_sum = 0, alpha_sum = 0;
  int64_t gray_square_sum = 0, alpha_square_sum = 0, product_sum = 0;
  for (size_t i = 0; i < gray.size(); ++i) {
    const int64_t weight = get_weight(alpha[i]);
    weight_sum += weight;
    gray_sum += weight * gray[i];
    alpha_sum += weight * alpha[i];
    gray_square_sum += weight * gray[i] * gray[i];
    alpha_square_sum += weight * alpha[i] * alpha[i];
    product_sum += weight * gray[i] * alpha[i];
  }
  const double total_weight = std::max<int64_t>(weight_sum, 1);
  const double gray_mean = gray_sum / total_weight, alpha_mean = alpha_sum / total_weight;
  return {gray_square_sum / total_weight - gray_mean * gray_mean,
          alpha_square_sum / total_weight - alpha_mean * alpha_mean,
          product_sum / total_weight - gray_mean * alpha_mean};
}

// Considers only translucent pixels, because a mask also correlates with the black that it hides.
bool IsAlphaCopyOfGray(std::span<const uint8_t> gray, std::span<const uint8_t> alpha) {
  const GrayAlphaMoments moments =
      ComputeMoments(gray, alpha, [](uint8_t value) { return value != 0 && value != 255; });
  return moments.gray_variance > kMaxUniformGrayVariance &&
         std::abs(moments.covariance) >
             kMinAlphaCopyCorrelation *
                 std::sqrt(moments.gray_variance * std::max(moments.alpha_variance, 1.0));
}

}  // namespace

int ComputeDepthShift(uint32_t max_sample) {
  return std::max<int>(std::bit_width(max_sample), 8) - 8;
}

std::vector<uint8_t> ReduceTo8Bits(std::span<const uint16_t> samples) {
  const int shift = ComputeDepthShift(std::ranges::max(samples));
  std::vector<uint8_t> pixels(samples.size());
  std::ranges::transform(samples, pixels.begin(), [=](int sample) { return sample >> shift; });
  return pixels;
}

void MergeAlpha(std::span<const uint8_t> alpha, std::span<uint8_t> gray) {
  const bool is_alpha_constant =
      std::ranges::adjacent_find(alpha, std::not_equal_to()) == alpha.end();
  if (is_alpha_constant || IsAlphaCopyOfGray(gray, alpha)) return;
  if (ComputeMoments(gray, alpha, std::identity()).gray_variance <= kMaxUniformGrayVariance) {
    std::ranges::fill(gray, 0);
  }
  for (size_t i = 0; i < gray.size(); ++i) gray[i] = 255 - ((255 - gray[i]) * alpha[i] + 127) / 255;
}

Image ApplyOrientation(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  // The stored image's axes that are traversed backward.
  const bool reverses_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverses_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const uint8_t* origin =
      &image.at(reverses_x ? image.width - 1 : 0, reverses_y ? image.height - 1 : 0);
  ptrdiff_t x_stride = reverses_x ? -1 : 1;
  ptrdiff_t y_stride = reverses_y ? -image.width : image.width;
  if (orientation >= 5) {
    std::swap(x_stride, y_stride);
    std::swap(image.width, image.height);
    std::swap(image.ppi_x, image.ppi_y);
  }
  std::vector<uint8_t> pixels(image.pixels.size());
  auto output = pixels.begin();
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) *output++ = origin[y * y_stride + x * x_stride];
  }
  image.pixels = std::move(pixels);
  return image;
}

}  // namespace whorl::formats
