#include "matcher/index/neighborhood.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "matcher/print/geometry.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::index {
namespace {

using network::Activations;
using print::GetUnitVector;
using print::Minutia;
using print::Point;

// In pixels.
constexpr float kCellSize = 17.5F;
constexpr float kSigma = 10.5F;
constexpr int kRadius = 88;

// The cylinder's base is a disk of 52 cells within a square grid.
constexpr int kGridSize = 8;
constexpr std::array<int, kGridSize> kRowLengths = {4, 6, 8, 8, 8, 8, 6, 4};
constexpr int kHarmonicCount = 5;
// The harmonics of each cell, then the center minutia's confidence, then padding.
constexpr int kChannelCount = 52 * kHarmonicCount + 4;

// The activation levels that a neighbor of confidence 1 at a cell's center contributes.
constexpr float kLevelsPerNeighbor = 28;

// The Gaussian weights of a neighbor for the rows, or the columns, of the grid.
struct AxisWeights {
  static constexpr int kSignificantCount = 4;  // The other rows receive less than one level.

  std::array<float, kGridSize> weights;
  int first_significant_index;
};

const AxisWeights& GetAxisWeights(float coordinate) {
  static const auto kTable = [] {
    std::array<AxisWeights, 2 * kRadius + 1> table{};
    for (int pixel = 0; pixel <= 2 * kRadius; ++pixel) {
      const float cell = (pixel + 0.5F - kRadius) / kCellSize + (kGridSize - 1) / 2.0F;
      for (int i = 0; i < kGridSize; ++i) {
        const float distance = (cell - i) * kCellSize / kSigma;
        const float weight = std::exp(-distance * distance / 2);
        // Flushing small weights to 0 avoids subnormal products, which are slow.
        table[pixel].weights[i] = weight < 1e-4F ? 0 : weight;
      }
      table[pixel].first_significant_index =
          std::clamp<int>(cell - 1, 0, kGridSize - AxisWeights::kSignificantCount);
    }
    return table;
  }();
  return kTable[static_cast<int>(coordinate + kRadius)];
}

// Indexed by row, harmonic and column.
using Cylinder = std::array<std::array<std::array<float, kGridSize>, kHarmonicCount>, kGridSize>;

[[gnu::always_inline]] inline void AddNeighbor(Point offset, print::Angle relative_angle,
                                               float confidence, Cylinder& cylinder) {
  const Point first = GetUnitVector(relative_angle), second = GetUnitVector(2 * relative_angle);
  const std::array<float, kHarmonicCount> harmonics{0.7F, first.x, first.y, second.x, second.y};
  const AxisWeights columns = GetAxisWeights(offset.x);
  const AxisWeights& rows = GetAxisWeights(offset.y);
  const int end_row = rows.first_significant_index + AxisWeights::kSignificantCount;
  for (int row = rows.first_significant_index; row < end_row; ++row) {
    for (int h = 0; h < kHarmonicCount; ++h) {
      const float amplitude = kLevelsPerNeighbor * confidence * rows.weights[row] * harmonics[h];
      for (int i = 0; i < kGridSize; ++i) cylinder[row][h][i] += amplitude * columns.weights[i];
    }
  }
}

// Writes the quantized cells of `cylinder` to `output`, and returns the end of the written bytes.
[[gnu::always_inline]] inline uint8_t* WriteLevels(const Cylinder& cylinder, uint8_t* output) {
  constexpr float kZeroLevel = (Activations::kMaxValue + 2) / 2.0F;  // Includes 0.5 for rounding.
  constexpr int kLineCount = kGridSize * kHarmonicCount;
  std::array<uint8_t, kLineCount * kGridSize> levels;
  const auto values = std::bit_cast<std::array<float, kLineCount * kGridSize>>(cylinder);
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i] = std::clamp<int16_t>(values[i] + kZeroLevel, 0, Activations::kMaxValue);
  }
  // Complete unrolling makes each copy's length a constant.
#pragma GCC unroll kLineCount
  for (int line = 0; line < kLineCount; ++line) {
    const int length = kRowLengths[line / kHarmonicCount];
    output = std::copy_n(&levels[line * kGridSize + (kGridSize - length) / 2], length, output);
  }
  return output;
}

}  // namespace

std::vector<float> ComputeConfidences(std::span<const Minutia> minutiae) {
  // Confidence is 1 from this fraction of the maximum quality upward.
  constexpr float kSaturationFraction = 0.7F;
  constexpr float kMinConfidence = 0.2F;
  float max_quality = 0;
  for (const Minutia& minutia : minutiae) {
    max_quality = std::max<float>(max_quality, minutia.quality);
  }
  const float saturation_quality = kSaturationFraction * max_quality;
  std::vector<float> confidences;
  confidences.reserve(minutiae.size());
  for (const Minutia& minutia : minutiae) {
    confidences.push_back(minutia.quality == 0 ? 1
                                               : std::clamp(minutia.quality / saturation_quality,
                                                            kMinConfidence, 1.0F));
  }
  return confidences;
}

Activations EncodeNeighborhoods(std::span<const Minutia> minutiae,
                                std::span<const int> center_indexes) {
  return simd::RunWithAvx2([&] {
    const std::vector<float> confidences = ComputeConfidences(minutiae);
    Activations activations(center_indexes.size(), 1, kChannelCount);
    std::vector<int> neighbor_indexes(minutiae.size() + 1);
    for (int column = 0; const int center_index : center_indexes) {
      const Minutia center = minutiae[center_index];
      size_t neighbor_count = 0;
      for (int i = 0; i < std::ssize(minutiae); ++i) {
        const int dx = minutiae[i].x - center.x, dy = minutiae[i].y - center.y;
        neighbor_indexes[neighbor_count] = i;
        neighbor_count += (i != center_index) & (dx * dx + dy * dy < kRadius * kRadius);
      }
      const Point axis = GetUnitVector(center.angle);
      Cylinder cylinder{};
      for (const int i : std::span(neighbor_indexes).first(neighbor_count)) {
        const Point offset(minutiae[i].x - center.x, minutiae[i].y - center.y);
        AddNeighbor(print::ToLocal(axis, offset), minutiae[i].angle - center.angle, confidences[i],
                    cylinder);
      }
      uint8_t* const confidence_channel = WriteLevels(cylinder, activations.at(column++, 0));
      *confidence_channel = confidences[center_index] * Activations::kMaxValue / 2;
    }
    return activations;
  });
}

}  // namespace whorl::index
