#pragma once

#include <cmath>
#include <iterator>

#include "matcher/print/angle.h"

namespace whorl::index {

// The typical errors of a print's center and rotation, or of their difference between two prints.
// Infinite if unknown.
struct PoseError {
  float location = INFINITY;  // In kCoordinateUnit.
  float rotation = INFINITY;  // In Angle units.
};

// A reference's error is rounded up to one of these, because each needs separate segments.
inline constexpr PoseError kPoseLevels[] = {{2.2F, 2}, {4.5F, 5}, {10, 10}, {}};
inline constexpr int kPoseLevelCount = std::size(kPoseLevels);
inline constexpr int kUnknownPoseLevel = kPoseLevelCount - 1;

// Returns the index of the first of kPoseLevels that covers `error`.
int QuantizePoseError(PoseError error);

// The distribution of one coordinate's difference between the mated minutiae of two prints. It is
// hyperbolic: Gaussian near 0, with exponential tails.
class OffsetModel {
 public:
  // Constructs a model whose log odds are all 0.
  OffsetModel() = default;
  // The differences of non-mated minutiae are taken as uniform over `non_mated_range`. If `scale`
  // is too large to be informative, all log odds are 0.
  OffsetModel(float scale, float non_mated_range);

  // Returns the natural log odds that minutiae which differ by `offset` are mated.
  float ComputeLogOdds(float offset) const {
    return bias_ - std::sqrt(1 + offset * offset * inverse_variance_);
  }

  // Returns the mean of ComputeLogOdds over mated minutiae, or 0 if that is less.
  float information() const { return information_; }

 private:
  float bias_ = 1;
  float inverse_variance_ = 0;
  float information_ = 0;
};

// How far the alignment of two mated prints may be from that of their poses. The default admits
// any.
struct PoseTolerance {
  OffsetModel location, rotation;
  int max_angle = print::kFullCircle / 2;  // The largest direction difference of paired minutiae.
};

// What the poses of a probe finger and of a class of references imply for their mated minutiae.
class PoseModel {
 public:
  PoseModel(PoseError probe_error, PoseError reference_error);

  // Returns the model of x or y, for a minutia at `radius` from the center whose coordinate has a
  // quantization error of `noise`. Both are in kCoordinateUnit.
  OffsetModel MakeLocationModel(float radius, float noise) const;

  // Returns the model of the direction, with a further error of `noise` Angle units.
  OffsetModel MakeDirectionModel(float noise) const;

  PoseTolerance MakeTolerance() const;

 private:
  PoseError error_;
};

}  // namespace whorl::index
