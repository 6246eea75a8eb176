#pragma once

#include <algorithm>
#include <cmath>
#include <complex>

#include "matcher/print/geometry.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::synth {

// A parametric model of the ridges of one arch, loop or whorl, and of where new ridges begin.
// Coordinates are pixels from the core, with y pointing down. The constants maximize the similarity
// to real prints while keeping non-mated scores at or below real ones; see docs/search.md.
//
// Above the core, ridges are half ellipses around it. Below, they follow a curved axis, which a
// whorl's ridges cross. Further down they blend into the horizontal ridges of the crease.
class RidgePattern {
 public:
  // `class_quantile`, from 0 to 1, selects the pattern class by its frequency in the population.
  RidgePattern(float class_quantile, RandomGenerator& random)
      : is_whorl_(class_quantile < kWhorlFraction) {
    const auto sample_near = [&](float mean, float relative_range) {
      return mean * random.SampleUniform(1 - relative_range, 1 + relative_range);
    };
    aspect_ratio_ = sample_near(1.08F, 0.15F);
    divergence_ = sample_near(is_whorl_ ? 1.3F : 0.7F, 0.4F);
    if (is_whorl_) {
      circularity_ = sample_near(0.7F, 0.3F);
      axis_slope_ = random.SampleUniform(-0.14F, 0.14F);
      crease_distance_ = sample_near(190, 0.48F);
    } else {
      axis_slope_ = sample_near(0.1F, 0.34F);
      axis_curvature_ = sample_near(0.0019F, 0.6F);
      crease_distance_ = sample_near(class_quantile > 1 - kArchFraction ? 10 : 130, 0.48F);
    }
  }

  // Returns the ridge orientation in radians modulo pi, counterclockwise on screen.
  float ComputeOrientation(print::Point point) const {
    const float level = EvaluateLevelSet(point);
    std::complex<float> pattern_term(EvaluateLevelSet({point.x, point.y + 1}) - level,
                                     EvaluateLevelSet({point.x + 1, point.y}) - level);
    pattern_term *= pattern_term / (std::norm(pattern_term) + 1e-9F);
    const float crease_weight =
        std::exp((point.y - crease_distance_ - 0.00074F * point.x * point.x) / 51);
    return std::arg(pattern_term + crease_weight * std::complex(1.0F, -0.002F * point.x)) / 2;
  }

  // Returns the distance between adjacent ridges, in pixels.
  static float ComputePeriod(print::Point point) {
    return 9 * (1 + 0.13F * std::tanh((point.y - 40) / 130));
  }

  // Returns the direction, and the density per square pixel, of the new ridges that the divergence
  // of the orientation field does not explain.
  print::Point ComputeResidualDensity(print::Point point) const {
    const float core_term =
        10 * std::exp(-std::hypot((point.x - axis_slope_ * point.y) / 16, (point.y - 9) / 14));
    const float lateral_term = std::tanh(point.x / 60) * (1.2F - 2.1F * std::tanh(point.y / 80));
    return {(lateral_term - (is_whorl_ ? 0 : 2.5F)) / 1e4F,
            (core_term - 0.2F - std::tanh(point.y / 80)) / 1e4F};
  }

 private:
  static constexpr float kWhorlFraction = 0.3F, kArchFraction = 0.05F;

  // Evaluates a function that is constant along each ridge.
  float EvaluateLevelSet(print::Point point) const {
    const float distance_below = std::max(point.y, 0.0F);
    const float distance_above = distance_below - point.y;
    const float axis_offset =
        point.x - (axis_slope_ + axis_curvature_ * distance_below) * distance_below;
    const float lateral_scale =
        1 + divergence_ * std::abs(axis_offset) * (point.y + 55) / (200 * 200);
    const float u = axis_offset / std::max(lateral_scale, 0.5F);
    const float v = distance_above / aspect_ratio_, w = circularity_ * distance_below;
    return std::sqrt(u * u + v * v + w * w) - (is_whorl_ ? 0 : 0.18F * distance_below);
  }

  bool is_whorl_;
  float aspect_ratio_ = 1;
  float divergence_ = 0;       // The rate at which the lateral ridges separate.
  float circularity_ = 0;      // 1 gives a circular whorl.
  float axis_slope_ = 0;       // At the core.
  float axis_curvature_ = 0;   // Per pixel.
  float crease_distance_ = 0;  // From the core to the horizontal ridges.
};

}  // namespace whorl::synth
