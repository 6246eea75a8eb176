#include "matcher/index/pose_model.h"

#include <algorithm>

#include "matcher/print/geometry.h"

namespace whorl::index {

int QuantizePoseError(PoseError error) {
  int level = 0;
  while (level + 1 < kPoseLevelCount && (error.location > kPoseLevels[level].location ||
                                         error.rotation > kPoseLevels[level].rotation)) {
    ++level;
  }
  return level;
}

OffsetModel::OffsetModel(float scale, float non_mated_range) {
  // The integral of exp(-sqrt(1 + x * x)), and the mean of the root under that density.
  constexpr float kIntegral = 1.204F, kMeanRoot = 1.7F;
  const float bias = std::log(non_mated_range) - std::log(kIntegral * scale);
  if (bias <= 1) return;
  bias_ = bias;
  inverse_variance_ = 1 / (scale * scale);
  information_ = std::max(0.0F, bias - kMeanRoot);
}

PoseModel::PoseModel(PoseError probe_error, PoseError reference_error)
    : error_{std::hypot(probe_error.location, reference_error.location),
             std::hypot(probe_error.rotation, reference_error.rotation)} {}

OffsetModel PoseModel::MakeLocationModel(float radius, float noise) const {
  constexpr float kPrintSide = 100;  // In kCoordinateUnit.
  constexpr float kErrorFactor = 1.1F;
  constexpr float kRelativeDistortion = 0.05F;
  const float rotation = std::min<float>(error_.rotation, print::kFullCircle) * print::ToRadians(1);
  const float variance = print::Square(kErrorFactor) *
                             (print::Square(error_.location) + print::Square(radius * rotation)) +
                         print::Square(kRelativeDistortion * radius) + print::Square(noise);
  return {std::sqrt(variance), kPrintSide};
}

OffsetModel PoseModel::MakeDirectionModel(float noise) const {
  constexpr float kErrorFactor = 1.3F;
  return {std::hypot(kErrorFactor * error_.rotation, noise), print::kFullCircle};
}

PoseTolerance PoseModel::MakeTolerance() const {
  constexpr float kErrorFactor = 6, kDirectionNoise = 6;
  const float max_angle = kErrorFactor * error_.rotation + kDirectionNoise;
  return {MakeLocationModel(/*radius=*/20, /*noise=*/1), MakeDirectionModel(/*noise=*/2),
          static_cast<int>(std::min(max_angle, print::kFullCircle / 2.0F))};
}

}  // namespace whorl::index
