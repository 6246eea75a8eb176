#include "matcher/extract/ridge_map.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "matcher/extract/ridge_network.h"
#include "matcher/print/print.h"

namespace whorl::extract {
namespace {

using print::Image;
using print::kPrintPpi;
using print::Plane;

// Noise and smudges measure below 0.6, and the worst legible prints above 0.7.
constexpr float kMinOrientationConfidence = 0.66F;
// A connected component below this fraction of the largest is dirt or the edge of an adjacent
// finger.
constexpr float kMinComponentFraction = 0.2F;

using CellCoordinates = std::array<int, 2>;

// Returns the connected component that contains `start`, and clears its cells in `unvisited`.
std::vector<CellCoordinates> ExtractComponent(Plane<uint8_t>& unvisited, CellCoordinates start) {
  std::vector<CellCoordinates> component = {start};
  unvisited.at(start[0], start[1]) = 0;
  for (size_t queue_index = 0; queue_index < component.size(); ++queue_index) {
    const auto [x, y] = component[queue_index];
    for (const auto& [nx, ny] : {CellCoordinates{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}}) {
      if (!unvisited.contains(nx, ny) || !unvisited.at(nx, ny)) continue;
      unvisited.at(nx, ny) = 0;
      component.push_back({nx, ny});
    }
  }
  return component;
}

Plane<uint8_t> SegmentForeground(const RidgeMap& map, const LocalContrast& contrast) {
  Plane<uint8_t> mask(map.cells.width, map.cells.height);
  for (int y = 0; y < mask.height; ++y) {
    for (int x = 0; x < mask.width; ++x) {
      mask.at(x, y) = map.cells.at(x, y).foreground_logit > 0 &&
                      contrast.GetDeviation(map.GetCenterX(x), map.GetCenterY(y)) >
                          LocalContrast::kPaperDeviation;
    }
  }
  std::vector<std::vector<CellCoordinates>> components;
  size_t max_component_size = 0;
  for (int y = 0; y < mask.height; ++y) {
    for (int x = 0; x < mask.width; ++x) {
      if (!mask.at(x, y)) continue;
      max_component_size = std::max(max_component_size,
                                    components.emplace_back(ExtractComponent(mask, {x, y})).size());
    }
  }
  for (const std::vector<CellCoordinates>& component : components) {
    if (component.size() < kMinComponentFraction * max_component_size) continue;
    for (const auto& [x, y] : component) mask.at(x, y) = 1;
  }
  return mask;
}

}  // namespace

float RidgeMap::Cell::ComputeClarity() const {
  // The mean square of a cosine is 0.5; averaging over a quadrant's pixels reduces it slightly.
  constexpr float kMaxPower = 0.42F;
  float power = 0;
  for (const float value : ridge_signal) power += value * value;
  return power / (ridge_signal.size() * kMaxPower);
}

float RidgeMap::ComputeFingerArea() const {
  constexpr float kCellSide = kCellSize * 25.4F / kPrintPpi;
  return std::ranges::count(foreground.values, 1) * kCellSide * kCellSide;
}

float RidgeMap::ComputeCoherence() const {
  std::complex<float> sum;
  float length_sum = 0;
  for (size_t i = 0; i < cells.values.size(); ++i) {
    if (!foreground.values[i]) continue;
    const std::complex orientation(cells.values[i].orientation_x, cells.values[i].orientation_y);
    sum += orientation;
    length_sum += std::sqrt(std::norm(orientation));
  }
  return length_sum > 0 ? std::abs(sum) / length_sum : 0;
}

float RidgeMap::ComputeMedianPeriod() const {
  std::vector<float> log_periods;
  float confidence_sum = 0;
  for (size_t i = 0; i < cells.values.size(); ++i) {
    if (!foreground.values[i]) continue;
    const Cell& cell = cells.values[i];
    log_periods.push_back(cell.log_period);
    confidence_sum += std::sqrt(cell.orientation_x * cell.orientation_x +
                                cell.orientation_y * cell.orientation_y);
  }
  if (confidence_sum <= kMinOrientationConfidence * log_periods.size()) return 0;
  const auto median = log_periods.begin() + log_periods.size() / 2;
  std::ranges::nth_element(log_periods, median);
  return kReferencePeriod * std::exp(*median);
}

RidgeMap ComputeRidgeMap(const Image& image, Effort effort) {
  const LocalContrast contrast(image);
  RidgeMap map{.region = contrast.FindContentRegion()};
  if (map.region.width == 0) return map;
  map.cells = RunRidgeNetwork(contrast.NormalizeRegion(map.region), effort);
  map.foreground = SegmentForeground(map, contrast);
  return map;
}

}  // namespace whorl::extract
