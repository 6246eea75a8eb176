#include "matcher/print/geometry.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace whorl::print {
namespace {

// Returns a positive value if `c` is to the right of the line from `a` to `b`, on screen.
float ComputeCrossProduct(Point a, Point b, Point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

float ComputeSquaredSegmentDistance(Point a, Point b, Point point) {
  const Point segment{b.x - a.x, b.y - a.y};
  const Point offset{point.x - a.x, point.y - a.y};
  const float squared_length = std::max(segment.x * segment.x + segment.y * segment.y, 1.0F);
  const float fraction =
      std::clamp((offset.x * segment.x + offset.y * segment.y) / squared_length, 0.0F, 1.0F);
  const Point residual{offset.x - fraction * segment.x, offset.y - fraction * segment.y};
  return residual.x * residual.x + residual.y * residual.y;
}

}  // namespace

Point GetUnitVector(Angle angle) {
  static const auto kVectors = [] {
    std::array<Point, kFullCircle> vectors;
    for (int i = 0; i < kFullCircle; ++i) {
      vectors[i] = {std::cos(ToRadians(i)), -std::sin(ToRadians(i))};
    }
    return vectors;
  }();
  return kVectors[angle];
}

Point ComputeMedianPoint(std::span<const Minutia> minutiae) {
  if (minutiae.empty()) return {};
  std::vector<int16_t> values(minutiae.size());
  const auto compute_median = [&](int16_t Minutia::* coordinate) -> float {
    std::ranges::transform(minutiae, values.begin(), coordinate);
    std::ranges::nth_element(values, values.begin() + values.size() / 2);
    return values[values.size() / 2];
  };
  return {compute_median(&Minutia::x), compute_median(&Minutia::y)};
}

std::vector<Point> ComputeConvexHull(std::span<const Minutia> minutiae) {
  std::vector<Point> points;
  points.reserve(minutiae.size());
  for (const Minutia& minutia : minutiae) points.emplace_back(minutia.x, minutia.y);
  if (points.size() < 3) return points;
  std::ranges::sort(points, {}, [](Point p) { return std::pair(p.x, p.y); });

  // Andrew's monotone chain: one side from left to right, then the other side back.
  std::vector<Point> hull;
  hull.reserve(points.size() + 1);
  for (int side = 0; side < 2; ++side) {
    const size_t chain_start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= chain_start + 2 &&
             ComputeCrossProduct(hull[hull.size() - 2], hull.back(), point) <= 0) {
        hull.pop_back();
      }
      hull.push_back(point);
    }
    hull.pop_back();
    std::ranges::reverse(points);
  }
  return hull;
}

bool IsNearHull(std::span<const Point> hull, Point point, float margin) {
  bool is_inside = hull.size() >= 3;
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point a = hull[i];
    const Point b = hull[(i + 1) % hull.size()];
    if (ComputeSquaredSegmentDistance(a, b, point) <= margin * margin) return true;
    is_inside = is_inside && ComputeCrossProduct(a, b, point) >= 0;
  }
  return is_inside;
}

}  // namespace whorl::print
