#include "matcher/compare/alignment.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace whorl::compare {
namespace {

using mcc::ScoredPair;
using print::Angle;
using print::FingerprintFeatures;
using print::GetUnitVector;
using print::kFullCircle;
using print::kMaxMinutiae;
using print::kPi;
using print::Minutia;
using print::Point;
using print::Square;
using print::SubtractAngles;
using print::ToAngle;
using print::ToLocal;

// The constants were tuned on the FVC 2002 and MINEX prints. Lengths are in pixels, and angles in
// Angle units.

// Tolerances for a candidate pair to be an inlier of the seed's transform.
constexpr float kMaxInlierRotationError = 20;
constexpr float kInlierTolerance = 8;
constexpr float kInlierTolerancePerPixel = 0.25F;
constexpr float kMaxInlierDistance = 160;
constexpr size_t kTypicalInlierCount = 32;
// In the rotation estimate, a direction has the same weight as a location at this radius.
constexpr float kDirectionWeightRadius = 25;

// Tolerances for pairing two minutiae under the rigid transform alone.
constexpr int kMaxPairRotationError = 22;
constexpr int kSectorSize = 4, kSectorCount = kFullCircle / kSectorSize;
constexpr float kPairTolerance = 14;
constexpr float kPairTolerancePerPixel = 0.16F;

// Measurement noise of a minutia. A ridge ending moves along its ridge with pressure.
constexpr float kAlongDeviation = 3.6F;
constexpr float kAcrossDeviation = 1.8F;
constexpr float kDirectionDeviation = 8;
// Square pixels of a non-mated print per minutia with a compatible direction.
constexpr float kAreaPerRandomMinutia = 6000;
constexpr float kCylinderWeight = 3;
constexpr float kTypicalCylinderSimilarity = 0.4F;

constexpr float ComputeSquaredNorm(Point p) { return p.x * p.x + p.y * p.y; }
constexpr Point SubtractPoints(Point p, Point q) { return {p.x - q.x, p.y - q.y}; }

RigidTransform EstimateRigidTransform(const FingerprintFeatures& a, const FingerprintFeatures& b,
                                      const ScoredPair& seed,
                                      std::span<const ScoredPair> candidate_pairs) {
  const Minutia &seed_a = a.minutiae[seed.a], &seed_b = b.minutiae[seed.b];
  const Angle seed_rotation = seed_b.angle - seed_a.angle;
  const RigidTransform seed_transform{ToPoint(seed_a), ToPoint(seed_b), seed_rotation,
                                      GetUnitVector(seed_rotation)};
  absl::InlinedVector<ScoredPair, kTypicalInlierCount> inliers;  // They include the seed.
  for (const ScoredPair& pair : candidate_pairs) {
    const Minutia &minutia_a = a.minutiae[pair.a], &minutia_b = b.minutiae[pair.b];
    const int rotation_error = SubtractAngles(minutia_b.angle - minutia_a.angle, seed_rotation);
    if (std::abs(rotation_error) > kMaxInlierRotationError) continue;
    const Point p = seed_transform.FromA(ToPoint(minutia_a)),
                q = seed_transform.FromB(ToPoint(minutia_b));
    const float distance = std::sqrt(ComputeSquaredNorm(p));
    if (distance <= kMaxInlierDistance &&
        ComputeSquaredNorm(SubtractPoints(p, q)) <=
            Square(kInlierTolerance + kInlierTolerancePerPixel * distance)) {
      inliers.push_back(pair);
    }
  }
  return FitRigidTransform(a, b, inliers);
}

struct PairCandidate {
  int a, b;
  Point point;           // The location of b's minutia, in the common frame.
  Point axis;            // The unit vector of its direction.
  float base_log_ratio;  // The part of the log likelihood ratio that is independent of the warp.
};

std::vector<PairCandidate> ListCandidates(const PrintPair& prints, const RigidTransform& transform,
                                          const PointArray& sites) {
  const std::vector<Minutia>& minutiae_b = prints.b.minutiae;
  const int minutia_count_b = minutiae_b.size();
  // A counting sort by direction over two full circles, so that the minutiae compatible with one of
  // a's form a contiguous range.
  std::array<int16_t, 2 * kSectorCount + 1> sector_starts{};
  for (const Minutia& minutia : minutiae_b) ++sector_starts[minutia.angle / kSectorSize];
  std::copy_n(sector_starts.begin(), kSectorCount, sector_starts.begin() + kSectorCount);
  std::inclusive_scan(sector_starts.begin(), sector_starts.end(), sector_starts.begin());
  std::array<uint8_t, 2 * kMaxMinutiae> indexes_by_direction;
  std::array<Point, kMaxMinutiae> points_b;
  for (int j = 0; j < minutia_count_b; ++j) {
    const int sector = minutiae_b[j].angle / kSectorSize;
    indexes_by_direction[--sector_starts[sector]] =
        indexes_by_direction[--sector_starts[sector + kSectorCount]] = j;
    points_b[j] = transform.FromB(ToPoint(minutiae_b[j]));
  }

  std::vector<PairCandidate> candidates;
  candidates.reserve(sites.size());
  for (int i = 0; i < sites.size(); ++i) {
    const Minutia& minutia_a = prints.a.minutiae[i];
    const float squared_tolerance =
        Square(kPairTolerance + kPairTolerancePerPixel * std::sqrt(ComputeSquaredNorm(sites[i])));
    const int min_angle =
        static_cast<Angle>(minutia_a.angle + transform.rotation - kMaxPairRotationError);
    const int end_rank = sector_starts[(min_angle + 2 * kMaxPairRotationError) / kSectorSize + 1];
    for (int rank = sector_starts[min_angle / kSectorSize]; rank < end_rank; ++rank) {
      const int j = indexes_by_direction[rank];
      if (ComputeSquaredNorm(SubtractPoints(points_b[j], sites[i])) > squared_tolerance) continue;
      const Minutia& minutia_b = minutiae_b[j];
      const int rotation_error =
          SubtractAngles(minutia_b.angle - minutia_a.angle, transform.rotation);
      const float log_ratio =
          std::log(kAreaPerRandomMinutia / (2 * kPi)) -
          Square(rotation_error / kDirectionDeviation) / 2 + prints.GetConfidence(minutia_a) +
          prints.GetConfidence(minutia_b) - 2 +
          kCylinderWeight * (prints.cylinder_similarities.row(i)[j] - kTypicalCylinderSimilarity);
      candidates.push_back({i, j, points_b[j], GetUnitVector(minutia_b.angle), log_ratio});
    }
  }
  return candidates;
}

// Returns the log likelihood ratio of `candidate`, or `lower_bound` if a cheap bound shows that the
// ratio does not exceed it.
float ComputeLogLikelihoodRatio(const PairCandidate& candidate, const Warp& warp,
                                float lower_bound) {
  const Point residual =
      ToLocal(candidate.axis, SubtractPoints(candidate.point, warp.predicted_point(candidate.a)));
  const float along_variance = warp.variance(candidate.a) + Square(kAlongDeviation);
  const float across_variance = warp.variance(candidate.a) + Square(kAcrossDeviation);
  const float unnormalized_log_ratio =
      candidate.base_log_ratio -
      (Square(residual.x) / along_variance + Square(residual.y) / across_variance) / 2;
  if (unnormalized_log_ratio - std::log(kAlongDeviation * kAcrossDeviation) <= lower_bound)
    return lower_bound;
  return unnormalized_log_ratio - std::log(along_variance * across_variance) / 2;
}

}  // namespace

RigidTransform FitRigidTransform(const FingerprintFeatures& a, const FingerprintFeatures& b,
                                 std::span<const ScoredPair> pairs) {
  Point sum_a, sum_b;
  for (const ScoredPair& pair : pairs) {
    sum_a = {sum_a.x + a.minutiae[pair.a].x, sum_a.y + a.minutiae[pair.a].y};
    sum_b = {sum_b.x + b.minutiae[pair.b].x, sum_b.y + b.minutiae[pair.b].y};
  }
  const Point mean_a{sum_a.x / pairs.size(), sum_a.y / pairs.size()},
      mean_b{sum_b.x / pairs.size(), sum_b.y / pairs.size()};
  Point rotation_sum;
  for (const ScoredPair& pair : pairs) {
    const Minutia &minutia_a = a.minutiae[pair.a], &minutia_b = b.minutiae[pair.b];
    const Point location_term = ToLocal(SubtractPoints(ToPoint(minutia_a), mean_a),
                                        SubtractPoints(ToPoint(minutia_b), mean_b));
    const Point direction_term = GetUnitVector(minutia_b.angle - minutia_a.angle);
    rotation_sum.x += location_term.x + Square(kDirectionWeightRadius) * direction_term.x;
    rotation_sum.y += location_term.y + Square(kDirectionWeightRadius) * direction_term.y;
  }
  const Angle rotation = ToAngle(std::atan2(-rotation_sum.y, rotation_sum.x));
  return {mean_a, mean_b, rotation, GetUnitVector(rotation)};
}

Alignment AlignPrints(const PrintPair& prints, const ScoredPair& seed,
                      std::span<const ScoredPair> candidate_pairs) {
  const RigidTransform transform =
      EstimateRigidTransform(prints.a, prints.b, seed, candidate_pairs);
  PointArray sites(prints.a.minutiae.size());
  for (int i = 0; i < sites.size(); ++i)
    sites.Set(i, transform.FromA(ToPoint(prints.a.minutiae[i])));
  std::vector<PairCandidate> candidates = ListCandidates(prints, transform, sites);
  Alignment alignment{.transform = transform, .warp = Warp(std::move(sites))};
  while (true) {
    PairCandidate best_candidate{};
    float best_log_ratio = 0;
    for (const PairCandidate& candidate : candidates) {
      const float log_ratio = ComputeLogLikelihoodRatio(candidate, alignment.warp, best_log_ratio);
      if (log_ratio > best_log_ratio) best_candidate = candidate, best_log_ratio = log_ratio;
    }
    if (best_log_ratio == 0) return alignment;
    alignment.pairs.push_back({best_candidate.a, best_candidate.b, best_log_ratio});
    alignment.warp.AddObservation(best_candidate.a, best_candidate.point,
                                  kAlongDeviation * kAcrossDeviation);
    std::erase_if(candidates, [&](const PairCandidate& candidate) {
      return candidate.a == best_candidate.a || candidate.b == best_candidate.b;
    });
  }
}

}  // namespace whorl::compare
