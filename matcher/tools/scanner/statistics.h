#pragma once

#include <span>
#include <vector>

namespace whorl::scanner {

// Returns the smallest element that at least `fraction` of `values` do not exceed. `values` must
// not be empty.
float ComputeQuantile(std::vector<float> values, double fraction);

struct RegressionLine {
  struct Point {
    double x = 0;
    double y = 0;
  };

  // Returns the least-squares line through `points`, at least two of which must differ in `x`.
  static RegressionLine FitPoints(std::span<const Point> points);

  double ComputeResidual(Point point) const { return point.y - intercept - slope * point.x; }

  double intercept = 0;
  double slope = 0;
};

}  // namespace whorl::scanner
