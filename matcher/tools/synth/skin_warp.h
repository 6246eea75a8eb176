#pragma once

#include <array>

#include "matcher/print/geometry.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::synth {

// A random skin distortion: a displacement that is a quadratic polynomial in the coordinates.
class SkinWarp {
 public:
  // A `force` of 1 gives the distortion of a typical impression.
  SkinWarp(float force, RandomGenerator& random) {
    for (int i = 0; i < kTermCount; ++i) {
      const float sigma = force * (i < 2 ? 3 : 2.2F);
      coefficients_[i] = {random.SampleNormal(sigma), random.SampleNormal(sigma)};
    }
  }

  // Returns the displaced `point`. Coordinates are pixels from the center of the contact area.
  print::Point operator()(print::Point point) const {
    const float x = point.x / kUnitLength, y = point.y / kUnitLength;
    const std::array<float, kTermCount> terms{x, y, x * x, x * y, y * y};
    for (int i = 0; i < kTermCount; ++i) {
      point = {point.x + terms[i] * coefficients_[i].x, point.y + terms[i] * coefficients_[i].y};
    }
    return point;
  }

 private:
  static constexpr int kTermCount = 5;
  static constexpr float kUnitLength = 120;  // The coefficients are displacements at this distance.

  std::array<print::Point, kTermCount> coefficients_;
};

}  // namespace whorl::synth
