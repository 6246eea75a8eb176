#include "matcher/compare/ridge_alignment.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "matcher/compare/alignment.h"
#include "matcher/compare/smoothing.h"

namespace whorl::compare {
namespace {

using mcc::ScoredPair;
using print::ComputeDotProduct;
using print::FingerprintFeatures;
using print::kFullCircle;
using print::Minutia;
using print::Plane;
using print::Point;
using print::RidgeField;
using print::Square;

// The constants were tuned on the public prints. A more flexible mapping aligns more mated pairs
// fully, but non-mated pairs gain more from it.

constexpr float kPairNoiseVariance = 8;  // In square pixels.
// Ridges constrain only the displacement across them. Each minutia pair constrains the displacement
// along them, with the weight of this many cells.
constexpr float kPairConstraintWeight = 0.5F;
// These damp the unconstrained direction, relative to the local weight, and the extrapolation.
constexpr float kRelativeDamping = 0.005F;
constexpr float kAbsoluteDamping = 1e-4F;
// At this distance in pixels from the nearest pair, a cell has half the priority in unwrapping.
constexpr float kUnwrappingRadius = 30;

// The normal equations of a cell's displacement: the matrix entries xx, xy and yy, then the right
// side. The rest is padding for vector instructions.
using NormalEquations = Eigen::Array<float, 8, 1>;

// Returns the equations that require a displacement of `weighted_shift` / `weight` along `axis`.
NormalEquations MakeConstraint(Point axis, float weight, float weighted_shift) {
  const auto [x, y] = axis;
  return {weight * x * x,
          weight * x * y,
          weight * y * y,
          weighted_shift * x,
          weighted_shift * y,
          0,
          0,
          0};
}

Point SolveDisplacement(const NormalEquations& terms) {
  const float damping = kRelativeDamping * (terms[0] + terms[2]) + kAbsoluteDamping;
  const float xx = terms[0] + damping, xy = terms[1], yy = terms[2] + damping;
  const float factor = 1 / (xx * yy - xy * xy);
  return {(yy * terms[3] - xy * terms[4]) * factor, (xx * terms[4] - xy * terms[3]) * factor};
}

Point GetCellCenter(const RidgeField& field, int column, int row) {
  return {field.left + (column + 0.5F) * RidgeField::kCellSize - 0.5F,
          field.top + (row + 0.5F) * RidgeField::kCellSize - 0.5F};
}

// Returns the location in `b` of each cell center of `a`, by a Gaussian process through `pairs`.
Plane<Point> InterpolatePairs(const FingerprintFeatures& a, const FingerprintFeatures& b,
                              std::span<const ScoredPair> pairs) {
  const RigidTransform transform = FitRigidTransform(a, b, pairs);
  PointArray sites(pairs.size());
  for (int i = 0; i < sites.size(); ++i) {
    sites.Set(i, transform.FromA(ToPoint(a.minutiae[pairs[i].a])));
  }
  Warp warp(std::move(sites));
  for (size_t i = 0; i < pairs.size(); ++i) {
    warp.AddObservation(i, transform.FromB(ToPoint(b.minutiae[pairs[i].b])), kPairNoiseVariance);
  }
  Plane<Point> targets(a.field.column_count, a.field.row_count);
  PointArray points(targets.values.size());
  for (int row = 0; row < targets.height; ++row) {
    for (int column = 0; column < targets.width; ++column) {
      points.Set(row * targets.width + column,
                 transform.FromA(GetCellCenter(a.field, column, row)));
    }
  }
  warp.DisplacePoints(points, 1);
  for (int i = 0; i < points.size(); ++i) targets.values[i] = transform.ToB(points[i]);
  return targets;
}

// Returns the squared distance from each cell of `a` to its nearest paired minutia.
Plane<float> ComputeSquaredPairDistances(const FingerprintFeatures& a,
                                         std::span<const ScoredPair> pairs) {
  Plane<float> distances(a.field.column_count, a.field.row_count,
                         std::numeric_limits<float>::max());
  const Point origin = GetCellCenter(a.field, 0, 0);
  for (const ScoredPair& pair : pairs) {
    const float x = a.minutiae[pair.a].x - origin.x, y = a.minutiae[pair.a].y - origin.y;
    for (int row = 0; row < distances.height; ++row) {
      float* values = &distances.at(0, row);
      for (int column = 0, width = distances.width; column < width; ++column) {
        values[column] = std::min(values[column], Square(column * RidgeField::kCellSize - x) +
                                                      Square(row * RidgeField::kCellSize - y));
      }
    }
  }
  return distances;
}

// Element i is the cosine and sine of i Angle units.
const std::array<Point, kFullCircle>& GetPhasorTable() {
  static const auto kPhasors = [] {
    std::array<Point, kFullCircle> phasors;
    for (int i = 0; i < kFullCircle; ++i) phasors[i] = print::GetUnitVector(-i);
    return phasors;
  }();
  return kPhasors;
}

// Returns atan2(`y`, `x`) with an error below 0.01, several times faster than the library.
float ApproximateAngle(float y, float x) {
  const float ratio = (std::abs(x) - std::abs(y)) / (std::abs(x) + std::abs(y) + 1e-12F);
  const float first_quadrant = print::kPi / 4 + ratio * (0.1963F * ratio * ratio - 0.9817F);
  return std::copysign(x < 0 ? print::kPi - first_quadrant : first_quadrant, y);
}

}  // namespace

struct RidgeAlignment::RefinementStep {
  // Whether to unwrap the phase differences, which corrects errors of more than half a ridge
  // period.
  bool unwraps_phases;
  float trust_radius;  // The distance in pixels from the nearest pair that halves a cell's weight.
  float decay;         // Of the smoothing kernel, per cell.
};

RidgeAlignment::RidgeAlignment(const FingerprintFeatures& a, const FingerprintFeatures& b,
                               std::span<const ScoredPair> pairs)
    : a_(a),
      b_(b),
      pairs_(pairs),
      waves_a_(a.field),
      waves_b_(b.field),
      initial_targets_(InterpolatePairs(a, b, pairs)),
      targets_(initial_targets_),
      jacobians_(targets_.width, targets_.height),
      agreements_(targets_.width, targets_.height) {
  constexpr RefinementStep kSteps[] = {{true, 60, 0.6F}, {true, 200, 0.52F}, {false, 200, 0.45F}};
  const Plane<float> squared_pair_distances = ComputeSquaredPairDistances(a, pairs);
  UpdateJacobians();
  MeasureAgreements();
  for (const RefinementStep& step : kSteps) {
    Refine(step, squared_pair_distances);
    UpdateJacobians();
    MeasureAgreements();
  }
}

int RidgeAlignment::FindCellIndex(Point point) const {
  const auto find_index = [](float offset, int cell_count) {
    return std::clamp<int>(offset / RidgeField::kCellSize, 0, cell_count - 1);
  };
  return find_index(point.y - a_.field.top, targets_.height) * targets_.width +
         find_index(point.x - a_.field.left, targets_.width);
}

Point RidgeAlignment::MapPoint(Point point) const {
  const int index = FindCellIndex(point);
  const Point center = GetCellCenter(a_.field, index % targets_.width, index / targets_.width);
  const Point offset = MapVector(index, {point.x - center.x, point.y - center.y});
  return {targets_.values[index].x + offset.x, targets_.values[index].y + offset.y};
}

Plane<WrappedPhase> RidgeAlignment::GetPhaseDifferences() const {
  Plane<WrappedPhase> phases(targets_.width, targets_.height);
  for (size_t i = 0; i < phases.values.size(); ++i) {
    const auto [weight, cosine, sine] = agreements_.values[i];
    if (weight == 0) continue;
    phases.values[i] = {ApproximateAngle(sine, cosine), std::sqrt(Square(cosine) + Square(sine)),
                        waves_a_.waves().values[i].normal};
  }
  return phases;
}

void RidgeAlignment::UpdateJacobians() {
  const auto differentiate = [](Point from, Point to, int cell_count) {
    const float factor = (cell_count == 2 ? 0.5F : 1) * (1.0F / RidgeField::kCellSize);
    return Point{(to.x - from.x) * factor, (to.y - from.y) * factor};
  };
  for (int row = 0; row < targets_.height; ++row) {
    const int top = std::max(row - 1, 0), bottom = std::min(row + 1, targets_.height - 1);
    for (int column = 0; column < targets_.width; ++column) {
      const int left = std::max(column - 1, 0), right = std::min(column + 1, targets_.width - 1);
      jacobians_.at(column, row) = {
          differentiate(targets_.at(left, row), targets_.at(right, row), right - left),
          differentiate(targets_.at(column, top), targets_.at(column, bottom), bottom - top)};
    }
  }
}

void RidgeAlignment::MeasureAgreements() {
  constexpr float kOffset = RidgeField::kPhaseStep / 2.0F;  // From a cell's center to its samples.
  constexpr float kRoundingBias = 16 * kFullCircle + 0.5F;
  const std::array<Point, kFullCircle>& phasors = GetPhasorTable();
  for (int row = 0, index = 0; row < targets_.height; ++row) {
    for (int column = 0; column < targets_.width; ++column, ++index) {
      const RidgeWaves::Wave& wave = waves_a_.waves().values[index];
      if (wave.reliability == 0) continue;
      const Point center = targets_.values[index], normal = MapVector(index, wave.normal);
      Agreement agreement;
      for (const int dy : {0, 1}) {
        for (const int dx : {0, 1}) {
          const uint8_t value =
              a_.field.phases[(2 * row + dy) * 2 * targets_.width + 2 * column + dx];
          const Point offset = MapVector(index, {(2 * dx - 1) * kOffset, (2 * dy - 1) * kOffset});
          const std::optional<RidgeWaves::Sample> sample =
              waves_b_.GetSample({center.x + offset.x, center.y + offset.y}, normal);
          if (value == 0 || !sample) continue;
          const int difference = print::DecodePhase(value) - sample->phase + kRoundingBias;
          const Point phasor = phasors[static_cast<print::Angle>(difference)];
          const float weight = wave.reliability * sample->reliability / 4;
          agreement.weight += weight;
          agreement.cosine += weight * phasor.x;
          agreement.sine += weight * phasor.y;
        }
      }
      agreements_.values[index] = agreement;
    }
  }
}

void RidgeAlignment::Refine(const RefinementStep& step,
                            const Plane<float>& squared_pair_distances) {
  const std::vector<float>& distances = squared_pair_distances.values;
  Plane<WrappedPhase> phases;
  Plane<NormalEquations> equations(targets_.width, targets_.height, NormalEquations::Zero());
  if (step.unwraps_phases) {
    std::vector<int> pair_cell_indexes;
    for (const ScoredPair& pair : pairs_) {
      const Minutia &minutia = a_.minutiae[pair.a], &mate = b_.minutiae[pair.b];
      const int index = pair_cell_indexes.emplace_back(FindCellIndex(ToPoint(minutia)));
      const Point axis = print::GetUnitVector(minutia.angle), mapped_axis = MapVector(index, axis);
      const Point target = MapPoint(ToPoint(minutia));
      const float shift = ComputeDotProduct(mapped_axis, {mate.x - target.x, mate.y - target.y}) /
                          (ComputeDotProduct(mapped_axis, mapped_axis) + 1e-3F);
      equations.values[index] +=
          MakeConstraint(axis, kPairConstraintWeight, kPairConstraintWeight * shift);
    }
    phases = GetPhaseDifferences();
    for (size_t i = 0; i < distances.size(); ++i) {
      phases.values[i].confidence /= 1 + distances[i] * (1 / Square(kUnwrappingRadius));
    }
    UnwrapPhases(pair_cell_indexes, phases);
  }
  for (size_t i = 0; i < distances.size(); ++i) {
    const Agreement& agreement = agreements_.values[i];
    if (agreement.weight == 0) continue;
    const RidgeWaves::Wave& wave = waves_a_.waves().values[i];
    const float trust = 1 / (1 + Square(distances[i] / Square(step.trust_radius)));
    const float weighted_radians =
        step.unwraps_phases ? agreement.weight * phases.values[i].radians : agreement.sine;
    equations.values[i] +=
        MakeConstraint(wave.normal, trust * agreement.weight,
                       trust * weighted_radians / (print::ToRadians(1) * wave.wave_number));
  }
  SmoothExponentially(equations, step.decay);
  SmoothExponentially(equations, step.decay);
  for (size_t i = 0; i < distances.size(); ++i) {
    const Point displacement = MapVector(i, SolveDisplacement(equations.values[i]));
    targets_.values[i].x += displacement.x;
    targets_.values[i].y += displacement.y;
  }
}

}  // namespace whorl::compare
