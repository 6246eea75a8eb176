#include "matcher/sample/ridge_presence.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "matcher/extract/resample.h"
#include "matcher/print/print.h"

namespace whorl::sample {
namespace {

using formats::Resolution;
using print::Image;
using print::kPrintPpi;
using print::Plane;

// The map is computed at 250 ppi, where the ridge period is about 4.5 pixels.
constexpr int kHalfScaleCellSize = kPresenceCellSize / 2;
constexpr int kMeanRadius = 2;
constexpr int kBorder = 3;  // The maximum lag.

// Autocorrelation lags of half a ridge period, for fine and coarse ridges in all directions.
constexpr std::pair<int, int> kLags[] = {{2, 0}, {0, 2},  {2, 2},  {2, -2}, {2, 1},
                                         {1, 2}, {2, -1}, {1, -2}, {3, 0},  {0, 3}};

// Residuals saturate at this fraction of the strongest cells' mean magnitude, so faint and dark
// fingers score equally while paper texture scores low.
constexpr float kSaturationFraction = 0.4f;
constexpr float kMinSaturationLevel = 2;  // Gray levels.
constexpr int kMaxResidual = 64;          // After scaling.

// The anticorrelation of handwriting on textured paper, and of clear ridges, on NIST's cards.
constexpr float kBackgroundAnticorrelation = 0.13f;
constexpr float kRidgeAnticorrelation = 0.38f;

// Returns each pixel minus its local mean, scaled by the window area. The result is zero-padded to
// whole cells plus kBorder.
Plane<int16_t> ComputeResiduals(const Image& image, int column_count, int row_count) {
  constexpr int kWindowSide = 2 * kMeanRadius + 1;
  Plane<int16_t> residuals(column_count * kHalfScaleCellSize + 2 * kBorder,
                           row_count * kHalfScaleCellSize + 2 * kBorder);
  std::vector<int16_t> column_sums(image.width);
  for (int y = kMeanRadius; y < image.height - kMeanRadius; ++y) {
    const int width = image.width;
    const uint8_t* row = &image.pixels[y * width];
    for (int x = 0; x < width; ++x) {
      column_sums[x] =
          row[x - 2 * width] + row[x - width] + row[x] + row[x + width] + row[x + 2 * width];
    }
    int16_t* output_row = &residuals.at(kBorder, y + kBorder);
    for (int x = kMeanRadius; x < width - kMeanRadius; ++x) {
      output_row[x] = row[x] * kWindowSide * kWindowSide -
                      (column_sums[x - 2] + column_sums[x - 1] + column_sums[x] +
                       column_sums[x + 1] + column_sums[x + 2]);
    }
  }
  return residuals;
}

template <typename TermFunction>
int SumOverCell(const Plane<int16_t>& residuals, int column, int row, TermFunction compute_term) {
  int sum = 0;
  for (int y = 0; y < kHalfScaleCellSize; ++y) {
    const int16_t* line = &residuals.at(column * kHalfScaleCellSize + kBorder,
                                        row * kHalfScaleCellSize + y + kBorder);
    for (int x = 0; x < kHalfScaleCellSize; ++x) sum += compute_term(line + x);
  }
  return sum;
}

void SaturateResiduals(Plane<int16_t>& residuals, const Plane<float>& mean_magnitudes) {
  constexpr int kStrongCellCount = 100;  // About a quarter of a finger's area.
  constexpr int kMeanArea = (2 * kMeanRadius + 1) * (2 * kMeanRadius + 1);
  std::vector<float> partitioned = mean_magnitudes.values;
  const auto strong_cell =
      partitioned.end() - std::min<size_t>(kStrongCellCount, partitioned.size());
  std::ranges::nth_element(partitioned, strong_cell);
  const float saturation_level =
      std::max(kSaturationFraction * *strong_cell, kMinSaturationLevel * kMeanArea);
  const float gain = kMaxResidual / saturation_level;
  for (int16_t& residual : residuals.values) {
    residual = std::clamp(static_cast<int>(residual * gain), -kMaxResidual, kMaxResidual);
  }
}

}  // namespace

Plane<float> ComputeRidgePresence(const Image& image, Resolution resolution) {
  const auto to_half_scale = [](int pixels, float ppi) {
    return std::max<int>(1, std::lround(pixels * (kPrintPpi / 2.0f / ppi)));
  };
  const Image downsampled = extract::ResampleImage(image, to_half_scale(image.width, resolution.x),
                                                   to_half_scale(image.height, resolution.y));
  Plane<float> presence((downsampled.width + kHalfScaleCellSize - 1) / kHalfScaleCellSize,
                        (downsampled.height + kHalfScaleCellSize - 1) / kHalfScaleCellSize);
  Plane<int16_t> residuals = ComputeResiduals(downsampled, presence.width, presence.height);
  const auto fill_cells = [&](auto compute_value) {
    for (int row = 0; row < presence.height; ++row) {
      for (int column = 0; column < presence.width; ++column) {
        presence.at(column, row) = compute_value(column, row);
      }
    }
  };

  fill_cells([&](int column, int row) {
    const int sum =
        SumOverCell(residuals, column, row, [](auto* residual) { return std::abs(*residual); });
    return static_cast<float>(sum) / (kHalfScaleCellSize * kHalfScaleCellSize);
  });
  SaturateResiduals(residuals, presence);

  // Ridges anticorrelate at half a period over the whole cell; a pen stroke does so only at its
  // edges.
  fill_cells([&](int column, int row) {
    int max_negative_sum = 0;
    for (const auto& [dx, dy] : kLags) {
      const int lag = dy * residuals.width + dx;
      max_negative_sum =
          std::max(max_negative_sum, -SumOverCell(residuals, column, row, [lag](auto* residual) {
                     return residual[0] * residual[lag];
                   }));
    }
    const float anticorrelation =
        static_cast<float>(max_negative_sum) /
        (kHalfScaleCellSize * kHalfScaleCellSize * kMaxResidual * kMaxResidual);
    return std::clamp((anticorrelation - kBackgroundAnticorrelation) /
                          (kRidgeAnticorrelation - kBackgroundAnticorrelation),
                      0.0f, 1.0f);
  });
  return presence;
}

}  // namespace whorl::sample
