#include "matcher/compare/ridge_features.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "matcher/compare/ridge_alignment.h"
#include "matcher/compare/smoothing.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::compare {
namespace {

using print::ComputeDotProduct;
using print::FingerprintFeatures;
using print::Minutia;
using print::Plane;
using print::Point;
using print::RidgeField;
using print::Square;

// Added to the overlap under every mean, so that a tiny overlap is no evidence.
constexpr float kPriorOverlap = 10;

Plane<float> ComputeLocalCorrelations(const Plane<RidgeAlignment::Agreement>& agreements) {
  constexpr float kDecay = 0.3F, kPriorWeight = 0.02F;
  Plane<Eigen::Array2f> sums(agreements.width, agreements.height, Eigen::Array2f::Zero());
  std::ranges::transform(agreements.values, sums.values.begin(), [](const auto& agreement) {
    return Eigen::Array2f(agreement.cosine, agreement.weight);
  });
  SmoothExponentially(sums, kDecay);
  Plane<float> correlations(sums.width, sums.height);
  std::ranges::transform(sums.values, correlations.values.begin(), [&](const Eigen::Array2f& sum) {
    return sum[0] / (sum[1] + kPriorWeight);
  });
  return correlations;
}

// Returns the change of orientation around a cell: 0 for straight ridges, and 1.5 at a core.
float ComputeCurvature(const RidgeField& field, int column, int row) {
  const int doubled_orientation = 2 * field.GetCell(column, row).orientation;
  int difference_sum = 0;
  for (const auto& [dx, dy] : {std::pair(1, 0), {0, 1}, {-1, 0}, {0, -1}}) {
    const RidgeField::Cell neighbor = field.GetCell(column + dx, row + dy);
    if (neighbor.clarity == 0) continue;
    difference_sum +=
        std::abs(print::SubtractAngles(2 * neighbor.orientation, doubled_orientation));
  }
  return std::min(difference_sum / 64.0F, 1.5F);
}

// Returns the error, in [0, 1], between the `tangent` of a mapped ridge and the ridges of `field`
// at `point`.
float ComputeOrientationError(Point tangent, const RidgeField& field, Point point) {
  constexpr float kHalfErrorSquaredSine = 0.03F;  // 10 degrees.
  const RidgeField::Cell cell = field.GetCellAt(point.x, point.y);
  if (cell.clarity == 0) return 0;
  const float squared_sine = Square(ComputeDotProduct(tangent, print::GetRidgeNormal(cell))) /
                             (ComputeDotProduct(tangent, tangent) + 1e-6F);
  return squared_sine / (squared_sine + kHalfErrorSquaredSine);
}

void AddAreaFeatures(const FingerprintFeatures& a, const FingerprintFeatures& b,
                     const RidgeAlignment& alignment, const Plane<float>& correlations,
                     RidgeFeatures& features) {
  auto& values = features.values;
  float overlap = kPriorOverlap;
  for (int row = 0, index = 0; row < correlations.height; ++row) {
    for (int column = 0; column < correlations.width; ++column, ++index) {
      const float weight = alignment.agreements().values[index].weight;
      if (weight == 0) continue;
      overlap += weight;
      if (const float correlation = correlations.values[index]; correlation > 0.6F) {
        const float excess = weight * (correlation - 0.6F);
        values[RidgeFeatures::kCorrelatedFraction] += excess;
        values[RidgeFeatures::kHighlyCorrelatedFraction] +=
            weight * std::max(0.0F, correlation - 0.8F);
        values[RidgeFeatures::kCorrelatedCurvedArea] +=
            excess * ComputeCurvature(a.field, column, row);
      }
      const Point target = alignment.targets().values[index],
                  initial_target = alignment.initial_targets().values[index];
      values[RidgeFeatures::kMeanRefinement] +=
          weight *
          std::sqrt(Square(target.x - initial_target.x) + Square(target.y - initial_target.y));
      const Point tangent = print::GetUnitVector(a.field.cells[index].orientation);
      values[RidgeFeatures::kOrientationError] +=
          weight * ComputeOrientationError(alignment.MapVector(index, tangent), b.field, target);
    }
  }
  values[RidgeFeatures::kMeanRefinement] /= ComputeRidgePeriod(b);
  for (const int feature :
       {RidgeFeatures::kCorrelatedFraction, RidgeFeatures::kHighlyCorrelatedFraction,
        RidgeFeatures::kMeanRefinement, RidgeFeatures::kOrientationError}) {
    values[feature] /= overlap;
  }
}

float CountVortices(const RidgeAlignment& alignment) {
  const Plane<WrappedPhase> phases = alignment.GetPhaseDifferences();
  const Plane<RidgeAlignment::Agreement>& agreements = alignment.agreements();
  float vortex_count = 0;
  for (int row = 0; row + 1 < phases.height; ++row) {
    for (int column = 0; column + 1 < phases.width; ++column) {
      const float weight = std::min(
          {agreements.at(column, row).weight, agreements.at(column + 1, row).weight,
           agreements.at(column, row + 1).weight, agreements.at(column + 1, row + 1).weight});
      if (weight > 0 && ComputeWindingNumber(phases, column, row) != 0) vortex_count += weight;
    }
  }
  return vortex_count;
}

// Pairs the minutiae again under the refined mapping, which also finds pairs that distortion hid.
float CountConfirmedPairs(const FingerprintFeatures& a, const FingerprintFeatures& b,
                          const RidgeAlignment& alignment, const Plane<float>& correlations) {
  constexpr float kAlongDeviation = 0.7F, kAcrossDeviation = 0.35F;  // In ridge periods.
  constexpr float kDirectionConcentration = 12, kMaxCost = 6;
  const float period = ComputeRidgePeriod(b);
  float pair_count = 0;
  for (const Minutia& minutia : a.minutiae) {
    const int cell_index = alignment.FindCellIndex(ToPoint(minutia));
    const float correlation = correlations.values[cell_index];
    if (correlation <= 0) continue;
    const Point target = alignment.MapPoint(ToPoint(minutia));
    const Point direction = alignment.MapVector(cell_index, print::GetUnitVector(minutia.angle));
    const float length = std::sqrt(ComputeDotProduct(direction, direction)) + 1e-6F;
    const Point axis{direction.x / length, direction.y / length};
    float min_cost = kMaxCost;
    for (const Minutia& other : b.minutiae) {
      const Point offset = print::ToLocal(axis, {other.x - target.x, other.y - target.y});
      const float cost = (Square(offset.x * (1 / (kAlongDeviation * period))) +
                          Square(offset.y * (1 / (kAcrossDeviation * period)))) /
                         2;
      if (cost >= min_cost) continue;
      const float cosine = ComputeDotProduct(axis, print::GetUnitVector(other.angle));
      min_cost = std::min(min_cost, cost + kDirectionConcentration * (1 - cosine));
    }
    if (min_cost < kMaxCost) pair_count += std::exp(-min_cost) * Square(correlation);
  }
  return pair_count;
}

RidgeFeatures MeasureRidges(const FingerprintFeatures& a, const FingerprintFeatures& b,
                            std::span<const mcc::ScoredPair> pairs) {
  const RidgeAlignment alignment(a, b, pairs);
  const Plane<float> correlations = ComputeLocalCorrelations(alignment.agreements());
  RidgeFeatures features;
  AddAreaFeatures(a, b, alignment, correlations, features);
  features.values[RidgeFeatures::kVortexCount] = CountVortices(alignment);
  features.values[RidgeFeatures::kConfirmedPairCount] =
      CountConfirmedPairs(a, b, alignment, correlations);
  return features;
}

}  // namespace

RidgeFeatures ComputeRidgeFeatures(const FingerprintFeatures& a, const FingerprintFeatures& b,
                                   const ComparisonResult& result) {
  const bool is_swapped = PrecedesInCanonicalOrder(b, a);
  std::vector<mcc::ScoredPair> pairs = result.pairs;
  if (is_swapped) {
    for (mcc::ScoredPair& pair : pairs) std::swap(pair.a, pair.b);
  }
  RidgeFeatures features = simd::RunWithAvx2(
      [&] { return MeasureRidges(is_swapped ? b : a, is_swapped ? a : b, pairs); });
  auto& values = features.values;
  values[RidgeFeatures::kConstant] = 1;
  values[RidgeFeatures::kMinutiaLogOdds] = result.log_odds;
  values[RidgeFeatures::kCylinderScore] =
      result.features.values[ComparisonFeatures::kCylinderScore];
  values[RidgeFeatures::kLogPossiblePairCount] =
      result.features.values[ComparisonFeatures::kLogPossiblePairCount];
  values[RidgeFeatures::kLogEffectiveMinutiaCount] = std::log(1 + result.effective_minutia_count);
  return features;
}

}  // namespace whorl::compare
