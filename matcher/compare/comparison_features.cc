#include "matcher/compare/comparison_features.h"

#include <algorithm>
#include <bitset>
#include <cmath>

namespace whorl::compare {
namespace {

using mcc::ScoredPair;
using print::FingerprintFeatures;
using print::kMaxMinutiae;
using print::kMaxPrintSide;
using print::Minutia;
using print::MinutiaType;
using print::Point;
using print::RidgeField;
using print::Square;
using print::SubtractAngles;

// The warp variance, in square pixels, at which an unpaired minutia adds 0.5 to kUnpairedNearPairs.
constexpr float kNearVariance = 15;
// Two pairs at this distance in pixels, with directions within this Angle, add 0.5 to kCrowding.
constexpr float kCrowdingDistance = 40;
constexpr int kMaxCrowdingAngle = 20;
// The differences that give an error of 0.5: an Angle, and a fraction of the period.
constexpr float kOrientationScale = 8;
constexpr float kPeriodScale = 0.1F;
// The ridge fields are sampled at every second cell. A prior with the typical non-mated error keeps
// a tiny overlap from counting as evidence.
constexpr int kFieldStep = 2;
constexpr float kPriorCellCount = 3, kPriorError = 1;

constexpr float ApplySaturation(float value) { return Square(value) / (1 + Square(value)); }

RidgeField::Cell GetCellAtPoint(const RidgeField& field, Point point) {
  return field.GetCellAt(point.x, point.y);
}

float NormalizeClarity(RidgeField::Cell cell) {
  return cell.clarity * (1.0F / RidgeField::kMaxClarity);
}

// The probability that a print would show a minutia at a given point. Without a ridge field, the
// foreground is a 16-sided bounding polygon of the minutiae, which approximates their convex hull
// and is much faster.
class VisibilityMap {
 public:
  VisibilityMap(const FingerprintFeatures& print, bool from_image)
      : field_(from_image ? &print.field : nullptr) {
    if (from_image) return;
    min_projections_.fill(kMaxPrintSide * 4);
    max_projections_.fill(-kMaxPrintSide * 4);
    for (const Minutia& minutia : print.minutiae) {
      for (size_t i = 0; i < kNormalX.size(); ++i) {
        const float projection = kNormalX[i] * minutia.x + kNormalY[i] * minutia.y;
        min_projections_[i] = std::min(min_projections_[i], projection);
        max_projections_[i] = std::max(max_projections_[i], projection);
      }
    }
  }

  float operator()(Point point) const {
    if (field_ != nullptr) return NormalizeClarity(GetCellAtPoint(*field_, point));
    int violation_count = 0;
    for (size_t i = 0; i < kNormalX.size(); ++i) {
      const float projection = kNormalX[i] * point.x + kNormalY[i] * point.y;
      violation_count += (projection < min_projections_[i]) + (projection > max_projections_[i]);
    }
    return violation_count == 0;
  }

 private:
  using DirectionValues = std::array<float, 8>;
  static constexpr DirectionValues kNormalX = {1, 2, 1, 1, 0, -1, -1, -2};
  static constexpr DirectionValues kNormalY = {0, 1, 1, 2, 1, 2, 1, 1};

  const RidgeField* field_;
  DirectionValues min_projections_{}, max_projections_{};
};

void AddPairFeatures(const PrintPair& prints, std::span<const ScoredPair> pairs,
                     ComparisonFeatures& features) {
  features.values[ComparisonFeatures::kPairCount] = pairs.size();
  for (size_t i = 0; i < pairs.size(); ++i) {
    const Minutia &minutia_a = prints.a.minutiae[pairs[i].a],
                  &minutia_b = prints.b.minutiae[pairs[i].b];
    features.values[ComparisonFeatures::kPairLogLikelihoodRatio] += pairs[i].similarity;
    features.values[ComparisonFeatures::kPairCylinderSimilarity] +=
        prints.cylinder_similarities.row(pairs[i].a)[pairs[i].b];
    if (minutia_a.type != MinutiaType::kUnknown && minutia_b.type != MinutiaType::kUnknown) {
      features.values[ComparisonFeatures::kTypeAgreement] +=
          minutia_a.type == minutia_b.type ? 1 : -1;
    }
    for (const ScoredPair& earlier_pair : pairs.first(i)) {
      const Minutia& neighbor = prints.a.minutiae[earlier_pair.a];
      if (std::abs(SubtractAngles(neighbor.angle, minutia_a.angle)) >= kMaxCrowdingAngle) continue;
      const float squared_distance =
          Square(neighbor.x - minutia_a.x) + Square(neighbor.y - minutia_a.y);
      features.values[ComparisonFeatures::kCrowding] +=
          1 - ApplySaturation(squared_distance / Square(kCrowdingDistance));
    }
  }
}

void AddUnpairedFeatures(const PrintPair& prints, const Alignment& alignment,
                         ComparisonFeatures& features) {
  std::bitset<kMaxMinutiae> paired_a, paired_b;
  for (const ScoredPair& pair : alignment.pairs) paired_a[pair.a] = paired_b[pair.b] = true;
  const VisibilityMap visibility_a(prints.a, prints.from_images()),
      visibility_b(prints.b, prints.from_images());
  const RigidTransform& transform = alignment.transform;
  for (size_t i = 0; i < prints.a.minutiae.size(); ++i) {
    if (paired_a[i]) continue;
    const float unpaired_weight = Square(prints.GetConfidence(prints.a.minutiae[i])) *
                                  visibility_b(transform.ToB(alignment.warp.predicted_point(i)));
    features.values[ComparisonFeatures::kUnpaired] += unpaired_weight;
    features.values[ComparisonFeatures::kUnpairedNearPairs] +=
        unpaired_weight * kNearVariance / (kNearVariance + alignment.warp.variance(i));
  }
  PointArray points(prints.b.minutiae.size());
  for (int j = 0; j < points.size(); ++j)
    points.Set(j, transform.FromB(ToPoint(prints.b.minutiae[j])));
  alignment.warp.DisplacePoints(points, -1);
  for (int j = 0; j < points.size(); ++j) {
    if (paired_b[j]) continue;
    features.values[ComparisonFeatures::kUnpaired] +=
        Square(prints.GetConfidence(prints.b.minutiae[j])) * visibility_a(transform.ToA(points[j]));
  }
}

void AddFieldFeatures(const RidgeField& a, const RidgeField& b, const Alignment& alignment,
                      ComparisonFeatures& features) {
  const RigidTransform& transform = alignment.transform;
  PointArray points((a.row_count / kFieldStep + 1) * (a.column_count / kFieldStep + 1));
  std::vector<RidgeField::Cell> cells;
  cells.reserve(points.size());
  for (int row = 0; row < a.row_count; row += kFieldStep) {
    for (int column = 0; column < a.column_count; column += kFieldStep) {
      const RidgeField::Cell cell = a.cells[row * a.column_count + column];
      if (cell.clarity == 0) continue;
      points.Set(cells.size(), transform.FromA({a.left + (column + 0.5F) * RidgeField::kCellSize,
                                                a.top + (row + 0.5F) * RidgeField::kCellSize}));
      cells.push_back(cell);
    }
  }
  points.x.resize(cells.size());
  points.y.resize(cells.size());
  alignment.warp.DisplacePoints(points, 1);

  float overlap = kPriorCellCount, orientation_error = kPriorError, period_error = kPriorError;
  for (int i = 0; i < points.size(); ++i) {
    const RidgeField::Cell cell_a = cells[i], cell_b = GetCellAtPoint(b, transform.ToB(points[i]));
    if (cell_b.clarity == 0) continue;
    const float weight = NormalizeClarity(cell_a) * NormalizeClarity(cell_b);
    const int orientation_difference =
        SubtractAngles(2 * (cell_a.orientation + transform.rotation), 2 * cell_b.orientation);
    const float period_difference =
        2.0F * (cell_a.period - cell_b.period) / (cell_a.period + cell_b.period + 1);
    overlap += weight;
    orientation_error +=
        weight * ApplySaturation(orientation_difference * (0.5F / kOrientationScale));
    period_error += weight * ApplySaturation(period_difference * (1 / kPeriodScale));
  }
  features.values[ComparisonFeatures::kOrientationError] = orientation_error / overlap;
  features.values[ComparisonFeatures::kPeriodError] = period_error / overlap;
  features.values[ComparisonFeatures::kOverlap] = overlap;
}

}  // namespace

ComparisonFeatures ComputeComparisonFeatures(const PrintPair& prints, const Alignment& alignment) {
  ComparisonFeatures features;
  features.values[ComparisonFeatures::kConstant] = 1;
  features.values[ComparisonFeatures::kLogPossiblePairCount] =
      std::log(1.0F + prints.a.minutiae.size() * prints.b.minutiae.size());
  AddPairFeatures(prints, alignment.pairs, features);
  AddUnpairedFeatures(prints, alignment, features);
  if (prints.from_images()) AddFieldFeatures(prints.a.field, prints.b.field, alignment, features);
  return features;
}

}  // namespace whorl::compare
