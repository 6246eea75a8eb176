#include "matcher/index/geometric_verifier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace whorl::index {
namespace {

using print::Angle;
using print::Point;

constexpr uint32_t kIndexMask = (1 << kIndexBits) - 1;

// Code similarities are clamped at this value: lower ones are no further evidence against a pair.
constexpr int kMinCodeSimilarity = -6 * kOddsScale;

// A pose may be wrong, which limits the evidence of an alignment that contradicts it.
constexpr float kMinPoseLogOdds = -3;

// Aligned minutiae are paired within this squared distance, in kCoordinateUnit.
constexpr float kMaxSquaredPairDistance = 36;

// A pair's weight in the first fit is proportional to its similarity, up to this value.
constexpr int kSaturatingSimilarity = 5 * kOddsScale;

template <size_t N, typename... Values>
std::array<float, N + sizeof...(Values)> AppendFeatures(const std::array<float, N>& features,
                                                        Values... values) {
  return std::apply(
      [&](auto... prefix) { return std::array{prefix..., static_cast<float>(values)...}; },
      features);
}

// A weighted least-squares affine transform from reference to probe coordinates. It is regularized
// toward a rotation, which allows for slight skin distortion.
class AffineFit {
 public:
  void AddPair(Point source, Point target, float weight) {
    const std::array<float, 3> factors{weight, weight * source.x, weight * source.y};
    for (int i = 0; i < 3; ++i) {
      sums_[i][0] += factors[i] * source.x;
      sums_[i][1] += factors[i] * source.y;
      sums_[i][2] += factors[i] * target.x;
      sums_[i][3] += factors[i] * target.y;
    }
    total_weight_ += weight;
  }

  // Writes the transformed `reference` to `aligned`. `prior_rotation`, the estimate from the
  // minutiae's directions, stabilizes a fit to few pairs.
  void TransformMinutiae(CodedPrint reference, Angle prior_rotation,
                         AlignedMinutiae& aligned) const {
    // The strength of the regularization, in units of pair weight times squared distance.
    constexpr float kRegularization = 2500;
    const auto compute_mean = [&](int column) { return sums_[0][column] / total_weight_; };
    const auto compute_moment = [&](int row, int column) {
      return sums_[row + 1][column] - sums_[0][row] * compute_mean(column);
    };
    const Point prior_axis = print::GetUnitVector(prior_rotation);
    Point axis{compute_moment(0, 2) + compute_moment(1, 3) + kRegularization * prior_axis.x,
               compute_moment(0, 3) - compute_moment(1, 2) + kRegularization * prior_axis.y};
    const float length = std::sqrt(axis.x * axis.x + axis.y * axis.y) + 1;
    axis = {axis.x / length, axis.y / length};

    const float xx = compute_moment(0, 0) + kRegularization;
    const float xy = compute_moment(0, 1);
    const float yy = compute_moment(1, 1) + kRegularization;
    // Returns one row of the transform's matrix, by Cramer's rule.
    const auto solve_row = [&](int column, Point rigid_row) {
      const float u = compute_moment(0, column) + kRegularization * rigid_row.x;
      const float v = compute_moment(1, column) + kRegularization * rigid_row.y;
      const float determinant = xx * yy - xy * xy;
      return Point{(u * yy - v * xy) / determinant, (v * xx - u * xy) / determinant};
    };
    const Point x_row = solve_row(2, {axis.x, -axis.y}), y_row = solve_row(3, {axis.y, axis.x});
    const Point source_mean{compute_mean(0), compute_mean(1)};
    const Point target_mean{compute_mean(2), compute_mean(3)};
    const Point residual_axis = print::ToLocal(prior_axis, axis);
    const int rotation = prior_rotation - static_cast<int>(residual_axis.y / print::ToRadians(1));
    aligned.size = reference.minutia_count;
#pragma omp simd
    for (int i = 0; i < reference.minutia_count; ++i) {
      const float x = reference.x()[i] - source_mean.x, y = reference.y()[i] - source_mean.y;
      aligned.x[i] = target_mean.x + x_row.x * x + x_row.y * y;
      aligned.y[i] = target_mean.y + y_row.x * x + y_row.y * y;
      aligned.angles[i] = reference.angles()[i] + rotation;
    }
  }

 private:
  // Weighted sums of products. Rows: 1, source x, source y. Columns: source x and y, target x and
  // y.
  std::array<std::array<float, 4>, 3> sums_{};
  float total_weight_ = 0;
};

}  // namespace

GeometricVerifier::GeometricVerifier(CodedPrint reference, const ProbeFinger& probe,
                                     const PoseTolerance& tolerance)
    : reference_(reference), probe_(probe), tolerance_(tolerance) {
  BestCodeMatches matches;
  FindMostSimilarCodes(reference, probe, tolerance.max_angle, matches);
  std::array<uint8_t, kMaxCodedMinutiae> reference_indexes;
  int pair_count = 0;
  // Only very similar prints exceed the capacity, and they pass without their weakest pairs.
  for (int threshold = 0; threshold < kSaturatingSimilarity * 2; threshold += kOddsScale) {
    pair_count = 0;
    for (int i = 0; i < reference.minutia_count; ++i) {
      reference_indexes[pair_count] = i;
      pair_count += matches.similarities[i] > threshold;
    }
    if (pair_count <= CandidatePairs::kCapacity) break;
  }
  pairs_.size = std::min(pair_count, CandidatePairs::kCapacity);
  for (int k = 0; k < pairs_.size; ++k) {
    const int i = reference_indexes[k], probe_index = matches.probe_indexes[i];
    pairs_.x[k] = reference.x()[i];
    pairs_.y[k] = reference.y()[i];
    pairs_.probe_x[k] = probe.x[probe_index];
    pairs_.probe_y[k] = probe.y[probe_index];
    pairs_.rotation[k] = probe.angles[probe_index] - reference.angles()[i];
    total_weight_ += pairs_.weight[k] = matches.similarities[i];
  }
  consistent_pairs_ = FindConsistentPairs(pairs_);
  if (consistent_pairs_.pair_mask == 0) return;

  const int first_rotation = pairs_.rotation[std::countr_zero(consistent_pairs_.pair_mask)];
  int rotation_sum = 0;
  Point sum;
  for (uint32_t mask = consistent_pairs_.pair_mask; mask != 0; mask &= mask - 1) {
    const int k = std::countr_zero(mask);
    rotation_sum += print::SubtractAngles(pairs_.rotation[k], first_rotation) * pairs_.weight[k];
    sum.x += (pairs_.probe_x[k] - pairs_.x[k]) * pairs_.weight[k];
    sum.y += (pairs_.probe_y[k] - pairs_.y[k]) * pairs_.weight[k];
  }
  mean_rotation_ = first_rotation + rotation_sum / consistent_pairs_.weight;
  mean_translation_ = {sum.x / consistent_pairs_.weight, sum.y / consistent_pairs_.weight};
}

PairConsistencyFeatures GeometricVerifier::ComputePairConsistency() const {
  return AppendFeatures(
      MakeScanFeatures(total_weight_, probe_.minutia_count, reference_.minutia_count, tolerance_),
      1.0F * consistent_pairs_.weight / kOddsScale, ComputeSqrtLogOdds(consistent_pairs_.weight),
      std::popcount(consistent_pairs_.pair_mask),
      std::max(kMinPoseLogOdds, tolerance_.location.ComputeLogOdds(mean_translation_.x) +
                                    tolerance_.location.ComputeLogOdds(mean_translation_.y)),
      std::max(kMinPoseLogOdds,
               tolerance_.rotation.ComputeLogOdds(print::SubtractAngles(mean_rotation_, 0))));
}

AlignedOverlapFeatures GeometricVerifier::ComputeAlignedOverlap() const {
  if (consistent_pairs_.pair_mask == 0) {
    return AppendFeatures(ComputePairConsistency(), 0, 0, 0, 0, 0);
  }
  AffineFit fit;
  for (uint32_t mask = consistent_pairs_.pair_mask; mask != 0; mask &= mask - 1) {
    const int k = std::countr_zero(mask);
    fit.AddPair({pairs_.x[k], pairs_.y[k]}, {pairs_.probe_x[k], pairs_.probe_y[k]},
                std::min(1.0F * pairs_.weight[k] / kSaturatingSimilarity, 1.0F));
  }

  AlignedMinutiae aligned;
  NearestMinutiae nearest;
  const auto compute_proximity = [&](int i) {
    return std::max(0.0F, 1 - std::bit_cast<float>(nearest[i]) / kMaxSquaredPairDistance);
  };
  fit.TransformMinutiae(reference_, mean_rotation_, aligned);
  FindNearestMinutiae(aligned, probe_, nearest);
  for (int i = 0; i < reference_.minutia_count; ++i) {
    const float proximity = compute_proximity(i);
    if (proximity == 0) continue;
    const int probe_index = nearest[i] & kIndexMask;
    fit.AddPair(Point(reference_.x()[i], reference_.y()[i]),
                {probe_.x[probe_index], probe_.y[probe_index]}, 2 * proximity);
  }
  fit.TransformMinutiae(reference_, mean_rotation_, aligned);
  FindNearestMinutiae(aligned, probe_, nearest);

  float paired_count = 0, unpaired_count = 0;
  float proximity_sum = 0, fourth_power_sum = 0, similarity_sum = 0;
  uint64_t paired_probe_mask = 0;
  for (int i = 0; i < reference_.minutia_count; ++i) {
    const int probe_index = nearest[i] & kIndexMask;
    const float proximity = compute_proximity(i);
    if (proximity > 0 && (paired_probe_mask >> probe_index & 1) == 0) {
      paired_probe_mask |= uint64_t{1} << probe_index;
      ++paired_count;
      proximity_sum += proximity;
      fourth_power_sum += proximity * proximity * proximity * proximity;
      const int similarity = probe_.ComputeCodeSimilarity(probe_index, reference_, i);
      similarity_sum += proximity * std::max(similarity - kMinCodeSimilarity, 0);
    } else if (probe_.ContainsPoint({aligned.x[i], aligned.y[i]})) {
      ++unpaired_count;
    }
  }
  return AppendFeatures(ComputePairConsistency(), paired_count, proximity_sum, fourth_power_sum,
                        similarity_sum / kOddsScale, unpaired_count);
}

}  // namespace whorl::index
