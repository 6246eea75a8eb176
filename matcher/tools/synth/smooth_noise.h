#pragma once

#include "matcher/print/plane.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::synth {

// Value noise over an area of `width` by `height` pixels: normal samples with standard deviation
// `sigma` on a grid of `grid_spacing` pixels, smoothly interpolated.
class SmoothNoise {
 public:
  SmoothNoise(int width, int height, float grid_spacing, float sigma, RandomGenerator& random)
      : knots_(width / grid_spacing + 2, height / grid_spacing + 2), grid_spacing_(grid_spacing) {
    for (float& knot : knots_.values) knot = random.SampleNormal(sigma);
  }

  float operator()(float x, float y) const {
    return knots_.Interpolate(ApplySmoothstep(x / grid_spacing_),
                              ApplySmoothstep(y / grid_spacing_));
  }

 private:
  // Applies smoothstep to the fractional part of `coordinate`, which makes the gradient of the
  // bilinear interpolation continuous.
  static float ApplySmoothstep(float coordinate) {
    const int integer_part = coordinate;
    const float fraction = coordinate - integer_part;
    return integer_part + fraction * fraction * (3 - 2 * fraction);
  }

  print::Plane<float> knots_;
  float grid_spacing_;
};

}  // namespace whorl::synth
