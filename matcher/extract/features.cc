#include "matcher/extract/features.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace whorl::extract {
namespace {

using print::kFullCircle;
using print::kMaxMinutiae;
using print::Minutia;
using print::MinutiaType;
using print::Plane;
using print::RidgeField;
using print::ToAngle;

// The sum of the 3x3 heatmap cells around a minutia with probability 1, whose Gaussian has a
// standard deviation of 3 pixels.
constexpr float kMaxHeatmapSum = 3.2F;
// Minutiae with lower confidence cost storage and search time without improving accuracy.
constexpr float kMinMinutiaConfidence = 0.25F;
constexpr float kMinPeakLogit = -3;

float ToProbability(float logit) { return 1 / (1 + std::exp(-logit)); }

bool IsPeak(const Plane<RidgeMap::Cell>& cells, int x, int y) {
  const float logit = cells.at(x, y).minutia_logit;
  if (logit < kMinPeakLogit) return false;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      if (!cells.contains(x + dx, y + dy)) continue;
      const float neighbor_logit = cells.at(x + dx, y + dy).minutia_logit;
      // Ties go to the first cell in row-major order.
      if (neighbor_logit > logit || (neighbor_logit == logit && 3 * dy + dx < 0)) return false;
    }
  }
  return true;
}

// Returns the weighted mean of the predictions in the 3x3 cells around the peak at (`x`, `y`).
// Cells with an opposing direction belong to another minutia and are excluded.
Minutia DecodeMinutia(const RidgeMap& map, int x, int y) {
  const RidgeMap::Cell& peak = map.cells.at(x, y);
  float heatmap_sum = 0, weight_sum = 0;
  std::complex<float> location, direction;
  for (int row = y - 1; row <= y + 1; ++row) {
    for (int column = x - 1; column <= x + 1; ++column) {
      if (!map.cells.contains(column, row)) continue;
      const RidgeMap::Cell& cell = map.cells.at(column, row);
      const float probability = ToProbability(cell.minutia_logit),
                  weight = probability * probability;
      heatmap_sum += probability;
      if (cell.direction_x * peak.direction_x + cell.direction_y * peak.direction_y < 0) continue;
      weight_sum += weight;
      location +=
          weight * std::complex(map.GetCenterX(column) + RidgeMap::kCellSize * cell.offset_x,
                                map.GetCenterY(row) + RidgeMap::kCellSize * cell.offset_y);
      direction += weight * std::complex(cell.direction_x, -cell.direction_y);
    }
  }
  const auto compute_coordinate = [&](float sum) {
    return std::max(0L, std::lrint(sum / weight_sum));
  };
  const float direction_confidence = std::min(1.0F, std::abs(direction) / weight_sum);
  return Minutia(compute_coordinate(location.real()), compute_coordinate(location.imag()),
                 ToAngle(std::arg(direction)),
                 peak.bifurcation_logit > 0 ? MinutiaType::kBifurcation : MinutiaType::kEnding,
                 std::lrint(100 * std::min(1.0F, heatmap_sum / kMaxHeatmapSum) *
                            (1 + direction_confidence) / 2));
}

constexpr int kMapCellsPerFieldCell = RidgeField::kCellSize / RidgeMap::kCellSize;

// Returns the field cell for the square of map cells whose top left cell is (`left`, `top`).
RidgeField::Cell AggregateCells(const RidgeMap& map, int left, int top, float map_scale) {
  int foreground_count = 0;
  float log_period = 0, clarity = 0;
  std::complex<float> orientation;
  for (int y = top; y < top + kMapCellsPerFieldCell; ++y) {
    for (int x = left; x < left + kMapCellsPerFieldCell; ++x) {
      if (!map.foreground.contains(x, y) || !map.foreground.at(x, y)) continue;
      const RidgeMap::Cell& cell = map.cells.at(x, y);
      ++foreground_count;
      log_period += cell.log_period;
      clarity += cell.ComputeClarity();
      orientation += std::complex(cell.orientation_x, -cell.orientation_y);
    }
  }
  if (2 * foreground_count < kMapCellsPerFieldCell * kMapCellsPerFieldCell) return {};
  const float period = RidgeMap::kReferencePeriod * std::exp(log_period / foreground_count);
  return RidgeField::Cell(ToAngle(std::arg(orientation) / 2) % (kFullCircle / 2),
                          std::min(std::lrint(4 * period / map_scale), 63L),
                          std::clamp<int>(1 + RidgeField::kMaxClarity * clarity / foreground_count,
                                          1, RidgeField::kMaxClarity));
}

}  // namespace

std::vector<Minutia> FindMinutiae(const RidgeMap& map) {
  std::vector<Minutia> minutiae;
  for (int y = 0; y < map.cells.height; ++y) {
    for (int x = 0; x < map.cells.width; ++x) {
      if (!map.foreground.at(x, y) || !IsPeak(map.cells, x, y)) continue;
      const Minutia minutia = DecodeMinutia(map, x, y);
      if (minutia.quality >= 100 * kMinMinutiaConfidence) minutiae.push_back(minutia);
    }
  }
  std::ranges::stable_sort(minutiae, std::greater(), &Minutia::quality);
  if (minutiae.size() > kMaxMinutiae) minutiae.resize(kMaxMinutiae);
  return minutiae;
}

RidgeField BuildRidgeField(const RidgeMap& map, float map_scale) {
  int left = map.foreground.width, top = map.foreground.height, right = 0, bottom = 0;
  for (int y = 0; y < map.foreground.height; ++y) {
    for (int x = 0; x < map.foreground.width; ++x) {
      if (!map.foreground.at(x, y)) continue;
      left = std::min(left, x);
      top = std::min(top, y);
      right = std::max(right, x + 1);
      bottom = std::max(bottom, y + 1);
    }
  }
  if (right == 0) return {};
  const float stride = kMapCellsPerFieldCell * map_scale;  // In map cells.
  const auto get_origin = [&](int region_origin, int first_cell) -> int {
    return std::lrint((region_origin + first_cell * RidgeMap::kCellSize) / map_scale);
  };
  const auto get_map_offset = [&](int field_index) -> int {
    return std::lrint((field_index + 0.5F) * stride - kMapCellsPerFieldCell / 2.0F);
  };
  RidgeField field{.left = get_origin(map.region.left, left),
                   .top = get_origin(map.region.top, top),
                   .column_count = static_cast<int>((right - left + map_scale) / stride),
                   .row_count = static_cast<int>((bottom - top + map_scale) / stride)};
  for (int row = 0; row < field.row_count; ++row) {
    for (int column = 0; column < field.column_count; ++column) {
      field.cells.push_back(
          AggregateCells(map, left + get_map_offset(column), top + get_map_offset(row), map_scale));
    }
  }
  return field;
}

}  // namespace whorl::extract
