#include "matcher/tools/scanner/degrade.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <random>
#include <span>
#include <vector>

#include "matcher/print/plane.h"
#include "matcher/tools/scanner/image_util.h"
#include "matcher/tools/scanner/spectrum.h"

namespace whorl::scanner {
namespace {

using print::Image;
using print::Plane;

constexpr float kRolloffExponent = 1.65F;  // Gamma of eq. 2.7.
constexpr float kSignalGrayLevels = 247;
// The barrel coefficient k per unit of `Degradation::distortion`. The thesis gives no formula; with
// this value a ruling passes IAFIS at 1.5% but not 2%, and PIV at 2.5% but not 3%, as in
// section 2.4.3.
constexpr float kBarrelStrength = 0.65F;

uint8_t RoundToGrayLevel(float value) { return std::clamp(value + 0.5F, 0.0F, 255.0F); }

Image CropToArea(const Image& image, float area_mm2) {
  const float image_area_mm2 = image.width / image.ppi_x * image.height / image.ppi_y *
                               kMillimetersPerInch * kMillimetersPerInch;
  const float scale = std::min(1.0F, std::sqrt(area_mm2 / image_area_mm2));
  const int width = std::max(1L, std::lrint(image.width * scale));
  const int height = std::max(1L, std::lrint(image.height * scale));
  return CropImage(image, (image.width - width) / 2, (image.height - height) / 2, width, height);
}

// Applies `scale` and `distortion` in one bilinear resampling. An output pixel at radius r,
// relative to the corner radius, samples the source at r (1 - k (1 - r^2)), so the corners are
// fixed points.
Image WarpImage(const Image& image, float scale, float distortion) {
  Plane<float> gray_plane(image.width, image.height);
  std::ranges::copy(image.pixels, gray_plane.values.begin());
  Image result = image;
  result.width = std::max(1L, std::lrint(image.width * scale));
  result.height = std::max(1L, std::lrint(image.height * scale));
  result.pixels.resize(static_cast<size_t>(result.width) * result.height);
  const std::complex<float> source_center((image.width - 1) / 2.0F, (image.height - 1) / 2.0F);
  const std::complex<float> result_center((result.width - 1) / 2.0F, (result.height - 1) / 2.0F);
  const float k = kBarrelStrength * distortion,
              squared_corner_radius = std::max(std::norm(source_center), 1.0F);
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      const std::complex<float> offset = (std::complex<float>(x, y) - result_center) / scale;
      const float squared_relative_radius =
          (offset.real() * offset.real() + offset.imag() * offset.imag()) / squared_corner_radius;
      const std::complex<float> source =
          source_center + offset * (1 - k * (1 - squared_relative_radius));
      result.at(x, y) = RoundToGrayLevel(gray_plane.Interpolate(source.real(), source.imag()));
    }
  }
  return result;
}

void ApplyLowPassFilter(Image& image, float cutoff_frequency) {
  const int width = std::bit_ceil<unsigned>(image.width);
  const int height = std::bit_ceil<unsigned>(image.height);
  const int left = (width - image.width) / 2, top = (height - image.height) / 2;
  ComplexPlane plane(width, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      plane.at(x, y) = image.at(std::clamp(x - left, 0, image.width - 1),
                                std::clamp(y - top, 0, image.height - 1));
    }
  }
  ApplyFourierTransform(plane);
  Plane<float> gains(width / 2 + 1, height / 2 + 1);
  for (int y = 0; y < gains.height; ++y) {
    for (int x = 0; x < gains.width; ++x) {
      const float frequency =
          std::hypot(x * image.ppi_x / width, y * image.ppi_y / height) / kMillimetersPerInch;
      gains.at(x, y) =
          1 / (1 + std::pow(frequency / cutoff_frequency, kRolloffExponent)) / width / height;
    }
  }
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const float gain = gains.at(std::min(x, width - x), std::min(y, height - y));
      plane.at(x, y) *= gain;
    }
  }
  ApplyInverseFourierTransform(plane);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      image.at(x, y) = RoundToGrayLevel(plane.at(left + x, top + y).real());
    }
  }
}

void AddNoise(Image& image, float signal_to_noise, uint64_t seed) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<float> noise(0, kSignalGrayLevels / signal_to_noise);
  for (uint8_t& gray : image.pixels) gray = RoundToGrayLevel(gray + noise(generator));
}

// A contiguous range of the gray levels that occur in an image.
using GrayBox = std::span<const int>;

// Heckbert's median cut: splits the box with the most pixels until there are `level_count` boxes,
// then maps each pixel to the nearest box mean. The mean of the pixel's own box is unsuitable: if
// most of the image is background, one box contains the entire finger.
void QuantizeGrayLevels(Image& image, int level_count) {
  const GrayHistogram histogram = ComputeGrayHistogram(image);
  std::vector<int> used_levels;
  for (int gray = 0; gray < std::ssize(histogram); ++gray) {
    if (histogram[gray] > 0) used_levels.push_back(gray);
  }
  if (std::ssize(used_levels) <= level_count) return;
  const auto count_pixels = [&](GrayBox box) {
    double sum = 0;
    for (const int gray : box) sum += histogram[gray];
    return sum;
  };
  std::vector<GrayBox> boxes = {used_levels};
  while (std::ssize(boxes) < level_count) {
    GrayBox& largest_box = *std::ranges::max_element(
        boxes, {}, [&](GrayBox box) { return box.size() > 1 ? count_pixels(box) : 0; });
    const GrayBox original_box = largest_box;
    size_t split_index = 1;
    while (split_index + 1 < original_box.size() &&
           2 * count_pixels(original_box.first(split_index)) < count_pixels(original_box))
      ++split_index;
    largest_box = original_box.first(split_index);
    boxes.push_back(original_box.subspan(split_index));
  }
  std::vector<int> means;
  for (const GrayBox box : boxes) {
    double sum = 0;
    for (const int gray : box) sum += static_cast<double>(gray) * histogram[gray];
    means.push_back(std::lrint(sum / count_pixels(box)));
  }
  GrayHistogram lookup_table{};
  for (const int gray : used_levels) {
    lookup_table[gray] =
        std::ranges::min(means, {}, [&](int mean) { return std::abs(mean - gray); });
  }
  for (uint8_t& gray : image.pixels) gray = lookup_table[gray];
}

}  // namespace

Image DegradeImage(Image image, const Degradation& degradation, ScannerRole role,
                   uint64_t noise_seed) {
  const bool is_verification = role == ScannerRole::kVerification;
  const float scale =
      is_verification ? 1 + degradation.resolution_error : 1 - degradation.resolution_error;
  const float distortion = is_verification ? degradation.distortion : 0;
  if (degradation.area_mm2 > 0) image = CropToArea(image, degradation.area_mm2);
  if (scale != 1 || distortion > 0) image = WarpImage(image, scale, distortion);
  if (degradation.cutoff_frequency > 0) ApplyLowPassFilter(image, degradation.cutoff_frequency);
  if (degradation.signal_to_noise > 0) AddNoise(image, degradation.signal_to_noise, noise_seed);
  if (degradation.gray_level_count > 0) QuantizeGrayLevels(image, degradation.gray_level_count);
  return image;
}

}  // namespace whorl::scanner
