#include "matcher/tools/report/chart_layout.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::report {
namespace {

using nlohmann::json;

// The chart's size and the bounds of its plot area, in SVG units.
constexpr int kChartWidth = 520;
constexpr int kChartHeight = 360;
constexpr int kPlotLeft = 68;
constexpr int kPlotRight = 500;
constexpr int kPlotTop = 32;
constexpr int kPlotBottom = 312;
constexpr int kMaxTickCount = 8;

double NormalizeToAxis(const Axis& axis, double value) {
  value = std::clamp(value, axis.low, axis.high);
  return axis.is_logarithmic ? std::log(value / axis.low) / std::log(axis.high / axis.low)
                             : (value - axis.low) / (axis.high - axis.low);
}

double ToSvgX(const Axis& axis, double value) {
  return std::lerp(kPlotLeft, kPlotRight, NormalizeToAxis(axis, value));
}
double ToSvgY(const Axis& axis, double value) {
  return std::lerp(kPlotBottom, kPlotTop, NormalizeToAxis(axis, value));
}

// Returns powers of ten for a logarithmic `axis`, otherwise multiples of a round step.
std::vector<double> ComputeTicks(const Axis& axis) {
  constexpr double kEpsilon = 1e-9;  // Tolerates rounding errors at the axis bounds.
  std::vector<double> ticks;
  if (axis.is_logarithmic) {
    for (int power = std::ceil(std::log10(axis.low) - kEpsilon);
         power <= std::log10(axis.high) + kEpsilon; ++power) {
      ticks.push_back(std::pow(10, power));
    }
    return ticks;
  }
  const double min_step = (axis.high - axis.low) / kMaxTickCount;
  const double decade = std::pow(10, std::floor(std::log10(min_step)));
  const double step = decade * (min_step <= 2 * decade ? 2 : min_step <= 5 * decade ? 5 : 10);
  for (int i = std::ceil(axis.low / step - kEpsilon); i <= axis.high / step + kEpsilon; ++i) {
    ticks.push_back(i * step);
  }
  return ticks;
}

std::string FormatTickLabel(const Axis& axis, double value) {
  return axis.is_percentage ? absl::StrFormat("%g%%", 100 * value) : absl::StrFormat("%g", value);
}

json LayOutXTicks(const Axis& axis) {
  json ticks = json::array();
  for (const double value : ComputeTicks(axis)) {
    const std::string x = absl::StrFormat("%.1f", ToSvgX(axis, value));
    ticks.push_back({{"path", absl::StrFormat("M%s %dV%d", x, kPlotTop, kPlotBottom)},
                     {"x", x},
                     {"y", kPlotBottom + 18},
                     {"label", FormatTickLabel(axis, value)}});
  }
  return ticks;
}

json LayOutYTicks(const Axis& axis) {
  json ticks = json::array();
  for (const double value : ComputeTicks(axis)) {
    const std::string y = absl::StrFormat("%.1f", ToSvgY(axis, value));
    ticks.push_back({{"path", absl::StrFormat("M%d %sH%d", kPlotLeft, y, kPlotRight)},
                     {"x", kPlotLeft - 6},
                     {"y", y},
                     {"label", FormatTickLabel(axis, value)}});
  }
  return ticks;
}

// Appends the legend of `chart` to `entries`. Returns the legend's height beyond its first row.
int LayOutLegend(const Chart& chart, json& entries) {
  constexpr int kRowHeight = 18;
  constexpr int kCharacterWidth = 7;
  constexpr int kKeyWidth = 28;
  int x = kPlotLeft;
  int y = 0;
  for (const Series& series : chart.series) {
    if (series.name.empty()) continue;
    const int width = kKeyWidth + kCharacterWidth * series.name.size();
    if (x > kPlotLeft && x + width > kChartWidth) {
      x = kPlotLeft;
      y += kRowHeight;
    }
    entries.push_back({{"name", series.name},
                       {"style", series.style},
                       {"path", absl::StrFormat("M%d %dh22", x, y + 14)},
                       {"x", x + kKeyWidth},
                       {"y", y + 18}});
    x += width + kKeyWidth / 2;
  }
  return y;
}

// Returns one polyline per series, without consecutive duplicate points.
json LayOutPolylines(const Chart& chart) {
  json polylines = json::array();
  for (const Series& series : chart.series) {
    std::string points;
    std::string previous_coordinates;
    for (const Series::Point& point : series.points) {
      std::string coordinates =
          absl::StrFormat("%.1f,%.1f ", ToSvgX(chart.x, point.x), ToSvgY(chart.y, point.y));
      if (coordinates != previous_coordinates) points += coordinates;
      previous_coordinates = std::move(coordinates);
    }
    polylines.push_back({{"style", series.style}, {"points", points}});
  }
  return polylines;
}

}  // namespace

json LayOutCharts(std::span<const Chart> charts) {
  json layouts = json::array();
  for (const Chart& chart : charts) {
    json legend = json::array();
    const int plot_offset = LayOutLegend(chart, legend);
    layouts.push_back({{"title", chart.title},
                       {"width", kChartWidth},
                       {"height", kChartHeight + plot_offset},
                       {"legend", legend},
                       {"plot_offset", plot_offset},
                       {"center_x", (kPlotLeft + kPlotRight) / 2},
                       {"center_y", (kPlotTop + kPlotBottom) / 2},
                       {"x_title", chart.x.title},
                       {"x_title_y", kChartHeight - 8},
                       {"y_title", chart.y.title},
                       {"x_ticks", LayOutXTicks(chart.x)},
                       {"y_ticks", LayOutYTicks(chart.y)},
                       {"polylines", LayOutPolylines(chart)}});
  }
  return layouts;
}

}  // namespace whorl::report
