#pragma once

#include <string>
#include <vector>

namespace whorl::report {

struct Axis {
  std::string title;
  double low = 0;
  double high = 1;  // Must exceed `low`.
  bool is_logarithmic = false;
  bool is_percentage = false;  // Values are rates, labeled as percentages.
};

struct Series {
  struct Point {
    double x = 0;
    double y = 0;
  };

  std::string name;           // The legend omits a series whose name is empty.
  std::string style;          // CSS classes: genuine, impostor, guide, area, GetSeriesStyle().
  std::vector<Point> points;  // Clamped to the ranges of the axes.
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series = {};
};

// Returns the CSS class that colors the series at `index`. The colors repeat after eight.
std::string GetSeriesStyle(int index);

}  // namespace whorl::report
