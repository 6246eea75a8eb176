#include "matcher/tools/fit/calibration_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

namespace whorl::fit {
namespace {

using compare::Calibration;
using compare::CalibrationTable;
using Row = NonMatedDistribution::Row;

// The target ratio of the observed to the nominal false match rate: a margin for other sensors.
constexpr double kTargetFmrRatio = 0.8;
// A quantile with fewer pairs above it is too noisy to use.
constexpr double kMinExceedanceCount = 10;
// A population contributes to a row only if it measures the knots up to this one.
constexpr int kMinMeasuredKnot = 6;
// The tail is fitted to this fraction of each population's pairs, up to kMaxTailCount pairs, which
// bounds the weight of one sensor.
constexpr double kTailFraction = 3e-4;
constexpr double kMaxTailCount = 150;
// A row's tail is averaged with that of all rows, which has the weight of this many pairs.
constexpr double kPooledTailCount = 300;

double GetExceedanceCount(const Row& row, int knot) {
  return row.total_weight * kTargetFmrRatio * std::pow(10, -knot * Calibration::kScoreStep / 10);
}

struct Exceedances {
  float threshold = 0;
  double excess_sum = 0;
  double count = 0;
};

// Describes the highest values of `row`, whose weights sum to `count`. `row` must be sorted.
Exceedances FindExceedances(const Row& row, double count) {
  double weight_sum = 0, weighted_sum = 0;
  Exceedances exceedances;
  for (const auto& [log_odds, weight] : row.values) {
    exceedances = {log_odds, weighted_sum - weight_sum * log_odds, weight_sum};
    weight_sum += weight;
    weighted_sum += weight * log_odds;
    if (weight_sum >= count) break;
  }
  return exceedances;
}

// Adds the tails of `rows`, which must be sorted, to `tail`.
void AddTails(std::span<const Row* const> rows, Exceedances& tail) {
  for (const Row* row : rows) {
    const Exceedances row_tail =
        FindExceedances(*row, std::min(kTailFraction * row->total_weight, kMaxTailCount));
    tail.excess_sum += row_tail.excess_sum;
    tail.count += row_tail.count;
  }
}

// Returns nullopt if `rows`, which must be sorted, is empty.
std::optional<Calibration> FitRow(std::span<const Row* const> rows, double pooled_mean_excess,
                                  double tail_safety_factor) {
  if (rows.empty()) return std::nullopt;
  Exceedances tail{.excess_sum = kPooledTailCount * pooled_mean_excess, .count = kPooledTailCount};
  AddTails(rows, tail);
  // An exponential tail falls by a factor of e per mean excess.
  const double mean_excess = tail.excess_sum / tail.count;
  Calibration calibration{
      .tail_slope = static_cast<float>(tail_safety_factor * 10 / std::numbers::ln10 / mean_excess)};
  calibration.knots.fill(std::numeric_limits<float>::lowest());
  for (const Row* row : rows) {
    float quantile = 0;
    for (int knot = 0; knot < Calibration::kKnotCount; ++knot) {
      const double count = GetExceedanceCount(*row, knot);
      quantile = count >= kMinExceedanceCount
                     ? FindExceedances(*row, count).threshold
                     : quantile + Calibration::kScoreStep / calibration.tail_slope;
      calibration.knots[knot] = std::max(calibration.knots[knot], quantile);
    }
  }
  return calibration;
}

}  // namespace

void NonMatedDistribution::Add(float log_odds, float effective_minutia_count) {
  const auto weights = CalibrationTable::ComputeRowWeights(effective_minutia_count);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].total_weight += weights[i];
    if (weights[i] > 0) rows[i].values.emplace_back(log_odds, weights[i]);
  }
}

void NonMatedDistribution::AddUnscored(float effective_minutia_count) {
  const auto weights = CalibrationTable::ComputeRowWeights(effective_minutia_count);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].total_weight += weights[i];
}

CalibrationTable FitCalibrations(std::vector<NonMatedDistribution> populations,
                                 double tail_safety_factor) {
  std::array<std::vector<const Row*>, CalibrationTable::kRowCount> measured_rows;
  Exceedances pooled_tail;
  for (size_t i = 0; i < measured_rows.size(); ++i) {
    for (NonMatedDistribution& population : populations) {
      Row& row = population.rows[i];
      if (GetExceedanceCount(row, kMinMeasuredKnot) < kMinExceedanceCount) continue;
      std::ranges::sort(row.values, std::greater(), &NonMatedDistribution::WeightedValue::log_odds);
      measured_rows[i].push_back(&row);
    }
    AddTails(measured_rows[i], pooled_tail);
  }
  std::array<std::optional<Calibration>, CalibrationTable::kRowCount> fitted_rows;
  for (size_t i = 0; i < fitted_rows.size(); ++i) {
    fitted_rows[i] =
        FitRow(measured_rows[i], pooled_tail.excess_sum / pooled_tail.count, tail_safety_factor);
  }
  // A row without enough pairs copies the nearest one that has them.
  CalibrationTable table;
  for (int i = 0; i < CalibrationTable::kRowCount; ++i) {
    int min_distance = CalibrationTable::kRowCount;
    for (int j = 0; j < CalibrationTable::kRowCount; ++j) {
      const std::optional<Calibration>& fitted_row = fitted_rows[j];
      if (!fitted_row || std::abs(i - j) >= min_distance) continue;
      min_distance = std::abs(i - j);
      table.rows[i] = *fitted_row;
    }
  }
  return table;
}

}  // namespace whorl::fit
