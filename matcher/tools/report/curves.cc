#include "matcher/tools/report/curves.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace whorl::report {
namespace {

using evaluation::AlgorithmResult;
using evaluation::Comparison;
using evaluation::Estimate;
using evaluation::Experiment;
using evaluation::Summary;

constexpr int kHistogramBinCount = 60;
constexpr int kThresholdCount = 600;  // Points of the FMR and FNMR series.

// Returns the fraction of the genuine or impostor scores in each equal-width bin up to `max_score`.
std::vector<double> ComputeScoreDistribution(const Experiment& experiment, bool is_genuine,
                                             double max_score, int bin_count) {
  std::vector<double> fractions(bin_count);
  double score_count = 0;
  for (const Comparison& comparison : experiment.comparisons) {
    if (experiment.IsGenuine(comparison) != is_genuine) continue;
    ++fractions[std::clamp<int>(comparison.score / max_score * bin_count, 0, bin_count - 1)];
    ++score_count;
  }
  for (double& fraction : fractions) fraction /= std::max(score_count, 1.0);
  return fractions;
}

// Returns a logarithmic axis that starts at the power of ten below 1 / `trial_count`.
Axis MakeRateAxis(std::string title, int64_t trial_count) {
  return {std::move(title), std::pow(10, -std::ceil(std::log10(trial_count + 1.0))), 1,
          /*is_logarithmic=*/true, /*is_percentage=*/true};
}

Chart BuildHistogramChart(const Experiment& experiment, const Axis& score_axis,
                          const Axis& fraction_axis) {
  std::vector<Series> series = {{.name = "Impostor", .style = "impostor area"},
                                {.name = "Genuine", .style = "genuine area"}};
  const double bin_width = score_axis.high / kHistogramBinCount;
  for (const bool is_genuine : {false, true}) {
    auto& points = series[is_genuine].points = {{0, 0}};
    for (const double fraction :
         ComputeScoreDistribution(experiment, is_genuine, score_axis.high, kHistogramBinCount)) {
      const double left = points.back().x;
      points.insert(points.end(), {{left, fraction}, {left + bin_width, fraction}});
    }
    points.push_back({score_axis.high, 0});
  }
  return {"Score histograms", score_axis, fraction_axis, series};
}

Chart BuildThresholdChart(const Experiment& experiment, const Axis& score_axis,
                          const Axis& rate_axis) {
  std::vector<Series> series = {{.name = "FMR", .style = "impostor"},
                                {.name = "FNMR", .style = "genuine"}};
  for (const bool is_genuine : {false, true}) {
    auto& points = series[is_genuine].points;
    double cumulative_fraction = 0;
    for (const double fraction :
         ComputeScoreDistribution(experiment, is_genuine, score_axis.high, kThresholdCount)) {
      points.push_back({score_axis.high * points.size() / kThresholdCount,
                        is_genuine ? cumulative_fraction : 1 - cumulative_fraction});
      cumulative_fraction += fraction;
    }
  }
  if (experiment.traits.is_calibrated) {
    const double max_threshold = std::min(score_axis.high, -10 * std::log10(rate_axis.low));
    series.push_back(
        {"Nominal FMR", "guide", {{0, 1}, {max_threshold, std::pow(10, -max_threshold / 10)}}});
  }
  return {"Errors by threshold", score_axis, rate_axis, series};
}

// Returns `line` with the points of `curve` from its ZeroFMR point to its ZeroFNMR point.
Series MakeStepSeries(Series line, const evaluation::ErrorCurve& curve) {
  for (const evaluation::OperatingPoint& point : curve.points()) {
    if (point.fmr == 0) line.points.clear();
    // Only the vertices are attainable operating points, so the line is a step function.
    if (!line.points.empty()) line.points.push_back({point.fmr, line.points.back().y});
    line.points.push_back({point.fmr, point.fnmr});
    if (point.fnmr == 0) break;
  }
  // An error-free curve is a single point, which would be invisible.
  if (line.points.size() == 1) line.points = {{0, 1}, {0, 0}, {1, 0}};
  return line;
}

Chart BuildTradeOffChart(std::string title, std::vector<Series> lines, const Axis& x,
                         const Axis& y) {
  const double diagonal_start = std::max(x.low, y.low);
  lines.push_back({"Equal errors", "guide", {{diagonal_start, diagonal_start}, {1, 1}}});
  return {std::move(title), x, y, std::move(lines)};
}

Series MakeRankSeries(Series line, const std::vector<Estimate>& rank_curve,
                      double Estimate::* member) {
  for (const Estimate& estimate : rank_curve) {
    line.points.push_back({line.points.size() + 1.0, estimate.*member});
  }
  return line;
}

Chart BuildRankChart(const std::vector<Series>& lines) {
  double min_rate = 0.95;
  for (const Series& line : lines) min_rate = std::min(min_rate, line.points[0].y);
  // An axis of at least ten ranks has integer ticks.
  return {"Rank curve",
          {.title = "Rank", .low = 1, .high = std::max(lines[0].points.back().x, 10.0)},
          {.title = "Identification rate",
           .low = std::floor(min_rate * 20) / 20,
           .is_percentage = true},
          lines};
}

}  // namespace

std::vector<Chart> BuildScoreCharts(const Experiment& experiment, const Summary& summary) {
  double max_score = 0;
  double max_impostor_score = 0;
  for (const Comparison& comparison : experiment.comparisons) {
    max_score = std::max<double>(max_score, comparison.score);
    if (experiment.IsGenuine(comparison)) continue;
    max_impostor_score = std::max<double>(max_impostor_score, comparison.score);
  }
  const Axis score_axis = {.title = "Score", .high = max_score > 0 ? 1.02 * max_score : 1};
  // Thresholds far above the highest impostor score are uninformative.
  const Axis threshold_axis = {.title = "Threshold",
                               .high = max_impostor_score > 0
                                           ? std::min(score_axis.high, 2.5 * max_impostor_score)
                                           : score_axis.high};
  const int64_t pair_count =
      std::max(summary.verification.genuine_count, summary.verification.impostor_count);
  return {
      BuildHistogramChart(experiment, score_axis, MakeRateAxis("Fraction of pairs", pair_count)),
      BuildThresholdChart(experiment, threshold_axis, MakeRateAxis("Rate", pair_count))};
}

std::vector<Chart> BuildTradeOffCharts(std::span<const AlgorithmResult> results) {
  if (results[0].summary.verification.genuine_count == 0) return {};
  std::vector<Series> verification_series;
  std::vector<Series> identification_series;
  std::vector<Series> rank_series;
  for (const AlgorithmResult& result : results) {
    const Summary& summary = result.summary;
    const Series line = {.name = results.size() > 1 ? result.name : "",
                         .style = GetSeriesStyle(rank_series.size())};
    verification_series.push_back(MakeStepSeries(line, summary.verification.curve));
    identification_series.push_back(MakeStepSeries(line, summary.identification.curve));
    rank_series.push_back(
        MakeRankSeries(line, summary.identification.rank_curve, &Estimate::value));
  }
  const auto& [name, experiment, summary, rank] = results[0];
  const Chart det_chart = BuildTradeOffChart(
      "Detection error trade-off (DET)", verification_series,
      MakeRateAxis("False match rate (FMR)", summary.verification.impostor_count),
      MakeRateAxis("False non-match rate (FNMR)", summary.verification.genuine_count));
  const int64_t search_count = std::ssize(experiment.searches);
  if (search_count == 0) return {det_chart};
  if (results.size() == 1) {
    const std::vector<Estimate>& rank_curve = summary.identification.rank_curve;
    rank_series.push_back(
        MakeRankSeries({.name = "95% interval", .style = "guide"}, rank_curve, &Estimate::low));
    rank_series.push_back(MakeRankSeries({.style = "guide"}, rank_curve, &Estimate::high));
  }
  return {
      det_chart,
      BuildTradeOffChart("Identification trade-off", identification_series,
                         MakeRateAxis("False positive identification rate (FPIR)", search_count),
                         MakeRateAxis("False negative identification rate (FNIR)", search_count)),
      BuildRankChart(rank_series)};
}

}  // namespace whorl::report
