#include "matcher/tools/scanner/print_measurements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <vector>

#include "matcher/tools/scanner/image_util.h"
#include "matcher/tools/scanner/spectrum.h"

namespace whorl::scanner {
namespace {

using extract::SharpnessMap;
using print::Image;
using print::Plane;

// A gray level with at most this many pixels does not count toward `gray_range`.
constexpr int kMaxRareLevelPixelCount = 4;

// The side length of the square that the IQM analyzes, in TSI windows.
constexpr int kIqmWindowCount = 8;
constexpr float kMinIqmFrequency = 0.01F;  // In cycles per pixel (eq. 2.17).
constexpr float kNyquistFrequency = 0.5F;

// Returns the human visual response at `frequency`; it peaks at 0.1 cycles per pixel.
float ComputeVisualResponse(float frequency) {
  const float cycles_per_degree = 51.1F * frequency;
  return (0.2F + 0.45F * cycles_per_degree) * std::exp(-0.18F * cycles_per_degree);
}

std::complex<float> ComputeFingerCentroid(const SharpnessMap& map) {
  std::complex<float> sum;
  float covered_window_count = 0;
  for (int y = 0; y < map.window_sharpness.height; ++y) {
    for (int x = 0; x < map.window_sharpness.width; ++x) {
      if (map.window_sharpness.at(x, y) == 0) continue;
      sum += std::complex(x + 0.5F, y + 0.5F);
      ++covered_window_count;
    }
  }
  return sum * (map.window_size / covered_window_count);
}

// Evaluates eq. 2.17 with a scale factor of 1 and an unmodified Wiener weight. The noise estimate
// is the mean power in the corners of the spectrum, above `kNyquistFrequency`.
float ComputeImageQualityMeasure(const Image& image, const SharpnessMap& map) {
  const int size = std::bit_floor<unsigned>(
      std::min({image.width, image.height, kIqmWindowCount * map.window_size}));
  const std::complex<float> centroid = ComputeFingerCentroid(map);
  const auto [power, mean_gray] = ComputePowerSpectrum(CropImage(
      image, std::clamp<int>(centroid.real() - size / 2.0F, 0, image.width - size),
      std::clamp<int>(centroid.imag() - size / 2.0F, 0, image.height - size), size, size));
  const int corner_ring_index = size / 2 + 1;
  std::vector<double> ring_power(corner_ring_index + 1), ring_bin_count(corner_ring_index + 1);
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) {
      const float frequency =
          std::sqrt(std::norm(std::complex(GetBinFrequency(x, size), GetBinFrequency(y, size))));
      const int ring_index =
          frequency > kNyquistFrequency ? corner_ring_index : std::lrint(frequency * size);
      ring_power[ring_index] += power.at(x, y);
      ++ring_bin_count[ring_index];
    }
  }
  const double noise_power = ring_power[corner_ring_index] / ring_bin_count[corner_ring_index];
  double sum = 0;
  for (int ring_index = std::ceil(kMinIqmFrequency * size); ring_index < corner_ring_index;
       ++ring_index) {
    sum += std::max(0.0, ring_power[ring_index] - noise_power * ring_bin_count[ring_index]) *
           std::pow(ComputeVisualResponse(static_cast<float>(ring_index) / size), 2);
  }
  return sum / std::pow(std::max(mean_gray, 1.0F) * size, 2);
}

}  // namespace

PrintMeasurements MeasurePrint(const Image& image) {
  PrintMeasurements measurements{.sharpness = extract::ComputeSharpnessMap(image)};
  if (measurements.sharpness.ComputeMean()) {
    measurements.iqm = ComputeImageQualityMeasure(image, measurements.sharpness);
  }
  for (const int pixel_count : ComputeGrayHistogram(image)) {
    measurements.gray_level_count += pixel_count > 0;
    measurements.gray_range += pixel_count > kMaxRareLevelPixelCount;
  }
  return measurements;
}

Plane<float> ComputeRegionSharpness(std::span<const PrintMeasurements> prints, float ppi) {
  const SharpnessMap& first_map = prints[0].sharpness;
  const int column_count = first_map.window_sharpness.width;
  const int row_count = first_map.window_sharpness.height;
  // Returns the region count that makes the region size closest to `kRegionInches`.
  const auto count_regions = [&](int window_count) {
    return std::clamp<int>(std::lrint(window_count * first_map.window_size / (kRegionInches * ppi)),
                           1, std::max(window_count, 1));
  };
  Plane<float> means(count_regions(column_count), count_regions(row_count)), sample_counts = means;
  for (const PrintMeasurements& print_measurements : prints) {
    for (int y = 0; y < row_count; ++y) {
      for (int x = 0; x < column_count; ++x) {
        const float sharpness = print_measurements.sharpness.window_sharpness.at(x, y);
        if (sharpness == 0) continue;
        const int column = (x + 0.5F) * means.width / column_count;
        const int row = (y + 0.5F) * means.height / row_count;
        means.at(column, row) +=
            (sharpness - means.at(column, row)) / ++sample_counts.at(column, row);
      }
    }
  }
  return means;
}

}  // namespace whorl::scanner
