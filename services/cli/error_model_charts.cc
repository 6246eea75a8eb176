#include "services/cli/error_model_charts.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace whorl::command_line {
namespace {

using model::Prediction;
using model::ScoreMass;
using model::SegmentModel;

constexpr double kMinPlottedRate = 1e-8;
constexpr double kScoreBinWidth = 0.05;
constexpr double kThresholdStep = 1.0 / 128;

// Returns the probability of a score of at least `threshold` if `is_accepted`, and otherwise that
// of a lower score.
double SumDecisionProbability(const std::vector<ScoreMass>& distribution, double threshold,
                              bool is_accepted) {
  double sum = 0;
  for (const ScoreMass& mass : distribution) {
    sum += (mass.score >= threshold) == is_accepted ? mass.probability : 0;
  }
  return sum;
}

}  // namespace

report::Axis MakeErrorRateAxis(std::string title) {
  return {std::move(title), kMinPlottedRate, 1, /*is_logarithmic=*/true};
}

report::Chart MakeErrorRateChart(const std::string& title) {
  return {title,
          {.title = "Threshold", .low = -0.5},
          MakeErrorRateAxis("FAR (falling) and FRR (rising)")};
}

void AddErrorRateSeries(const std::string& label, const Prediction& prediction,
                        report::Chart& chart) {
  report::Series far_series = {label, report::GetSeriesStyle(chart.series.size() / 2), {}};
  report::Series frr_series = {.style = far_series.style};
  for (int step = 0; step <= (chart.x.high - chart.x.low) / kThresholdStep; ++step) {
    const double threshold = chart.x.low + step * kThresholdStep;
    far_series.points.push_back(
        {threshold, SumDecisionProbability(prediction.impostor, threshold, /*is_accepted=*/true)});
    frr_series.points.push_back(
        {threshold, SumDecisionProbability(prediction.genuine, threshold, /*is_accepted=*/false)});
  }
  chart.series.insert(chart.series.end(), {far_series, frr_series});
}

report::Chart MakeScoreHistogramChart() {
  return {"Scores",
          {.title = "Score", .low = -1},
          {.title = "Fraction", .high = 0.1, .is_percentage = true}};
}

void AddScoreHistogramSeries(const std::string& label, const Prediction& prediction,
                             report::Chart& chart) {
  for (const bool is_mated : {true, false}) {
    report::Series series = {label + (is_mated ? ", genuine" : ", impostor"),
                             report::GetSeriesStyle(chart.series.size()),
                             {}};
    for (int bin_index = 0; bin_index <= 2 / kScoreBinWidth; ++bin_index) {
      series.points.push_back({bin_index * kScoreBinWidth - 1, 0});
    }
    for (const ScoreMass& mass : is_mated ? prediction.genuine : prediction.impostor) {
      double& bin_fraction = series.points[std::lrint((mass.score + 1) / kScoreBinWidth)].y;
      bin_fraction += mass.probability;
      chart.y.high = std::max(chart.y.high, 1.05 * bin_fraction);
    }
    chart.series.push_back(series);
  }
}

void AddSensitivityCharts(const SegmentModel& parameters, ReportDocument& document) {
  const auto add_chart = [&](const std::string& title, const std::vector<double>& values,
                             const auto& apply_value) {
    report::Chart chart = MakeErrorRateChart(title);
    for (const double value : values) {
      SegmentModel variant = parameters;
      apply_value(variant, value);
      const absl::StatusOr<Prediction> prediction = model::PredictErrors(variant);
      if (prediction.ok()) AddErrorRateSeries(absl::StrCat(value), *prediction, chart);
    }
    document.charts.push_back(chart);
  };
  const double enrolled_count = parameters.enrolled_count;
  add_chart("By enrolled features",
            {std::ceil(enrolled_count / 4), enrolled_count, 2 * enrolled_count},
            [](SegmentModel& variant, double value) { variant.enrolled_count = value; });
  add_chart("By false detections", {0.05, 0.2, 0.4}, [](SegmentModel& variant, double value) {
    variant.false_detection = variant.density = value;
    variant.max_feature_count = variant.cell_count;
  });
  add_chart("By reliability", {0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1},
            [](SegmentModel& variant, double value) { variant.reliability = value; });
  add_chart("By the size of the search area, as a factor", {1, 1.5},
            [](SegmentModel& variant, double value) {
              variant.cell_count /= value;
              variant.max_feature_count = std::min(variant.max_feature_count, variant.cell_count);
              variant.false_detection *= value;
              variant.density *= value;
            });
}

}  // namespace whorl::command_line
