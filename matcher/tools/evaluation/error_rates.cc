#include "matcher/tools/evaluation/error_rates.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace whorl::evaluation {
namespace {

constexpr int kBootstrapRoundCount = 200;
constexpr double kTailProbability = 0.025;  // Of a two-sided 95% interval.
constexpr double kNormalQuantile = 1.960;   // Standard normal quantile at 1 - kTailProbability.

}  // namespace

ErrorCurve::ErrorCurve(std::span<const Trial> trials, std::span<const int> weights) {
  // Until the normalization below, `fmr` and `fnmr` count the impostor and genuine matches.
  OperatingPoint match_counts{.threshold = std::numeric_limits<double>::infinity()};
  points_.push_back(match_counts);
  for (size_t i = 0; i < trials.size(); ++i) {
    const Trial& trial = trials[i];
    int weight = 1;
    if (!weights.empty()) {
      weight = weights[trial.finger_index];
      if (trial.other_finger_index != trial.finger_index)
        weight *= weights[trial.other_finger_index];
    }
    (trial.is_genuine ? match_counts.fnmr : match_counts.fmr) += weight;
    if (i + 1 < trials.size() && trials[i + 1].score == trial.score) continue;
    match_counts.threshold = trial.score;
    if (points_.size() >= 2 && points_.end()[-2].fnmr == match_counts.fnmr) points_.pop_back();
    points_.push_back(match_counts);
  }
  if (match_counts.fmr == 0 || match_counts.fnmr == 0) points_.clear();
  for (OperatingPoint& point : points_) {
    point.fmr /= match_counts.fmr;
    point.fnmr = 1 - point.fnmr / match_counts.fnmr;
  }
}

double ErrorCurve::ComputeEqualErrorRate() const {
  const auto point_after = std::ranges::find_if(points_, [](auto& p) { return p.fmr >= p.fnmr; });
  if (point_after == points_.end()) return 0;
  const OperatingPoint& point_before = point_after[-1];  // The first point has FMR 0 and FNMR 1.
  const double gap_before = point_before.fnmr - point_before.fmr;
  const double gap_after = point_after->fmr - point_after->fnmr;
  return std::lerp(point_before.fmr, point_after->fmr, gap_before / (gap_before + gap_after));
}

double ErrorCurve::GetFnmrAtFmr(double fmr) const {
  const auto next_point = std::ranges::upper_bound(points_, fmr, {}, &OperatingPoint::fmr);
  return next_point == points_.begin() ? 0 : next_point[-1].fnmr;
}

double ErrorCurve::GetZeroFnmr() const {
  const auto point = std::ranges::find(points_, 0, &OperatingPoint::fnmr);
  return point == points_.end() ? 0 : point->fmr;
}

Estimate EstimateProportion(double rate, int64_t trial_count) {
  if (trial_count == 0) return {rate, 0, 1};
  const double prior = kNormalQuantile * kNormalQuantile / trial_count;
  const double center = (rate + prior / 2) / (1 + prior);
  const double radius = std::sqrt(prior * (rate * (1 - rate) + prior / 4)) / (1 + prior);
  return {rate, std::clamp(center - radius, 0.0, rate), std::clamp(center + radius, rate, 1.0)};
}

std::vector<Estimate> EstimateByBootstrap(std::span<const Trial> trials, int finger_count,
                                          std::span<const Statistic> statistics) {
  std::vector<std::vector<double>> bootstrap_values(kBootstrapRoundCount);
  tbb::parallel_for(0, kBootstrapRoundCount, [&](int round) {
    std::mt19937_64 generator(round);
    std::vector<int> weights(finger_count);
    for (int i = 0; i < finger_count; ++i) ++weights[generator() % finger_count];
    const ErrorCurve curve(trials, weights);
    if (curve.points().empty()) return;
    for (const Statistic& statistic : statistics)
      bootstrap_values[round].push_back(statistic.compute(curve));
  });
  std::erase(bootstrap_values, std::vector<double>{});

  const ErrorCurve curve(trials);
  std::vector<Estimate> estimates;
  for (size_t i = 0; i < statistics.size(); ++i) {
    Estimate estimate = EstimateProportion(statistics[i].compute(curve), statistics[i].trial_count);
    if (!bootstrap_values.empty()) {
      std::ranges::sort(bootstrap_values, {},
                        [&](const std::vector<double>& round) { return round[i]; });
      const size_t tail_count = kTailProbability * bootstrap_values.size();
      estimate.low = std::min(estimate.low, bootstrap_values[tail_count][i]);
      estimate.high =
          std::max(estimate.high, bootstrap_values[bootstrap_values.size() - 1 - tail_count][i]);
    }
    estimates.push_back(estimate);
  }
  return estimates;
}

}  // namespace whorl::evaluation
