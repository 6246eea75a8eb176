#include "matcher/tools/scanner/statistics.h"

#include <algorithm>
#include <cmath>

namespace whorl::scanner {

float ComputeQuantile(std::vector<float> values, double fraction) {
  const int rank = std::ceil(fraction * values.size() - 1e-9);
  const auto nth = values.begin() + std::max(rank - 1, 0);
  std::ranges::nth_element(values, nth);
  return *nth;
}

RegressionLine RegressionLine::FitPoints(std::span<const Point> points) {
  Point mean;
  for (const Point point : points) {
    mean.x += point.x / points.size();
    mean.y += point.y / points.size();
  }
  double sum_xy = 0, sum_xx = 0;
  for (const Point point : points) {
    sum_xy += (point.x - mean.x) * (point.y - mean.y);
    sum_xx += (point.x - mean.x) * (point.x - mean.x);
  }
  return {mean.y - sum_xy / sum_xx * mean.x, sum_xy / sum_xx};
}

}  // namespace whorl::scanner
