#include "matcher/extract/sharpness.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "matcher/print/print.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::extract {
namespace {

using print::Image;
using print::kPrintPpi;
using print::Plane;

constexpr int kBaseWindowSize = 32;        // In pixels at 500 ppi.
constexpr int kMaxWindowScale = 4;         // Keeps a window's pixel count within 16 bits.
constexpr float kOutlierFraction = 0.01F;  // Clipped at each end of the gray range.
constexpr int kMaxResponse = 8 * 255;

// A window is covered by ridges if the gray-level deviation of each quadrant reaches both this
// value and this fraction of the maximum over all windows.
constexpr float kMinWindowDeviation = 5;
constexpr float kMinDeviationFraction = 0.3F;

// The thesis specifies 10% at 500 ppi and 5% at 1000 ppi, interpolated linearly.
float GetTopFraction(float ppi) { return ppi <= 1000 ? 0.15F - ppi / 10000 : 50 / ppi; }

float ComputeDeviation(const Image& image, int left, int top, int side) {
  int sum = 0, square_sum = 0;
  for (int y = top; y < top + side; ++y) {
    for (const int gray : std::span(image.pixels).subspan(y * image.width + left, side)) {
      sum += gray;
      square_sum += gray * gray;
    }
  }
  const float pixel_count = side * side, mean = sum / pixel_count;
  return std::sqrt(std::max(0.0F, square_sum / pixel_count - mean * mean));
}

float ComputeMinQuadrantDeviation(const Image& image, int left, int top, int side) {
  const int half_side = side / 2;
  return std::min({ComputeDeviation(image, left, top, half_side),
                   ComputeDeviation(image, left + half_side, top, half_side),
                   ComputeDeviation(image, left, top + half_side, half_side),
                   ComputeDeviation(image, left + half_side, top + half_side, half_side)});
}

// Returns the smallest value in [0, `high`] that at most `rank` of `values` exceed. Bisection by
// counting vectorizes, unlike quickselect.
[[gnu::always_inline]] inline int16_t FindNthLargest(std::span<const int16_t> values, int rank,
                                                     int16_t high) {
  int16_t low = 0;
  while (low < high) {
    const int16_t middle = (low + high) / 2;
    int16_t greater_count = 0;
    for (const int16_t value : values) greater_count += value > middle;
    greater_count > rank ? low = middle + 1 : high = middle;
  }
  return low;
}

class WindowAnalyzer {
 public:
  WindowAnalyzer(int side, float top_fraction)
      : side_(side),
        top_count_(std::max<int>(1, std::lrint(top_fraction * side * side))),
        gray_levels_(side + 2, side + 2),
        responses_(side, side) {}

  [[gnu::always_inline]] float MeasureSharpness(const Image& image, int left, int top) {
    LoadWindow(image, left, top);
    const int pixel_count = gray_levels_.values.size(),
              outlier_count = kOutlierFraction * pixel_count;
    const int16_t max_gray = FindNthLargest(gray_levels_.values, outlier_count, 255);
    const int16_t min_gray =
        FindNthLargest(gray_levels_.values, pixel_count - 1 - outlier_count, 255);
    if (max_gray == min_gray) return 0;
    for (int16_t& gray : gray_levels_.values) gray = std::min(std::max(gray, min_gray), max_gray);
    ApplyLaplacian();
    const int16_t min_top_response =
        FindNthLargest(responses_.values, top_count_ - 1, kMaxResponse);
    int sum = min_top_response * top_count_;
    for (const int16_t response : responses_.values)
      sum += std::max(response - min_top_response, 0);
    // The filter is linear, so this division performs the contrast stretch.
    return sum / (8.0F * (max_gray - min_gray) * top_count_);
  }

 private:
  // Copies the window with a one-pixel border.
  void LoadWindow(const Image& image, int left, int top) {
    for (int y = 0; y < gray_levels_.height; ++y) {
      const int row = std::clamp(top + y - 1, 0, image.height - 1);
      gray_levels_.at(0, y) = image.at(std::max(left - 1, 0), row);
      std::copy_n(&image.pixels[row * image.width + left], side_, &gray_levels_.at(1, y));
      gray_levels_.at(side_ + 1, y) = image.at(std::min(left + side_, image.width - 1), row);
    }
  }

  [[gnu::always_inline]] void ApplyLaplacian() {
    for (int y = 0; y < side_; ++y) {
      const int16_t *row_above = &gray_levels_.at(1, y), *row = &gray_levels_.at(1, y + 1);
      const int16_t* row_below = &gray_levels_.at(1, y + 2);
      int16_t* responses = &responses_.at(0, y);
      for (int x = 0; x < side_; ++x) {
        const int16_t response = 8 * row[x] - row[x - 1] - row[x + 1] - row_above[x - 1] -
                                 row_above[x] - row_above[x + 1] - row_below[x - 1] - row_below[x] -
                                 row_below[x + 1];
        responses[x] = std::abs(response);
      }
    }
  }

  const int side_;
  const int top_count_;
  Plane<int16_t> gray_levels_;
  Plane<int16_t> responses_;
};

}  // namespace

std::optional<float> SharpnessMap::ComputeMean() const {
  double sum = 0;
  int covered_window_count = 0;
  for (const float sharpness : window_sharpness.values) {
    sum += sharpness;
    covered_window_count += sharpness > 0;
  }
  if (covered_window_count == 0) return std::nullopt;
  return sum / covered_window_count;
}

SharpnessMap ComputeSharpnessMap(const Image& image) {
  const float ppi = image.ppi_x > 0 ? image.ppi_x : kPrintPpi;
  const int side =
      kBaseWindowSize * std::clamp<int>(std::lrint(ppi / kPrintPpi), 1, kMaxWindowScale);
  SharpnessMap map{side, Plane<float>(image.width / side, image.height / side)};
  Plane<float> deviations = map.window_sharpness;
  float min_deviation = kMinWindowDeviation;
  for (int y = 0; y < deviations.height; ++y) {
    for (int x = 0; x < deviations.width; ++x) {
      deviations.at(x, y) = ComputeMinQuadrantDeviation(image, x * side, y * side, side);
      min_deviation = std::max(min_deviation, kMinDeviationFraction * deviations.at(x, y));
    }
  }
  WindowAnalyzer analyzer(side, GetTopFraction(ppi));
  for (int y = 0; y < deviations.height; ++y) {
    for (int x = 0; x < deviations.width; ++x) {
      if (deviations.at(x, y) < min_deviation) continue;
      map.window_sharpness.at(x, y) =
          simd::RunWithAvx2([&] { return analyzer.MeasureSharpness(image, x * side, y * side); });
    }
  }
  return map;
}

}  // namespace whorl::extract
